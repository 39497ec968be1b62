import threading
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtGui import QColor, QPalette, QTextDocument
from AnyQt.QtWidgets import QApplication
from Orange.data import ContinuousVariable, Domain, Table
from Orange.widgets.data.owfile import OWFile
from Orange.widgets.data.owsave import OWSave
from Orange.widgets.utils.filedialogs import RecentPath

from orangecontrib.mil import load_dataset, make_bags
from orangecontrib.mil.widgets.mildata import job
from orangecontrib.mil.widgets.owmildata import OWMILData
from tests.helpers import contents, four_bags, quiet_bags, read_text, rows_of, target_of
from tests.widgets.mildata.driver import MILDataTest
from tests.widgets.stock_checks import with_stock_checks


def shown_text(html):
    document = QTextDocument()
    document.setHtml(html)
    return document.toPlainText()


@with_stock_checks
class TestOWMILData(MILDataTest):
    def test_marked_rows_need_no_clicks_and_unplugging_clears_the_outputs(self):
        assert len(self.send(load_dataset("musk1"))) == 92
        assert self.widget.headline.text() == "92 bags, 476 instances, 166 features"
        assert "musk (positive): 47" in shown_text(self.widget.legend.text())
        assert sum(sum(bars.opts["height"]) for bars in self.widget.plot.plotItem.items) == 92
        assert self.widget.id_hint.isHidden() and self.widget.label_hint.isHidden()
        assert self.send(None) is None
        assert self.output("Instances") is None

    def test_a_guess_is_shown_as_one_until_it_is_confirmed(self):
        assert len(self.send(self.cells)) == 12
        assert self.widget.id_chooser.combos[0].currentText() == "patient"
        assert self.widget.label_combo.currentText() == "diagnosis"
        assert not self.widget.id_hint.isHidden() and not self.widget.label_hint.isHidden()
        self.choose(self.widget.id_chooser.combos[0], "patient")
        assert self.widget.id_hint.isHidden() and not self.widget.label_hint.isHidden()

    def test_a_table_without_a_likely_id_asks_for_one(self):
        assert self.send(Table("iris")) is None
        assert "Choose the bag id" in str(self.widget.Error.no_bags)

    def test_an_id_of_two_columns_and_a_group_give_folds(self):
        self.send(self.cells)
        bags = self.choose(self.widget.id_chooser.combos[1], "slide")
        assert len(bags) == 24 and self.roles()["patient"] == "Group"
        assert len(set(zip(bags.get_column("patient"), bags.get_column("fold"), strict=True))) == 12
        assert "fold" not in self.give_role("patient", "Bag id").domain
        assert len(self.choose(self.widget.id_chooser.combos[1], "(no further column)")) == 12

    def test_the_positive_class_is_a_warned_guess_until_it_is_chosen(self):
        self.send(self.cells)
        assert self.widget.label_rows.target_combo.currentText() == "ill"
        assert "This is a guess" in self.audit() and self.widget.Warning.audit.is_shown()
        bags = self.choose(self.widget.label_rows.target_combo, "ok")
        assert target_of(bags) == "ok"
        assert "This is a guess" not in self.audit()

    def test_choices_survive_reopening_and_a_lost_id_is_an_error(self):
        self.send(self.cells)
        self.choose(self.widget.id_chooser.combos[0], "slide")
        self.choose(self.widget.policy_combo, "Positive if any row is")
        bags = self.choose(self.widget.label_rows.target_combo, "ok")
        self.reopen()
        assert contents(self.send(self.cells)) == contents(bags)
        assert bags.Y.tolist() == [1, 1]

        others = [var for var in self.cells.domain if var.name != "slide"]
        assert self.send(self.cells.transform(Domain(others))) is None
        assert '"slide" is not in the data' in str(self.widget.Error.no_bags)
        assert self.widget.id_chooser.combos[0].currentText() == "slide (missing)"
        assert len(self.send(load_dataset("musk1"))) == 92
        assert contents(self.send(self.cells)) == contents(bags)

    def test_settings_of_a_newer_release_are_refused(self):
        self.reopen(__version__=OWMILData.settings_version + 1, mixed_labels="unheard of")
        assert "newer release" in str(self.widget.Error.newer_settings)
        assert self.widget.mixed_labels == "error"

    def test_mixed_labels_stop_the_output_until_a_policy_is_chosen(self):
        assert self.send(rows_of("aaabb", np.arange(5.0)[:, None], [0, 0, 1, 1, 1])) is None
        assert '1 bag: "a"' in str(self.widget.Error.no_bags)
        assert self.choose(self.widget.policy_combo, "Take the majority").Y.tolist() == [0, 1]
        assert not self.widget.Error.no_bags.is_shown()

    def test_the_labels_input_labels_the_bags_while_it_is_connected(self):
        self.send(four_bags())
        sheet = read_text(self.folder, "bag,sick\nP1,no\nP2,no\nN1,yes\nX9,yes\n")
        np.testing.assert_equal(self.send(sheet, "Labels").Y, [1, np.nan, 0, 0])
        assert '"X9"' in self.audit() and 'No label for 1 bag: "N2"' in self.audit()
        assert self.send(None, "Labels").Y.tolist() == [0, 0, 1, 1]

    def test_rows_without_their_label_pass_through_for_prediction(self):
        self.send(self.cells)
        bags = self.send(self.cells.transform(Domain(self.cells.domain.attributes[:-1])))
        assert len(bags) == 12 and bags.domain.class_var is None
        assert '"diagnosis" is not in the data' in self.audit()

    def test_bags_are_unpacked_with_their_predictions(self):
        bags = quiet_bags(four_bags()).add_column(ContinuousVariable("p"), [1, 2, 3, 4], True)
        assert self.send(bags) is bags
        assert self.output("Instances").get_column("p").tolist() == [3, 3, 4, 4, 1, 1, 2, 2]
        assert not self.widget.controlArea.isEnabled()

    def test_work_is_in_the_background_and_a_stale_result_is_dropped(self):
        started, release, build = threading.Event(), threading.Event(), job.build_bags

        def slow(*args):
            started.set()
            assert release.wait(60)
            return build(*args)

        with patch.object(job, "build_bags", slow):
            self.widget.set_data(self.cells)
            self.widget.handleNewSignals()
            assert started.wait(60) and self.widget.isInvalidated()
            self.widget.set_data(four_bags())
            self.widget.handleNewSignals()
            release.set()
            assert len(self.output()) == 4

    def test_markup_in_the_data_is_shown_as_typed(self):
        text = "a<b,x,<b>x</b>\n" + "{0}<i>,3,<5\n{0}<i>,4,<5\nq,5,<u>9\nq,6,<u>9\nr,7,\nr,8,\n"
        self.send(read_text(self.folder, text))
        self.choose(self.widget.id_chooser.combos[0], "a<b")
        self.choose(self.widget.label_combo, "<b>x</b>")
        view = self.widget.finding_list
        tips = [shown_text(view.item(row).data(Qt.ToolTipRole)) for row in range(view.count())]
        assert '"q" and "{0}<i>"' in tips
        assert "<u>9" in shown_text(self.widget.legend.text())
        self.widget.create_report_html()
        report = shown_text(self.widget.report_html)
        assert all(typed in report for typed in ("a<b", "<b>x</b>", "<5", "<u>9"))

    def test_the_report_tells_why_there_are_no_bags(self):
        self.send(self.cells[:0])
        self.widget.create_report_html()
        assert "no rows" in self.widget.report_html

    def test_the_plot_follows_a_dark_palette(self):
        self.send(load_dataset("musk1"))
        self.addCleanup(QApplication.setPalette, QApplication.palette())
        self.widget.show()
        QApplication.setPalette(QPalette(QColor("#303030"), QColor("#202020")))
        QApplication.processEvents()
        plot = self.widget.plot
        assert plot.getAxis("left").textPen().color().lightness() > 200
        assert plot.grab().toImage().pixelColor(5, 5).lightness() < 60

    def test_save_data_and_file_carry_bags_through_arff(self):
        bags, path = make_bags(load_dataset("planted2d")), str(self.folder / "bags.arff")
        save = self.create_widget(OWSave)
        save.filter = next(name for name in save.get_filters() if "*.arff" in name)
        save.filename = path
        self.send_signal(save.Inputs.data, bags, widget=save)
        save.save_file()
        recent = {"recent_paths": [RecentPath(path, None, None)]}
        file = self.create_widget(OWFile, stored_settings=recent)
        file.load_data()
        assert contents(self.send(self.get_output(file.Outputs.data, file))) == contents(bags)
        assert self.widget.id_hint.isHidden()
