"""Repeats, the test against chance, alternatives, and a rule that is typed with no model."""

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from Orange.data import Domain

from orangecontrib.mil import MOG3PMILearner, cross_validate_front
from tests import planted
from tests.cases import bags_of
from tests.report.cases import LOOSE, bags_b, model_b, other_bags, planted_bags, slides
from tests.widgets.stock_checks import with_stock_checks
from tests.widgets.viewer.driver import PATIENCE, Source, ViewerTest, cells, click_row, labels

QUICK = MOG3PMILearner(generations=1, population_size=20)


class TestTrust(ViewerTest):
    def press(self, button):
        self.open_tab("Trust")
        QTest.mouseClick(button, Qt.LeftButton)
        self.process_events(lambda: button.task is None, timeout=PATIENCE)

    def test_repeats_give_a_spread_and_each_bags_prediction_but_narrow_no_interval(self):
        bags = bags_of(np.random.default_rng(0).random((11, 3, 2)), [0, 1] * 5 + [np.nan])
        self.connect(model=QUICK(bags), data=bags)
        self.board.trust.repeats.setValue(2)
        self.press(self.board.trust.folds_button)
        expected = cross_validate_front(QUICK, bags, repeats=2)
        rate = self.board.cards[Source.FOLDS].rates[2].bar.reading
        assert " of 10," in rate.detail and rate.mark == expected.chosen.accuracy
        assert f"AUC was {expected.auc:.2f}" in labels(self.board.trust)
        assert sum(map(int, cells(self.board.trust.fold_rules, "Folds"))) == 20
        self.reopen()
        self.connect(model=QUICK(bags), data=bags)
        scores = expected.predictions.get_column("Score").reshape(2, 10).mean(axis=0)
        np.testing.assert_allclose(
            self.output("Data").get_column("Held-out score"), [*scores, np.nan]
        )
        assert "repeated 2 times" in self.report()

    def test_the_test_against_chance_is_drawn_reported_sent_and_kept(self):
        bags = slides(12, 8)
        self.connect(model=QUICK(bags), data=bags)
        self.board.trust.permutations.setValue(20)
        self.press(self.board.trust.chance_button)
        self.reopen()
        self.connect(model=QUICK(bags), data=bags)
        assert "0 of 20 permutations reached: p = 0.048" in labels(self.board.trust)
        assert self.widget.graph is self.board.trust.null_plot
        assert "p = 0.048" in self.report()
        assert list(self.output("Cross-validation").get_column("Value")) == [1 / 21]
        self.connect(data=bags[1:])
        assert "p =" not in labels(self.board.trust)

    def test_an_alternative_is_listed_reported_and_used_with_a_click(self):
        arrays, classes = planted.easy()
        bags = bags_of([np.column_stack([x[:, 0], -10 * x[:, 0]]) for x in arrays], classes)
        model = QUICK(bags)
        twin = str(model.alternatives[0].rule)
        self.connect(model=model, data=bags)
        self.open_tab("Alternatives")
        assert cells(self.board.alternatives.table, "Rule") == [str(model.rule), twin]
        assert twin in self.report()
        click_row(self.board.alternatives.table, "Rule", twin)
        assert self.sent_rule() == twin
        self.reopen()
        self.connect(model=model, data=bags)
        assert self.sent_rule() == twin

    def test_a_rule_made_by_hand_is_never_called_held_out(self):
        self.connect(model=model_b(), data=bags_b())
        self.use_rule("y > 4")
        self.connect(data=other_bags(), test_data=other_bags())
        edited = self.output("Model")
        assert "held" not in (self.card(Source.DATA)).lower()
        self.open()
        self.connect(model=edited, data=bags_b(), test_data=other_bags())
        assert "Fair only if" in self.card(Source.TEST)


@with_stock_checks
class TestWithNoModel(ViewerTest):
    def test_a_typed_rule_is_scored_sent_on_and_kept(self):
        self.connect(data=bags_b())
        assert self.board.rule_box.editor.text() == ""
        assert self.output("Model") is None
        self.use_rule(LOOSE)
        self.reopen()
        self.connect(data=bags_b())
        assert "3 of 4" in self.card(Source.DATA)
        assert "Optimistic" in self.card(Source.DATA)
        assert not self.board.cards[Source.TRAINING].isVisible()
        assert not self.board.cards[Source.FOLDS].isVisible()
        assert list(self.output("Model")(other_bags())) == [1, 1, 0]
        assert len(self.output("Witnesses")) == 3
        assert "written or edited by hand" in self.report()

    def test_a_rule_is_tuned_on_data_and_is_a_draft_until_it_is_used(self):
        self.connect(data=bags_b(), test_data=other_bags())
        self.use_rule("x > 0 AND y > 8.5")
        button = self.board.rule_box.tune_button
        QTest.mouseClick(button, Qt.LeftButton)
        self.process_events(lambda: button.task is None, timeout=PATIENCE)
        assert "4 of 4" in self.card(Source.DATA)
        assert self.sent_rule() == "ANY instance: x > 0 AND y > 8.5"
        QTest.keyClick(self.board.rule_box.editor, Qt.Key_Return)
        assert self.output("Model").rule == model_b().refit("x > 0 AND y > 8.5", bags_b()).rule

    def test_unlabelled_bags_and_many_classes_take_a_rule_too(self):
        bags = planted_bags(3)
        self.connect(data=bags.transform(Domain(bags.domain.attributes, metas=bags.domain.metas)))
        self.use_rule("f0 > 2")
        assert self.output("Data").get_column("Matches").sum() == 20
        self.connect(data=bags)
        self.use_rule("f1 > 2")
        assert str(self.output("Model").per_class["no"].rule) == "ANY instance: f1 > 2"

    def test_a_pick_from_a_front_waits_for_its_model(self):
        self.connect(model=model_b(), data=bags_b())
        self.pick(LOOSE)
        self.connect(model=None)
        assert self.output("Model") is None
        assert not self.widget.Information.active
        self.connect(model=model_b())
        assert self.sent_rule() == LOOSE
