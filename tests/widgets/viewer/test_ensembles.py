"""Scorecards and full ensembles in MIL Rule Viewer."""

import json
import pickle
import re
import sqlite3

import numpy as np
import pandas as pd
import pytest
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest

from orangecontrib.mil import Rule, RuleEnsembleLearner, RuleEnsembleModel, unpack_bags
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.learners.rule_based import rule_columns
from orangecontrib.mil.learners.weighing import weigh_fired
from orangecontrib.mil.rules.stack import Stack, evidence
from tests.cases import bags_of
from tests.report.cases import model_b, planted_bags
from tests.widgets.stock_checks import with_stock_checks
from tests.widgets.viewer.driver import Source, ViewerTest, cells, click_row, labels


def two_witness_bags():
    """Positive bags have instance #2 high in f0, and instance #4 high in f1."""
    bags, kinds = np.random.default_rng(0).random((80, 5, 3)).round(2), np.arange(80) % 4
    bags[kinds >= 2, 1, 0] += 2
    bags[kinds % 2 == 1, 3, 1] += 2
    return bags_of(bags, kinds == 3)


def scorecard_of(bags, *texts):
    """A scorecard of these very rules, whatever the search would find."""
    frame, rules = RuleEnsembleLearner(max_rules=2)(bags).info, [*map(Rule.parse, texts)]
    seen = evidence(Stack(rules, frame.scales), rule_columns(frame, bags, rules))
    linear = weigh_fired(seen, bags.Y == 1, np.ones(len(bags))) * 2
    return RuleEnsembleModel.of_fit(frame, label_of(bags).targets("yes")[0], rules, linear, seen)


@with_stock_checks
class TestEnsembles(ViewerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.bags = two_witness_bags()
        cls.scorecard = scorecard_of(cls.bags, "f0 >= 1.5", "f1 >= 1.5")
        cls.ensemble = RuleEnsembleLearner()(cls.bags)

    def open_bag(self, model, number):
        self.connect(model=model, data=self.bags)
        self.open_tab("Bags")
        click_row(self.board.bags.bags, "Bag", f"b{number:05}")
        return self.board.bags

    def test_rules_are_listed_and_sent_with_their_weights(self):
        for model in (self.scorecard, self.ensemble):
            self.connect(model=pickle.loads(pickle.dumps(model)))
            shown = zip(
                *(cells(self.board.rules, title) for title in ("Rule", "Weight")), strict=True
            )
            rules = list(map(str, model.rules))
            assert {rule: float(weight) for rule, weight in shown} == pytest.approx(
                dict(zip(rules, model.weights, strict=True)), abs=0.006
            )
            assert list(self.output("Rules").get_column("Rule")) == rules
            assert list(self.output("Rules").get_column("Weight")) == list(model.weights)
            assert "of 80" in self.card(Source.TRAINING)

    def test_a_bag_shows_which_rules_fired_on_which_instances(self):
        panel = self.open_bag(self.scorecard, 3)
        assert sorted(cells(panel.score, "On instances")) == ["#2", "#4"]
        click_row(panel.score, "On instances", "#4")
        assert "f1" in self.board.rule_box.editor.text()
        assert (cells(panel.instances, "#")[0], cells(panel.instances, "Role")[0]) == (
            "4",
            "● witness",
        )
        assert self.output("Model") is self.scorecard

    def test_the_parts_of_a_score_add_up_to_the_models_probability(self):
        for model in (self.scorecard, self.ensemble):
            panel = self.open_bag(model, 2)
            story = panel.score_story.text()
            start, added, total = map(float, re.findall(r"[-+]\d+\.\d+", story))
            assert sum(map(float, cells(panel.score, "Adds"))) == pytest.approx(added, abs=0.05)
            assert start + added == pytest.approx(total, abs=0.011)
            probability = model(self.bags, model.Probs)[2, 1]
            assert total == pytest.approx(np.log(probability / (1 - probability)), abs=0.006)

    def test_the_matrix_and_the_witnesses_are_the_whole_models(self):
        self.open_bag(self.ensemble, 3)
        annotated = self.output("Data")
        flagged = [str(bag["Outcome"]) in ("found", "false alarm") for bag in annotated]
        assert flagged == list(self.ensemble(self.bags) == 1)
        assert list(self.output("Witnesses").ids) == list(self.ensemble.witnesses(self.bags).ids)

    def test_the_features_that_matter_lead_the_importances(self):
        self.connect(model=self.ensemble)
        assert set(cells(self.board.search.importances, "Feature")[:2]) == {"f0", "f1"}
        assert self.widget.graph is self.board.importance_plot

    def test_a_scorecard_exports_as_sql_too_and_a_full_ensemble_does_not(self):
        self.connect(model=self.scorecard, data=self.bags)
        assert self.export("Copy as text") == str(self.scorecard)
        assert json.loads(self.export("Copy as JSON")) == json.loads(self.scorecard.to_json())
        rows, database = unpack_bags(self.bags), sqlite3.connect(":memory:")
        columns = {name: rows.get_column(name) for name in ("bag", "f0", "f1", "f2")}
        pd.DataFrame(columns).to_sql("instances", database)
        found = [row[0] for row in database.execute(self.export("Copy as SQL"))]
        assert found == [f"b{number:05}" for number in np.flatnonzero(self.scorecard(self.bags))]
        assert 15 <= len(found) <= 25
        self.connect(model=self.ensemble)
        assert self.export("Copy as text") == str(self.ensemble)
        assert not any(
            "SQL" in a.text() for a in self.board.rule_box.export_button.menu().actions()
        )

    def test_a_scorecard_is_cross_validated_and_reported(self):
        self.connect(model=self.scorecard, data=self.bags)
        assert "of 80" in self.cross_validate()
        report = self.report()
        assert all(str(rule) in report for rule in self.scorecard.rules)
        assert "Cross-validation" in report

    def test_each_class_of_many_has_its_own_rules(self):
        bags = planted_bags(3)
        model = RuleEnsembleLearner(max_rules=2)(bags)
        self.connect(model=model, data=bags)
        QTest.keyClick(self.board.class_box, Qt.Key_End)
        assert set(cells(self.board.rules, "Rule")) == set(map(str, model.per_class["maybe"].rules))
        assert "20 of 20" in self.card(Source.TRAINING)

    def test_a_scorecard_without_rules_says_so(self):
        bags = bags_of([[(1,)], [(2,)]] * 10, [0, 0, 1, 1] * 5)
        model = RuleEnsembleLearner(max_rules=2)(bags)
        assert not model.rules
        self.connect(model=model, data=bags)
        assert "No rule helped" in labels(self.widget)
        assert "Rule 1" not in labels(self.widget)
        assert len(self.output("Rules")) == 0

    def test_a_front_can_be_edited_again_after_an_ensemble(self):
        self.connect(model=self.scorecard)
        self.use_rule("f0 > 1")
        assert self.output("Model") is self.scorecard
        self.connect(model=model_b())
        self.use_rule("y > 1")
        assert self.sent_rule() == "ANY instance: y > 1"
