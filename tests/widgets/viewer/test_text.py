"""Typing and exporting rules, and how text and colours come out."""

import sqlite3
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from AnyQt.QtCore import QRect, Qt
from AnyQt.QtGui import QColor, QPalette
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication, QFileDialog, QLabel
from Orange.data import DiscreteVariable
from Orange.preprocess import Normalize
from orangecanvas.styles import breeze_dark

from orangecontrib.mil import Rule, make_bags
from tests.cases import rows_of, table_b
from tests.report.cases import LOOSE, R, bags_b, marked_up_bags, model_b, model_of
from tests.widgets.viewer.driver import Source, ViewerTest, cells, labels, rendered, tooltip_at

MARKED_UP = 'ANY instance: "a<b" > 5 AND "<b>x</b>" > 0 AND size = "<5"'


class TestTyping(ViewerTest):
    def setUp(self):
        super().setUp()
        self.connect(model=model_b(), data=bags_b())
        self.box = self.board.rule_box

    def underlined(self):
        return [mark.cursor.selectedText() for mark in self.box.editor.extraSelections()]

    def test_a_typed_rule_is_scored_and_plotted_at_once_and_sent_on_enter(self):
        self.type_rule("y > 8.5")
        assert "2 of 4" in self.card(Source.TRAINING)
        assert str(self.board.front_plot.current.rule) == "ANY instance: y > 8.5"
        assert self.sent_rule() == R
        QTest.keyClick(self.box.editor, Qt.Key_Return)
        assert self.sent_rule() == "ANY instance: y > 8.5"
        assert self.output("Witnesses").X.tolist() in ([[9, 9], [1, 9]], [[1, 9], [9, 9]])
        assert len(self.output("Rules")) == 4

    def test_a_typed_rule_stays_in_the_table_and_in_the_workflow(self):
        self.type_rule("y > 8.5")
        QTest.mouseClick(self.box.use_button, Qt.LeftButton)
        self.pick(LOOSE)
        self.pick("ANY instance: y > 8.5")
        self.reopen()
        self.connect(model=model_b())
        assert self.sent_rule() == "ANY instance: y > 8.5"

    def test_typing_a_rule_of_the_front_picks_it(self):
        self.use_rule("x>5")
        assert self.sent_rule() == LOOSE
        assert len(self.output("Model").front) == len(self.output("Rules")) == 3

    def test_escape_goes_back_to_the_pick_and_leaves_the_window_open(self):
        self.type_rule("y > 8.5")
        QTest.keyClick(self.box.editor, Qt.Key_Escape)
        assert self.box.editor.text() == R
        assert "4 of 4" in self.card(Source.TRAINING)
        assert self.widget.isVisible()

    def test_mistakes_are_pointed_at_and_never_sent(self):
        self.use_rule("x > 1 AND z > 5")
        assert "no feature z" in self.box.status.text()
        assert self.underlined() == ["z"]
        self.use_rule("x >")
        assert "character 4" in self.box.status.text()
        assert self.underlined() == [">"]
        assert not self.box.use_button.isEnabled()
        assert self.sent_rule() == R
        self.type_rule("x > 2")
        assert self.underlined() == []

    def test_a_mistake_is_found_after_characters_that_qt_counts_twice(self):
        self.box.editor.set_text('CONTAINS "🙂🙂" AND z > 5')
        QTest.keyClick(self.box.editor, Qt.Key_Return)
        assert self.underlined() == ["z"]

    def test_a_filter_does_not_wipe_what_is_being_typed(self):
        self.type_rule("y > 8.5 AND")
        self.board.filters.spins["min_sensitivity"].setValue(50)
        assert self.box.editor.text() == "y > 8.5 AND"

    def test_names_are_completed_with_their_quotes(self):
        bags = marked_up_bags()
        self.connect(model=model_of(bags, MARKED_UP), data=bags)
        editor, popup = self.box.editor, self.box.editor.completer.popup()
        editor.selectAll()
        for typed, key in (("SI", Qt.Key_Return), (' = "big" AND "a', Qt.Key_Tab)):
            QTest.keyClicks(editor, typed)
            assert popup.isVisible()
            QTest.keyClick(popup, key)
        assert editor.text() == 'size = "big" AND "a<b"'
        assert self.sent_rule() == MARKED_UP

    def test_names_with_dots_hyphens_and_spaces_are_completed_whole(self):
        names = ["Cell.Size", "CD4-A", "Nucleus area", "1st"]
        bags = make_bags(rows_of(np.arange(32).reshape(4, 2, 4), [0, 1] * 2, names), by="bag")
        self.connect(model=model_of(bags, "always"), data=bags)
        editor, popup = self.box.editor, self.box.editor.completer.popup()
        editor.selectAll()
        for typed in ("cell.s", " > 1 AND (cd4-a", " > 1 OR nucleus ar", " < 1) AND 1s"):
            QTest.keyClicks(editor, typed)
            assert popup.isVisible()
            QTest.keyClick(popup, Qt.Key_Tab)
        assert editor.text() == '"Cell.Size" > 1 AND ("CD4-A" > 1 OR "Nucleus area" < 1) AND "1st"'
        self.use_rule("Cell.Size > 1 AND CD4-A > 1")
        assert 'needs double quotes: "CD4-A"' in self.box.status.text()
        assert self.underlined() == ["CD4-A"]

    def test_categories_are_completed_in_a_list_and_absence_has_no_witnesses(self):
        kind = DiscreteVariable("cell kind", ("B", "CD4 T", "not known"))
        rows = rows_of([[(1, 1)], [(1, 0)], [(1, 2)]], [0, 1, 0], ["CD4", kind])
        bags = make_bags(rows, by="bag")
        self.connect(model=model_of(bags, "always"), data=bags)
        editor, popup = self.box.editor, self.box.editor.completer.popup()
        editor.selectAll()
        for typed in ("no instance: cell", " in (cd", ', "not', ") and cd"):
            QTest.keyClicks(editor, typed)
            assert popup.isVisible()
            QTest.keyClick(popup, Qt.Key_Tab)
        QTest.keyClicks(editor, " = c")
        assert not popup.isVisible()
        QTest.keyClicks(editor, "\b1")
        QTest.keyClick(editor, Qt.Key_Return)
        assert self.sent_rule() == 'NO instance: "cell kind" IN ("CD4 T", "not known") AND CD4 = 1'
        marked = editor.document().firstBlock().layout().formats()
        keywords = [editor.text()[each.start :][: each.length] for each in marked]
        assert keywords == ["NO instance", "IN", "AND"]
        assert "if no instance in it meets this" in labels(self.widget)
        assert len(self.output("Witnesses")) == 0
        assert self.output("Instances").get_column("Match").tolist() == [1, 0, 1]

    def test_a_rule_without_conditions_is_said_in_words(self):
        self.use_rule("at least 2 instances: true")
        assert self.box.editor.text() == self.sent_rule() == "the bag has at least 2 instances"
        assert "if the bag has at least 2 instances" in labels(self.widget)
        assert "TRUE" not in labels(self.widget) + self.report()


class TestExport(ViewerTest):
    def test_copied_sql_and_pandas_give_the_models_answers(self):
        name, site = 'Area "µm²"', DiscreteVariable("site", ("A", "B"))
        values = np.random.default_rng(0).choice([0, 1, np.nan], (30, 4, 2), p=[0.2, 0.6, 0.2])
        rows = rows_of(values, [0, 1] * 15, [name, site])
        bags = make_bags(rows, by="bag")
        self.connect(model=model_of(bags, "TRUE"), data=bags)
        editor = self.board.rule_box.editor
        editor.set_text('AT LEAST 50% of instances: "Area ""µm²""" > 0 AND site != "A"')
        QTest.keyClick(editor, Qt.Key_Return)
        expected = [str(bag) for bag in bags.get_column("bag")[self.output("Model")(bags) == 1]]
        assert 0 < len(expected) < 30

        sites = pd.Series(rows.X[:, 1]).map({0: "A", 1: "B"})
        df = pd.DataFrame({"bag": rows.get_column("bag"), name: rows.X[:, 0], "site": sites})
        database = sqlite3.connect(":memory:")
        df.to_sql("instances", database)
        assert [bag for (bag,) in database.execute(self.export("Copy as SQL"))] == expected
        assert eval(self.export("Copy as pandas"), {"df": df}) == expected

    def test_a_rule_is_saved_to_a_file_or_the_failure_is_told(self):
        self.connect(model=model_b())
        assert self.export("Copy as text") == R
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for path in (folder / "rule.json", folder / "absent" / "rule.json"):
            with patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "")):
                self.export("Save as JSON…")
        assert Rule.from_json((folder / "rule.json").read_text("utf-8")) == Rule.parse(R)
        assert "Cannot save" in self.board.rule_box.status.text()

    def test_a_save_that_fails_halfway_leaves_the_old_file_whole(self):
        def half(path, text, **options):
            path.write_text(text[:5].decode())
            raise OSError(28, "No space left on device")

        self.connect(model=model_b())
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "rule.txt"
        path.write_text("the old rule")
        with (
            patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), "")),
            patch.object(Path, "write_bytes", half),
        ):
            self.export("Save as text…")
        assert [file.read_text() for file in path.parent.iterdir()] == ["the old rule"]
        assert "No space left" in self.board.rule_box.status.text()

    def test_derived_features_are_named_in_the_viewer_the_report_and_the_export(self):
        self.connect(model=model_of(make_bags(Normalize()(table_b()), by="bag"), "x > 0.5"))
        for text in (labels(self.widget), self.report(), self.export("Copy as SQL")):
            assert 'Derived features: "x"' in text


class TestLooks(ViewerTest):
    def test_markup_is_shown_as_typed(self):
        bags = marked_up_bags()
        self.connect(model=model_of(bags, MARKED_UP), data=bags)
        table, plot = self.board.rules, self.board.front_plot
        assert cells(table, "Rule") == [MARKED_UP]
        assert MARKED_UP in rendered(cells(table, "Rule", Qt.ToolTipRole)[0])
        assert MARKED_UP in tooltip_at(plot.viewport(), plot.position_of(plot.current))
        assert self.report().count(MARKED_UP) == 2
        assert "<i>1</i>" in map(rendered, cells(self.board.bags.bags, "Bag", Qt.ToolTipRole))
        story = self.board.bags.story
        assert story.textFormat() == Qt.PlainText
        assert story.text().startswith("Bag <i>1</i>")

    def test_markup_is_not_taken_up_by_the_message_bar(self):
        bags = marked_up_bags()
        self.connect(model=model_of(bags, MARKED_UP), data=bags_b(), test_data=bags)
        summary = self.widget.message_bar.summarize()
        assert self.widget.Error.active and self.widget.Warning.active
        assert '"<b>x</b>"' in rendered(summary.asHtml())
        assert "<b>" not in summary.text

    def test_a_dark_palette_leaves_axes_points_and_rules_readable(self):
        self.connect(model=model_b(), data=bags_b())
        self.addCleanup(QApplication.setPalette, QApplication.palette())
        QApplication.setPalette(breeze_dark())
        QApplication.processEvents()
        plot = self.board.front_plot
        axis = plot.mapFromScene(plot.getAxis("bottom").geometry()).boundingRect()
        legend = QRect(0, 0, 120, plot.fontMetrics().height())
        point = legend.adjusted(0, 0, 20 - legend.width(), 20 - legend.height())
        point.moveCenter(plot.position_of(plot.rules[0]))
        editor = self.board.rule_box.editor
        for picture in (
            *map(plot.viewport().grab, (axis, legend, point)),
            editor.viewport().grab(),
        ):
            image = picture.toImage()
            pixels = np.ndindex(image.width(), image.height())
            shades = [QColor(image.pixel(x, y)).lightness() for x, y in pixels]
            assert min(shades) < 70
            assert max(shades) > 170
        for label in self.widget.dashboard.findChildren(QLabel):
            assert label.palette().color(QPalette.WindowText).lightness() > 85
