"""Picking, checking and sending on a rule of a front."""

import gc
import pickle
import tempfile
import threading
import weakref
from pathlib import Path
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from Orange.classification import MajorityLearner

from orangecontrib.mil import MOG3PMILearner, make_bags
from orangecontrib.mil.widgets import owruleviewer
from orangecontrib.mil.widgets.viewer import tabs
from tests.cases import bags_of, rows_of, table_b
from tests.report.cases import LOOSE, STRICT, R, bags_b, model_b, model_of, other_bags, planted_bags
from tests.widgets.stock_checks import with_stock_checks
from tests.widgets.viewer.driver import (
    PATIENCE,
    Outcome,
    Source,
    ViewerTest,
    cells,
    click_heading,
    click_row,
    labels,
)

OUTPUTS = ("Model", "Selected Bags", "Data", "Witnesses", "Rules")


def ids(bags):
    return list(map(str, bags.get_column("bag")))


@with_stock_checks
class TestPicking(ViewerTest):
    def setUp(self):
        super().setUp()
        self.connect(model=model_b(), data=bags_b())

    def click_point(self, rule):
        plot = self.board.front_plot
        scored = next(each for each in plot.rules if str(each.rule) == rule)
        QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=plot.position_of(scored))

    def assert_picked(self, rule):
        assert self.sent_rule() == rule
        assert [str(each.rule) for each in self.board.rules.selected_items()] == [rule]
        assert str(self.board.front_plot.current.rule) == rule
        assert self.board.rule_box.editor.text() == rule

    def test_plot_and_table_stay_in_step_under_the_mouse(self):
        self.assert_picked(R)
        self.click_point(LOOSE)
        self.assert_picked(LOOSE)
        self.pick(STRICT)
        self.assert_picked(STRICT)
        click_row(self.board.rules, "Rule", STRICT, Qt.ControlModifier)
        self.assert_picked(STRICT)

    def test_plot_and_table_stay_in_step_under_the_keys(self):
        QTest.keyClick(self.board.rules, Qt.Key_Down)
        self.assert_picked(cells(self.board.rules, "Rule")[1])
        self.pick(R)
        QTest.keyClick(self.board.front_plot, Qt.Key_Down)
        self.assert_picked(LOOSE)
        QTest.keyClick(self.board.front_plot, Qt.Key_Down)
        self.assert_picked(STRICT)

    def test_clicking_again_reaches_each_rule_on_one_point(self):
        twin = "ANY instance: x > 5 AND y > 5 AND x < 10"
        self.connect(model=model_of(bags_b(), R, twin))
        self.click_point(R)
        self.assert_picked(twin)
        self.click_point(R)
        self.assert_picked(R)

    def test_sorting_keeps_the_pick(self):
        click_heading(self.board.rules, "Training\nspec.")
        assert cells(self.board.rules, "Training\nspec.") == ["50%", "100%", "100%"]
        self.assert_picked(R)
        self.pick(LOOSE)
        self.assert_picked(LOOSE)

    def test_filters_hide_rules_but_neither_the_pick_nor_the_output(self):
        QTest.keyClick(self.board.filters.spins["max_conditions"], Qt.Key_Up)
        assert set(cells(self.board.rules, "Rule")) == {R, LOOSE}
        self.board.filters.spins["max_conditions"].setValue(0)
        self.board.filters.spins["min_specificity"].setValue(90)
        assert {str(each.rule) for each in self.board.front_plot.rules} == {R, STRICT}
        self.board.filters.spins["min_sensitivity"].setValue(90)
        assert cells(self.board.rules, "Rule") == [R]
        assert len(self.output("Rules")) == 3

    def test_witnesses_are_the_matching_rows_with_their_metas_and_ids(self):
        rows = table_b()
        self.connect(data=make_bags(rows, by="bag"))
        witnesses = self.output("Witnesses")
        assert witnesses.X.tolist() == [[9, 9], [8, 8]]
        assert list(witnesses.get_column("note")) == ["row 0", "row 2"]
        assert list(witnesses.ids) == list(rows.ids[[0, 2]])
        self.pick(STRICT)
        assert self.output("Witnesses").X.tolist() == [[9, 9]]

    def test_a_picked_rule_is_the_one_that_is_saved(self):
        self.pick(LOOSE)
        saved = pickle.loads(pickle.dumps(self.output("Model")))
        assert str(saved.rule) == LOOSE
        assert saved(bags_b()).tolist() == self.output("Model")(bags_b()).tolist() != [*bags_b().Y]

    def test_pick_filters_and_selection_survive_saving_the_workflow(self):
        self.pick(LOOSE)
        self.board.filters.spins["min_sensitivity"].setValue(90)
        self.open_tab("Bags")
        click_row(self.board.bags.bags, "Bag", "N1")
        self.reopen()
        self.connect(data=bags_b())
        self.connect(model=model_b())
        self.assert_picked(LOOSE)
        assert STRICT not in cells(self.board.rules, "Rule")
        assert ids(self.output("Selected Bags")) == ["N1"]

    def test_a_pick_that_a_new_model_lacks_gives_way_and_says_so(self):
        self.pick(LOOSE)
        self.connect(model=model_of(bags_b(), R, STRICT))
        self.assert_picked(R)
        assert self.widget.Information.pick_gone.is_shown()
        self.connect(model=model_b())
        self.assert_picked(LOOSE)
        assert not self.widget.Information.pick_gone.is_shown()

    def test_a_front_of_150_rules_is_listed_and_sent_whole(self):
        texts = [f"ANY instance: x > {i}.5" for i in range(150)]
        self.connect(model=model_of(bags_b(), *texts))
        rules = self.output("Rules")
        assert set(rules.get_column("Rule")) == set(cells(self.board.rules, "Rule")) == set(texts)
        assert rules.get_column("Picked").sum() == 1
        assert rules.get_column("Training tp").max() == 2
        assert all(text in self.report() for text in texts[::50])

    def test_nothing_is_sent_until_asked_if_sending_is_not_automatic(self):
        self.widget.controls.auto_commit.click()
        self.pick(LOOSE)
        assert self.sent_rule() == R
        self.widget.commit.now()
        assert self.sent_rule() == LOOSE


class TestBags(ViewerTest):
    def setUp(self):
        super().setUp()
        self.connect(model=model_b(), data=bags_b(), test_data=other_bags())
        self.open_tab("Bags")
        self.panel = self.board.bags

    def click_cell(self, outcome):
        QTest.mouseClick(self.panel.matrix.cells[outcome], Qt.LeftButton)

    def test_a_cell_lists_and_selects_its_bags_and_a_second_click_lets_go(self):
        assert self.output("Selected Bags") is None
        self.click_cell(Outcome.FOUND)
        assert cells(self.panel.bags, "Bag") == ids(self.output("Selected Bags")) == ["P1", "P2"]
        annotated = self.output("Data")
        assert [(str(bag["Selected"]), str(bag["Outcome"])) for bag in annotated] == [
            ("Yes", "found") if name[0] == "P" else ("No", "cleared") for name in ids(annotated)
        ]
        self.click_cell(Outcome.FOUND)
        assert len(cells(self.panel.bags, "Bag")) == 4
        assert self.output("Selected Bags") is None

    def test_selecting_bags_does_not_send_the_witnesses_again(self):
        witnesses = self.output("Witnesses")
        self.click_cell(Outcome.FOUND)
        assert self.output("Witnesses") is witnesses

    def test_the_selected_cell_follows_the_rule(self):
        self.click_cell(Outcome.FALSE_ALARM)
        assert self.output("Selected Bags") is None
        self.pick(LOOSE)
        assert self.panel.matrix.cells[Outcome.FALSE_ALARM].text() == "1"
        assert ids(self.output("Selected Bags")) == ["N1"]

    def test_a_bag_shows_its_instances_with_the_witnesses_marked(self):
        click_row(self.panel.bags, "Bag", "P2")
        assert cells(self.panel.instances, "Role") == ["● witness", ""]
        assert cells(self.panel.instances, "note") == ["row 2", "row 3"]
        assert cells(self.panel.instances, "x\n> 5") == ["✓ 8", "✗ 2"]
        assert ids(self.output("Selected Bags")) == ["P2"]

    def test_a_missed_test_bag_shows_its_nearest_instance_and_what_it_failed(self):
        QTest.keyClick(self.board.source_box, Qt.Key_Down)
        self.click_cell(Outcome.MISSED)
        assert "Bag T2" in self.panel.story.text()
        assert "The nearest, #2, fails y > 5 (it is 4.5)" in self.panel.story.text()
        assert cells(self.panel.instances, "Role")[0] == "nearest"
        assert ids(self.output("Selected Bags")) == ["T2"]
        assert self.output("Witnesses").X.tolist() == [[7, 7]]

    def test_conditions_show_the_counts_without_each(self):
        table = self.board.conditions.table
        assert cells(table, "Condition") == ["x > 5", "y > 5"]
        assert cells(table, "Without it:\nfound") == ["same", "same"]
        assert cells(table, "Without it:\nfalse alarms") == ["0 → 1", "0 → 1"]


class TestFigures(ViewerTest):
    def test_training_and_test_figures_stand_apart(self):
        self.connect(model=model_b(), data=bags_b(), test_data=other_bags())
        assert "4 of 4, 51–100%" in self.card(Source.TRAINING)
        assert "1 of 2, 9–91%" in self.card(Source.TEST)
        assert "Held-out" in self.card(Source.TEST)
        assert not self.board.cards[Source.DATA].isVisible()
        assert not self.widget.Warning.active

    def test_other_bags_on_data_are_not_called_training(self):
        self.connect(model=model_b(), data=other_bags())
        assert "4 of 4" in self.card(Source.TRAINING)
        assert "2 of 3" in self.card(Source.DATA)
        assert "training" not in self.board.conditions.key.text()

    def test_test_bags_that_are_also_on_data_are_reported(self):
        bags = bags_b()
        self.connect(model=model_b(), data=bags, test_data=bags[1:3])
        assert "shares 2 bags" in str(self.widget.Warning.shared_bags)
        assert "Optimistic" in self.card(Source.TEST)
        self.connect(test_data=other_bags())
        assert not self.widget.Warning.active

    def test_only_a_pick_made_with_the_test_bags_in_view_is_reported_and_remembered(self):
        def warning():
            return self.widget.Warning.picked_on_test.is_shown()

        self.connect(model=model_b(), data=bags_b())
        self.pick(LOOSE)
        self.connect(test_data=other_bags())
        assert not warning()
        self.pick(STRICT)
        assert warning()
        self.reopen()
        self.connect(model=model_b(), data=bags_b(), test_data=other_bags())
        assert warning()
        assert "picked by looking" in self.card(Source.TEST)
        assert "picked by looking" in self.report()
        self.pick(R)
        assert not warning()

    def test_on_noise_cross_validation_is_near_chance_and_apart_from_training(self):
        bags = bags_of(np.random.default_rng(0).random((40, 5, 166)), [0, 1] * 20)
        self.connect(model=MOG3PMILearner(search="published")(bags), data=bags)
        assert "of 40" not in self.card(Source.FOLDS)
        self.cross_validate()
        training, held_out = (
            self.board.cards[source].rates[2].bar.reading
            for source in (Source.TRAINING, Source.FOLDS)
        )
        assert training.mark >= 0.85
        assert " of 40," in held_out.detail
        assert 0.3 <= held_out.mark <= 0.7

    def test_cross_validation_lists_recurring_features_until_the_data_changes(self):
        bags = planted_bags()
        self.connect(model=MOG3PMILearner()(bags), data=bags)
        assert "Held out" in self.cross_validate()
        recurring = self.board.search.recurring
        assert (cells(recurring, "Feature")[0], cells(recurring, "Folds")[0]) == ("f0", "100%")
        self.use_rule("f1 > 0.5")
        assert "not your pick" in self.card(Source.FOLDS)
        self.connect(data=bags[:40])
        assert not recurring.items
        assert self.board.trust.shortcut.isVisible()

    def test_bags_that_cannot_be_cross_validated_get_a_message(self):
        self.connect(model=model_b(), data=bags_b()[:1])
        self.cross_validate()
        assert self.widget.Error.not_validated.is_shown()
        assert self.board.trust.shortcut.isEnabled()

    def test_rules_are_sent_during_cross_validation_and_new_data_stops_it(self):
        started, stopped = threading.Event(), threading.Event()

        def endless(learner, bags, repeats, by_batch, progress_callback):
            started.set()
            try:
                while not stopped.wait(0.01):
                    progress_callback(0.5)
            finally:
                stopped.set()

        self.addCleanup(stopped.set)
        self.connect(model=model_b(), data=bags_b())
        with patch.object(tabs, "cross_validate", endless):
            QTest.mouseClick(self.board.trust.shortcut, Qt.LeftButton)
            assert started.wait(PATIENCE / 1000)
        self.pick(LOOSE)
        assert self.sent_rule() == LOOSE
        self.connect(data=None)
        assert stopped.wait(PATIENCE / 1000)
        assert self.board.trust.shortcut.text() == "Cross-validate"


class TestInputs(ViewerTest):
    def test_no_model_sends_nothing_and_reports_nothing(self):
        self.connect(model=model_b(), data=bags_b())
        self.connect(model=None)
        assert [self.output(name) for name in OUTPUTS] == [None] * 5
        assert "Connect a model" in labels(self.widget)
        assert "ANY" not in self.report()

    def test_the_columns_that_were_read_are_let_go_with_the_model(self):
        self.connect(model=model_b(), data=bags_b())
        held = weakref.ref(self.widget.choice.review.bag_sets[Source.TRAINING])
        self.connect(model=None)
        gc.collect()
        assert held() is None

    def test_a_loaded_model_works_without_data(self):
        self.connect(model=pickle.loads(pickle.dumps(model_b())))
        self.pick(LOOSE)
        assert self.sent_rule() == LOOSE
        assert "3 of 4" in self.card(Source.TRAINING)
        assert self.output("Witnesses") is None
        assert not self.board.trust.shortcut.isEnabled()
        assert "3 of 4" in self.report()

    def test_a_script_made_rule_without_counts_is_shown_and_reported(self):
        self.connect(model=model_b().with_rule("y > 7"))
        assert "Not known" in self.card(Source.TRAINING)
        assert "ANY instance: y > 7" in self.report()
        self.connect(data=bags_b())
        assert "3 of 4" in self.card(Source.DATA)

    def test_a_missing_feature_is_named_and_no_bags_go_out(self):
        lacking = make_bags(rows_of([[(9,)], [(1,)]], [1, 0], ["x"]), by="bag")
        self.connect(model=model_b(), data=lacking)
        assert 'no feature "y"' in str(self.widget.Error.unreadable_data)
        assert self.output("Witnesses") is self.output("Data") is None
        self.connect(data=bags_b(), test_data=lacking)
        assert list(self.widget.Error.active) == [self.widget.Error.unreadable_test_data]
        assert len(self.output("Witnesses")) == 2

    def test_a_plain_table_or_a_stock_model_gets_a_message(self):
        self.connect(model=model_b(), data=table_b())
        assert "MIL Data" in str(self.widget.Error.unreadable_data)
        self.connect(model=MajorityLearner()(bags_b()))
        assert list(self.widget.Error.active) == [self.widget.Error.other_model]

    def test_an_unreachable_demand_is_reported(self):
        bags = bags_of([[(1,)], [(1,)], [(2,)], [(0,)]], [1, 0, 1, 0])
        with self.assertWarns(UserWarning):
            model = MOG3PMILearner(min_sensitivity=1, min_specificity=1)(bags)
        self.connect(model=model)
        assert self.widget.Warning.demand_not_met.is_shown()

    def test_large_data_is_counted_in_the_background(self):
        with patch.object(owruleviewer, "BACKGROUND_FROM", 8):
            self.send_signals([("Model", model_b()), ("Data", bags_b())], widget=self.widget)
        assert self.widget.task is not None
        assert len(self.output("Witnesses")) == 2
        assert self.board.isEnabled()

    def test_each_class_keeps_its_own_pick(self):
        bags = planted_bags(3)
        model = MOG3PMILearner(generations=3)(bags)
        self.connect(model=model, data=bags)
        self.use_rule("f2 > 0.5")
        QTest.keyClick(self.board.class_box, Qt.Key_Down)
        assert self.board.rule_box.editor.text() == str(model.per_class["yes"].rule)
        assert len(self.output("Witnesses")) == 20
        assert "20 of 20" in self.cross_validate()
        self.reopen()
        self.connect(model=model, data=bags)
        assert self.board.class_box.currentText() == "yes"
        assert str(self.output("Model").per_class["no"].rule) == "ANY instance: f2 > 0.5"

    def test_the_plot_can_be_saved_as_an_image(self):
        self.connect(model=model_b(), data=bags_b())
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for writer in self.widget.graph_writers:
            path = folder / f"{writer.__name__}{writer.EXTENSIONS[0]}"
            writer.write(str(path), self.widget.graph)
            assert path.stat().st_size > 500
