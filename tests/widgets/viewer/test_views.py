import tempfile
from pathlib import Path
from threading import current_thread, main_thread
from unittest.mock import Mock, patch
from xml.etree import ElementTree

import numpy as np
from AnyQt.QtCore import QEvent, QPointF, Qt
from AnyQt.QtGui import QImage, QMouseEvent
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication, QScrollArea
from Orange.data import Domain
from Orange.widgets.tests.utils import simulate

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner, make_bags
from orangecontrib.mil.report import document
from orangecontrib.mil.report.figures.catalogue import drawn
from orangecontrib.mil.widgets.viewer.reporting import WordsDialog
from tests import studies
from tests.cases import bags_of, rows_of
from tests.report.cases import LOOSE, bags_b, model_b, model_of, other_bags, potency_bags, slides
from tests.widgets.viewer.driver import (
    PATIENCE,
    Source,
    ViewerTest,
    cells,
    click_row,
    labels,
    rendered,
    tooltip_at,
)

GATE = "AT LEAST 20% of instances: a > 9 AND b > 9"


def has_colour(image, colour):
    image = image.convertToFormat(QImage.Format_RGBA8888)
    pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8).reshape(-1, 4)
    return (np.abs(pixels[:, :3] - np.array(colour.getRgb()[:3])).max(axis=1) < 25).any()


class TestViews(ViewerTest):
    def setUp(self):
        super().setUp()
        self.bags = slides()
        self.connect(model=model_of(self.bags, GATE), data=self.bags)

    def hold_edge_at(self, value):
        """Takes the edge of `a`, and moves it."""
        self.open_tab("Gate")
        plot = self.board.gate.plot
        area, box = plot.area(1), plot.boxes[0]
        start = plot.line_of(area, box, box.edges[0]).center()
        QTest.mousePress(plot.viewport(), Qt.LeftButton, pos=start.toPoint())
        across = area.left() + area.width() * self.board.gate.gate.scales[0].places(value)
        end = QPointF(across, start.y())
        move = QMouseEvent(QEvent.MouseMove, end, end, Qt.NoButton, Qt.LeftButton, Qt.NoModifier)
        QApplication.sendEvent(plot.viewport(), move)
        return plot, end.toPoint()

    def test_dragging_an_edge_edits_the_rule_and_the_figures_follow(self):
        plot, end = self.hold_edge_at(17.0)
        assert "0 of 4" in self.card(Source.TRAINING)
        assert self.sent_rule() == GATE
        typed = self.board.rule_box.editor.text()
        QTest.mouseRelease(plot.viewport(), Qt.LeftButton, pos=end)
        moved, kept = self.output("Model").rule.conditions
        assert abs(moved.threshold - 17) < 0.3
        assert str(kept) == "b > 9"
        assert self.sent_rule() == typed
        assert self.output("Data").get_column("Share").max() < 0.2

    def test_escape_gives_up_a_drag(self):
        plot, end = self.hold_edge_at(17.0)
        QTest.keyClick(plot, Qt.Key_Escape)
        QTest.mouseRelease(plot.viewport(), Qt.LeftButton, pos=end)
        assert self.sent_rule() == self.board.rule_box.editor.text() == GATE
        assert "8 of 8" in self.card(Source.TRAINING)

    def test_the_gate_of_an_ensembles_rule_cannot_be_dragged(self):
        self.connect(model=RuleEnsembleLearner(max_rules=1)(self.bags))
        before = self.board.rule_box.editor.text()
        self.hold_edge_at(17.0)
        assert self.board.rule_box.editor.text() == before
        assert "Drag" not in labels(self.board.gate)

    def test_a_click_on_a_dot_selects_its_bag_and_the_map_follows(self):
        self.open_tab("Frequencies")
        plot = self.board.frequencies.plot
        assert "b00005\n10 of 40 instances, 25%" in tooltip_at(plot.viewport(), plot.position_of(5))
        QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=plot.position_of(5))
        assert list(self.output("Selected Bags").get_column("bag")) == ["b00005"]
        self.open_tab("Map")
        assert self.board.map.plot.heading.startswith("b00005 (yes): 10 of 40")
        simulate.combobox_activate_item(self.board.map.bag_box, "b00002")
        assert self.board.map.plot.heading.startswith("b00002 (no): 0 of 40")

    def test_each_view_is_saved_as_png_and_svg(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        png, svg, _ = self.widget.graph_writers
        self.widget.words_action.trigger()
        dialog = self.widget.findChild(WordsDialog)
        QTest.keyClicks(dialog.lines["bags"], "$lide$")
        dialog.accept()
        for title, text in (
            ("Frequencies", "4 $lide$"),
            ("Gate", "25% of instances"),
            ("Map", "cell x"),
        ):
            self.open_tab(title)
            png.write(str(folder / "plot.png"), self.widget.graph)
            svg.write(str(folder / "plot.svg"), self.widget.graph)
            assert QImage(str(folder / "plot.png")).width() == 1920
            assert text in "".join(ElementTree.parse(folder / "plot.svg").getroot().itertext())
        assert len(list(folder.iterdir())) == 2

    def test_the_tab_and_the_axes_are_there_after_reopening(self):
        self.open_tab("Gate")
        simulate.combobox_activate_item(self.board.gate.axis_boxes[0], "b")
        simulate.combobox_activate_item(self.board.gate.axis_boxes[1], "a")
        self.reopen()
        self.connect(model=model_of(self.bags, GATE), data=self.bags)
        assert self.board.gate.gate.features == ["b", "a"]

    def test_the_outputs_have_the_numbers_behind_the_rule(self):
        data, instances = self.output("Data"), self.output("Instances")
        assert list(data.get_column("Share")) == [0, 0.25] * 4
        assert (len(instances), instances.get_column("Match").sum()) == (320, 40)
        self.use_rule("a > 100")
        assert not self.output("Instances").get_column("Match").any()

    def test_the_report_has_the_plots_though_none_was_looked_at(self):
        text = self.report()
        assert self.widget.report_html.count("<img") == 4
        assert all(part in text for part in (GATE, "Methods", "Gate, in the training bags"))

    def test_the_report_is_made_off_the_windows_thread_with_the_pick_in_its_script(self):
        self.connect(model=MOG3PMILearner(generations=2)(self.bags), data=self.bags)
        self.use_rule("a > 4.25")
        threads, window = [], Mock()
        self.widget._get_designated_report_view = lambda: window
        with patch.object(
            document, "drawn", lambda *a: threads.append(current_thread()) or drawn(*a)
        ):
            self.widget.show_report()
            self.process_events(lambda: window.make_report.called, timeout=PATIENCE)
        assert threads and main_thread() not in threads
        assert "model.with_rule('ANY instance: a > 4.25'" in rendered(self.widget.report_html)

    def test_only_bags_with_positions_have_a_map(self):
        assert self.board.tabs.isTabVisible(tab := self.board.tabs.indexOf(self.board.map))
        bags = studies.bags_of(studies.noise())
        self.connect(model=MOG3PMILearner(generations=1)(bags), data=bags)
        assert not self.board.tabs.isTabVisible(tab)

    def test_a_gate_is_exported_or_refused(self):
        assert "RectangleGate" in self.export("Copy as Gating-ML")
        self.use_rule("a IS MISSING")
        self.export("Copy as Gating-ML")
        assert "Gating-ML holds only" in self.board.rule_box.status.text()

    def test_it_fits_a_small_screen(self):
        self.connect(test_data=self.bags[:4], data=slides(6))
        self.widget.resize(1300, 660)
        area = self.widget.findChild(QScrollArea)
        for tab in range(self.board.tabs.count()):
            self.board.tabs.setCurrentIndex(tab)
            QApplication.processEvents()
            assert not area.horizontalScrollBar().isVisible()
            assert not area.verticalScrollBar().isVisible()


class TestStudy(ViewerTest):
    def test_users_text_stays_text_in_the_plots(self):
        ids, classes = ["<i>1</i>", "a&amp;b"], ("<b>no", "<u>yes")
        rows = rows_of([[(1, 2)], [(9, 8)]], [0, 1], ["<s>x", "<s>y"], classes, ids)
        bags = make_bags(rows, by="bag", target_class="<u>yes")
        self.connect(model=MOG3PMILearner()(bags), data=bags)
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "plot.svg"
        for title, texts in (
            ("Frequencies", classes),
            ("Gate", ("<s>x", "<s>y", *classes)),
            ("Map", ("<s>x", "a&amp;b (<u>yes)")),
        ):
            self.open_tab(title)
            self.widget.graph_writers[1].write(str(path), self.widget.graph)
            written = "".join(ElementTree.parse(path).getroot().itertext())
            assert all(text in written for text in texts)
        assert '1 "<b>no"' in self.report()

    def test_cross_validation_is_an_output_and_is_there_after_reopening(self):
        bags, learner = slides(), MOG3PMILearner(generations=2)
        self.connect(model=learner(bags), data=bags)
        assert self.output("Cross-validation") is None
        card, table = self.cross_validate(), self.output("Cross-validation")
        assert [str(row["Figure"]) for row in table] == [
            "sensitivity",
            "specificity",
            "accuracy",
            "AUC",
        ]
        assert list(table.get_column("Bags")[:3]) == [4, 4, 8]
        self.reopen()
        self.connect(data=slides())
        self.connect(model=learner(bags))
        assert self.card(Source.FOLDS) == card
        np.testing.assert_array_equal(self.output("Cross-validation").X, table.X)
        assert "8-fold" in self.report()
        self.connect(data=slides(6))
        assert self.output("Cross-validation") is None

    def test_cross_validation_is_not_offered_on_unlabelled_bags(self):
        bags = bags_b()
        self.connect(model=model_b(), data=bags.transform(Domain([], metas=bags.domain.metas)))
        assert not self.board.trust.shortcut.isEnabled()
        assert "Needs labelled bags" in self.card(Source.FOLDS)
        self.connect(data=bags)
        assert self.board.trust.shortcut.isEnabled()

    def test_filters_and_selection_outlast_reopening_but_not_other_bags(self):
        self.connect(model=model_b(), data=bags_b())
        self.board.filters.spins["min_specificity"].setValue(100)
        self.open_tab("Bags")
        click_row(self.board.bags.bags, "Bag", "P1")
        self.reopen()
        self.connect(model=model_b(), data=bags_b())
        assert LOOSE not in cells(self.board.rules, "Rule")
        assert len(self.output("Selected Bags")) == 1
        self.connect(data=bags_b()[1:])
        assert LOOSE in cells(self.board.rules, "Rule")
        assert self.output("Selected Bags") is None

    def test_a_rule_on_a_feature_that_gives_the_label_away_is_warned_of(self):
        bags = potency_bags()
        self.connect(model=model_of(bags, "pKi >= 7", "noise > 0.9"), data=bags)
        assert '"pKi"' in str(self.widget.Warning.label_given_away)
        assert self.report().count('read from "pKi"') == 1
        self.pick("ANY instance: noise > 0.9")
        assert not self.widget.Warning.active

    def test_a_count_is_warned_of_on_far_larger_bags(self):
        model = model_of(bags_b(), "AT LEAST 2 instances: x > 5")
        self.connect(model=model, data=other_bags())
        assert not self.widget.Warning.active
        self.connect(test_data=bags_of([np.ones((50, 2))], [1], ["x", "y"]))
        assert "1 bag of 50 instances" in str(self.widget.Warning.unlike_sizes)
