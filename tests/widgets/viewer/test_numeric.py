"""Models of a numeric label."""

import re
from unittest.mock import patch

import numpy as np
import pytest
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest

from orangecontrib.mil import RuleRegressionLearner, methods
from tests.cases import bags_of, numeric_bags, r2
from tests.planted import amount
from tests.widgets.viewer.driver import PATIENCE, Source, ViewerTest, cells, labels, tooltip_at

TRAIN, FRESH = (numeric_bags(*amount("count", 40, seed, noise=0.3)) for seed in (0, 1))


@pytest.mark.usefixtures("brief_ensembles", "brief_methods")
class TestNumbers(ViewerTest):
    def show_scorecard(self, **inputs):
        model = RuleRegressionLearner(max_rules=2, quantifiers=["count"])(TRAIN)
        self.connect(model=model, **{"data": TRAIN} | inputs)
        return model

    def test_a_scorecard_is_listed_scored_and_exported(self):
        model = self.show_scorecard(test_data=FRESH)
        assert cells(self.board.rules, "Rule") == [*map(str, model.terms)]
        assert f"start at {model.intercept:g}" in self.board.heading.text()
        assert f"{model.errors.r2:.2f}" in self.card(Source.TRAINING)
        card = self.card(Source.TEST)
        assert f"{r2(model, FRESH):.2f}" in card and "RMSE" in card and "Held-out bags" in card
        assert self.export("Copy as SQL") == model.to_sql(table="instances", bag=["bag"])
        assert self.export("Copy as pandas") == model.to_pandas(bag=["bag"])
        assert list(self.output("Data").get_column("Prediction")) == list(model(TRAIN))
        self.open_tab("Gate")
        assert "amount above" in self.board.gate.gate.titles(np.ones(40), np.ones(40))[1]

    def test_a_dot_leads_to_its_bag_and_to_the_instances_behind_the_prediction(self):
        model, plot = self.show_scorecard(), self.board.fit_plot
        bag = int(TRAIN.Y.argmax())
        assert (plot.dots.x[bag], plot.dots.y[bag]) == (TRAIN.Y[bag], model(TRAIN)[bag])
        assert tooltip_at(plot.viewport(), plot.position_of(bag)).startswith(f"b{bag:05}")
        QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=plot.position_of(bag))
        assert list(self.output("Selected Bags").Y) == [TRAIN.Y[bag]]
        assert f"for an actual {TRAIN.Y[bag]:g}" in labels(self.board.bags)
        added = sum(map(float, cells(self.board.bags.instances, "Adds")))
        assert model.intercept + added == pytest.approx(model(TRAIN)[bag], abs=0.05)

    def test_both_checks_run_are_reported_and_are_kept_in_the_workflow(self):
        model, trust = methods.DissimilarityLearner()(TRAIN), self.board.trust
        self.connect(model=model, data=TRAIN)
        card = self.cross_validate()
        trust.permutations.setValue(trust.permutations.minimum())
        trust.chance_button.click()
        self.process_events(lambda: trust.chance_button.task is None, timeout=PATIENCE)
        table, held_out = self.output("Cross-validation"), self.output("Data")
        assert list(table.get_column("Figure")) == ["R²", "RMSE", "MAE", "p, against chance"]
        errors = held_out.get_column("Held-out prediction") - TRAIN.Y
        assert table.get_column("Value")[2] == pytest.approx(np.abs(errors).mean())
        report = self.report()
        assert 'The label was "amount"' in report and "Held-out R² was" in report
        assert "class" not in report and "Wilson" not in report
        self.reopen()
        self.connect(model=model, data=TRAIN)
        assert self.card(Source.FOLDS) == card and "R²" in self.board.trust.verdict.text()

    def test_it_is_cross_validated_unasked_and_the_held_out_figure_leads(self):
        with patch("orangecontrib.mil.report.checks.QUICK_BAGS", 400):
            self.show_scorecard()
        self.process_events(lambda: self.board.trust.folds is not None, timeout=PATIENCE)
        assert re.match(
            r"Held-out R² .* to .*guessing the mean gives 0", self.board.headline.text()
        )
        assert self.board.cards[Source.FOLDS].x() < self.board.cards[Source.TRAINING].x()

    def test_bags_without_numbers_are_predicted_and_not_scored(self):
        self.show_scorecard(data=bags_of(amount("count", 10, 2)[0], np.arange(10) % 2))
        assert [c.title for c in self.board.bags.bags.listing.columns] == ["Bag", "Predicted"]
        assert Source.DATA not in self.widget.choice.review.sources
        assert "labelled bags" in self.board.fit_plot.heading and self.report()

    def test_a_blend_shows_its_members_and_its_predictions(self):
        model = methods.BlendLearner()(TRAIN)
        self.connect(model=model, data=TRAIN)
        assert cells(self.board.rules, "R²") == [f"{each.r2:.3f}" for each in model.leaderboard]
        self.open_tab("Bags")
        assert "is predicted at" in labels(self.board.bags)
        assert model.learner.numeric_method in self.report()
