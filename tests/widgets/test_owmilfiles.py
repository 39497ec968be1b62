import shutil
import threading
from unittest.mock import patch

import pandas as pd
from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QFileDialog
from Orange.widgets.tests.base import WidgetTest
from pytest import fixture

from orangecontrib.mil import make_bags
from orangecontrib.mil.files import reading as loading
from orangecontrib.mil.widgets.owmilfiles import OWMILFiles
from tests.cytometer import MATRIX, SEEN, TRUE, fcs


class TestMILFiles(WidgetTest):
    @fixture(autouse=True)
    def _study(self, tmp_path):
        self.home, self.folder = tmp_path / "home", tmp_path / "home" / "data"
        self.folder.mkdir(parents=True)
        for i in range(4):
            self.write(f"m{i}_{('well', 'sick')[i % 2]}.csv")

    def write(self, name, text="a,b\n5,4\n10,5\n15,6\n"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def open(self, settings=None, basedir=None):
        env = {"basedir": str(basedir)} if basedir else {}
        with patch.object(OWMILFiles, "workflowEnv", lambda _: env):
            self.widget = self.create_widget(OWMILFiles, stored_settings=settings)
        self.widget.workflowEnv = lambda: env
        return self.widget

    def browse(self, **where):
        widget = self.open(**where)
        with patch.object(QFileDialog, "getExistingDirectory", return_value=str(self.folder)):
            widget.folder_button.click()
        return self.rows()

    def rows(self):
        self.wait_until_finished(self.widget)
        return self.get_output(self.widget.Outputs.data, self.widget)

    def offers(self):
        combo = self.widget.label_combo
        return [combo.itemText(i) for i in range(1, combo.count())]

    def stored(self):
        return self.widget.settingsHandler.pack_data(self.widget)

    def test_a_folder_gives_bags_with_no_setting_touched(self):
        assert len(make_bags(self.browse())) == 4
        assert self.widget.headline.text() == "4 files, 12 rows, 2 features"
        assert self.widget.advanced_box.isHidden()

    def test_a_part_of_the_name_becomes_the_label_without_reading_again(self):
        plain = self.browse()
        assert self.offers() == ['The file\'s name: "sick" and "well"']
        self.widget.label_combo.activated.emit(1)
        assert self.rows().X is plain.X
        assert [str(row.get_class()) for row in self.rows()[::3]] == ["well", "sick"] * 2
        self.open(self.stored())
        assert self.rows().domain.class_var.values == ("sick", "well")

    def test_subfolders_and_words_before_numbers_are_offered(self):
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        for name in ("x/case1", "x/control1", "y/case2", "y/control3"):
            self.write(f"{name}.csv")
        self.browse()
        assert self.offers()[0] == 'The subfolder: "x" and "y"'
        assert self.offers()[1] == 'The file\'s name: "case" and "control"'

    def test_the_advanced_options_apply_and_are_on_show_once_used(self):
        self.browse()
        controls = self.widget.controls
        controls.max_rows.setValue(2)
        controls.cofactor.setValue(5)
        controls.use_max_rows.click()
        controls.use_arcsinh.click()
        assert len(self.rows()) == 8 and 0.7 < self.rows().X.min() < self.rows().X.max() < 1.9
        assert not self.open(self.stored()).advanced_box.isHidden()
        assert len(self.rows()) == 8

    def test_one_file_is_a_table_of_bags_unless_it_is_said_to_be_one(self):
        chosen = ([str(self.folder / "m0_well.csv")], "")
        with patch.object(QFileDialog, "getOpenFileNames", return_value=chosen):
            self.open().files_button.click()
        assert "file" not in self.rows().domain
        self.widget.one_bag_check.click()
        assert len(make_bags(self.rows())) == 1

    def test_a_workflow_reads_the_data_that_came_with_it_or_else_the_old(self):
        self.browse()
        self.widget.workflowEnv()["basedir"] = str(self.home)  # as saving it does
        self.widget.workflowEnvChanged("basedir", str(self.home), None)
        settings = self.stored()
        copy = shutil.copytree(self.home, self.home.with_name("copy"))
        self.write("m4_well.csv")
        self.open(dict(settings), copy)
        assert len(self.rows()) == 12
        self.open(dict(settings), self.home.with_name("alone"))
        assert len(self.rows()) == 15
        assert self.stored()["relative_paths"] == ["../home/data"]
        shutil.rmtree(self.home)
        self.open(dict(settings), self.home)
        assert self.rows() is None
        assert "Choose the data again" in self.widget.details.text()
        assert self.stored()["relative_paths"] == ["data"]

    def test_a_bad_file_is_named_as_text_and_reload_takes_up_its_repair(self):
        self.write("<b>m9.csv", "c,d\n7,8\n")
        assert self.browse() is None
        assert self.widget.Error.not_read.is_shown()
        assert '"<b>m9.csv" lacks "a" and "b"' in self.widget.details.text()
        assert self.widget.details.textFormat() == Qt.PlainText
        self.write("<b>m9.csv")
        self.write("<i>empty.csv", "a,b\n")
        self.widget.reload_button.click()
        assert len(self.rows()) == 15
        assert not self.widget.Error.active and self.widget.Warning.noted.is_shown()
        assert "&lt;b&gt;m9" in self.widget.file_list.topLevelItem(0).toolTip(0)
        self.widget.create_report_html()
        assert "&lt;i&gt;empty" in self.widget.report_html

    def test_cancel_stops_the_reading_and_sends_nothing(self):
        self.browse()
        started, go_on, real = threading.Event(), threading.Event(), loading.open_file

        def slowly(*args):
            started.set()
            go_on.wait(30)
            return real(*args)

        with patch.object(loading, "open_file", slowly), patch.object(loading, "join") as join:
            self.widget.reload_button.click()
            future = self.widget.task.future
            assert started.wait(30) and self.widget.reload_button.text() == "Cancel"
            self.widget.reload_button.click()
            go_on.set()
            assert future.exception(30) is not None
        assert not join.called
        assert self.rows() is None and self.widget.headline.text() == "Cancelled"

    def choose(self, combo, text):
        combo.activated.emit(combo.findText(text))

    def test_a_column_of_some_files_can_be_mapped_or_dropped_and_that_is_saved(self):
        self.write("m4_well.csv", "A,<i>x\n5,4\n")
        assert [var.name for var in self.browse().domain.attributes] == ["a"]
        combos = self.widget.column_table.combos
        assert [combo.text() for combo in combos.values()] == [
            'joined with "A"',
            "left out",
            'the same as "a"',
            "left out",
        ]
        self.choose(combos["<i>x"], 'the same as "b"')
        assert self.rows().X.shape == (13, 2)
        self.choose(self.widget.column_table.combos["A"], "left out")
        assert [var.name for var in self.rows().domain.attributes] == ["b"]
        self.open(self.stored())
        assert [var.name for var in self.rows().domain.attributes] == ["b"]

    def test_columns_can_be_mapped_when_the_files_have_none_in_common(self):
        self.write("m4_well.csv", "c,d\n5,4\n")
        assert self.browse() is None
        self.choose(self.widget.column_table.combos["c"], 'the same as "a"')
        assert self.rows().X.shape == (13, 1)

    def test_a_question_of_compensation_has_a_button_for_each_answer(self):
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        (self.folder / "a.fcs").write_bytes(fcs(SEEN, SPILLOVER=MATRIX))
        (self.folder / "b.fcs").write_bytes(fcs())
        for place, first in enumerate((SEEN, TRUE)):
            assert self.browse() is None and '"b.fcs"' in self.widget.details.text()
            self.widget.answers.buttons[place].click()
            assert self.rows().X[:3].round(6).tolist() == first.tolist()
            assert self.widget.answers.isHidden()

    def test_a_sheet_and_an_encoding_can_be_chosen(self):
        with pd.ExcelWriter(book := self.home / "book.xlsx") as writer:
            for name, n in (("raw", 4), ("clean", 3)):
                frame = pd.DataFrame({"a": range(n), "b": 5})
                frame.to_excel(writer, sheet_name=name, index=False)
        self.open().open_paths([str(book)])
        assert self.rows() is None and not self.widget.sheet_row.isHidden()
        self.choose(self.widget.sheet_combo, "clean")
        assert len(self.rows()) == 3
        (self.home / "t.csv").write_text("доза,b\n5,4\n", encoding="cp1251")
        self.widget.open_paths([str(self.home / "t.csv")])
        self.choose(self.widget.encoding_combo, "Cyrillic")
        assert "доза" in self.rows().domain and self.widget.sheet_row.isHidden()
