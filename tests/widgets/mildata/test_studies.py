"""Sample sheets, guesses and the choice of columns in MIL Data."""

import numpy as np
from AnyQt.QtCore import QItemSelectionModel
from AnyQt.QtWidgets import QApplication
from Orange.data import Domain
from Orange.widgets.data.owconcatenate import OWConcatenate

from orangecontrib.mil.widgets.owmildata import OWMILData
from tests.helpers import features_of, findings, read_text, rows_of, target_of
from tests.widgets.mildata.driver import MILDataTest

TUMOURS = "Person,cellx,celly,Phenotype\n" + "".join(
    f"{i // 8 * 2 + 1},{i * 37 % 101}.5,{i * 11 % 53}.5,{'uvwxy'[i % 5]}\n" for i in range(96)
)
PATIENTS = "InternalId,age,outcome,days\n" + "".join(
    f"{2 * i + 1},{40 + i * 7 % 12},{'bad' if i % 3 else 'fine'},{90 + i * 5 % 12 * 31}\n"
    for i in range(12)
)


def feature_names(bags):
    return [var.name for var in features_of(bags)]


class TestStudies(MILDataTest):
    def table(self, text):
        return read_text(self.folder, text)

    def study(self):
        self.send(self.table(TUMOURS))
        return self.send(self.table(PATIENTS), "Labels")

    def notices(self):
        names = ("id", "sheet_id", "label", "target")
        hints = vars(self.widget) | vars(self.widget.label_rows)
        return [name for name in names if not hints[f"{name}_hint"].isHidden()]

    def test_a_study_needs_no_setting_and_its_guesses_can_be_confirmed(self):
        bags = self.study()
        assert len(bags) == 12 and bags.domain.class_var.name == "outcome"
        assert self.widget.sheet_id_chooser.combos[0].currentText() == "InternalId"
        assert bags.domain["days"].is_continuous and bags.get_column("days")[0] == 90
        assert self.notices() == ["id", "sheet_id", "label", "target"]
        for hint in (self.widget.id_hint, self.widget.sheet_id_hint, self.widget.label_hint):
            hint.button.click()
        assert self.output() is bags and self.notices() == ["target"]
        self.widget.label_rows.target_hint.button.click()
        assert target_of(self.output()) == "fine" and "guessed-target" not in findings(
            self.output()
        )
        assert not self.notices() and "guess" not in self.audit()
        self.reopen()
        self.study()
        assert not self.notices()

    def test_file_names_in_a_sheet_need_no_notice(self):
        self.send(rows_of(np.repeat(["a.csv.gz", "b.csv.gz"], 2), np.arange(4.0)[:, None]))
        bags = self.send(self.table("File name,Group\na.csv,yes\nb.csv,no\n"), "Labels")
        assert bags.Y.tolist() == [1, 0] and "sheet_id" not in self.notices()

    def test_an_unclear_sheet_id_is_asked_for(self):
        self.send(rows_of([1, 1, 2, 2, 3, 3], np.arange(6.0)[:, None]))
        assert self.send(self.table("a,b,ill\n1,3,yes\n2,1,no\n3,2,no\n"), "Labels") is None
        assert "Choose its id" in str(self.widget.Error.no_bags)
        assert self.choose(self.widget.sheet_id_chooser.combos[0], "b").Y.tolist() == [0, 0, 1]

    def test_roles_are_guessed_and_changed_with_a_click_and_that_is_saved(self):
        assert feature_names(self.study()) == ["Phenotype"]
        assert list(self.roles().items())[:2] == [("cellx", "Carried"), ("celly", "Carried")]
        assert self.cell("cellx", 2).data() == "It is a position."
        selection = self.widget.role_table.view.selectionModel()
        for name in ("cellx", "celly"):
            selection.select(
                self.cell(name, 0), QItemSelectionModel.Select | QItemSelectionModel.Rows
            )
        assert feature_names(self.tick("cellx", True)) == ["cellx", "celly", "Phenotype"]
        selection.clear()
        self.tick("cellx", False)
        assert feature_names(self.tick("age", True)) == ["celly", "Phenotype", "age"]
        assert self.output("Instances").get_column("cellx")[1] == 37.5
        self.reopen()
        assert feature_names(self.study()) == ["celly", "Phenotype", "age"]
        self.send(None, "Labels")
        assert 'No table of labels with "age"' in self.audit()
        self.tick("age", False)
        assert '"age"' not in self.audit()
        self.widget.role_table.reset_button.click()
        assert feature_names(self.output()) == ["Phenotype"]

    def test_a_question_has_a_button_for_each_answer(self):
        sizes = [50, 100] * 6
        x = np.random.default_rng(0).random((sum(sizes), 1))
        rows = rows_of(np.arange(12).repeat(sizes), x, np.repeat([0, 1] * 6, sizes))
        for button, n_rows in zip(self.widget.answers.buttons[:2], (600, 900), strict=True):
            assert self.send(rows) is None and "Bag size" in self.audit()
            button.click()
            assert len(self.output("Instances")) == n_rows and button.isHidden()
            self.widget.role_table.reset_button.click()

    def test_an_older_workflow_is_told_once_if_its_bags_have_changed(self):
        self.study()
        for rows, is_told in ((TUMOURS, True), (TUMOURS.replace("cell", "size"), False)):
            self.reopen(__version__=3)
            self.send(self.table(rows))
            self.send(self.table(PATIENTS), "Labels")
            assert self.widget.Information.new_defaults.is_shown() == is_told
        self.reopen()
        self.study()
        assert not self.widget.Information.new_defaults.is_shown()

    def test_a_column_that_stops_the_bags_can_be_left_out(self):
        assert self.send(self.table(TUMOURS.replace("37.5", "about 37", 1))) is None
        assert feature_names(self.tick("cellx", False)) == ["Phenotype"]

    def test_a_guess_is_made_anew_for_other_labels_and_only_a_choice_sticks(self):
        self.study()
        other = self.table(PATIENTS.replace("outcome", "response").replace("InternalId", "No"))
        assert self.send(other, "Labels").domain.class_var.name == "response"
        self.widget.label_hint.button.click()
        assert self.send(self.table(PATIENTS), "Labels").domain.class_var is None
        assert self.widget.label_combo.currentText() == "response (missing)"

    def test_the_class_of_one_sheet_does_not_stick_to_the_next(self):
        self.send(self.table(TUMOURS))
        for name in ("outcome", "relapse"):
            sheet = self.table(PATIENTS.replace("outcome", name))
            sheet = sheet.transform(Domain([sheet.domain["InternalId"]], sheet.domain[name]))
            assert self.send(sheet, "Labels").domain.class_var.name == name
            assert "label" not in self.notices()

    def test_guesses_are_made_anew_for_similar_rows(self):
        text = "area,a,b,patient,diagnosis\n" + "".join(
            f"{i}.5,{i}.1,{i}.2,P{i // 3},{'ill' if i // 3 % 2 else 'ok'}\n" for i in range(24)
        )
        self.send(self.table(text))
        bags = self.send(self.table(text.replace("patient,diagnosis", "donor,outcome")))
        assert [var.name for var in (*bags.domain.metas, bags.domain.class_var)] == [
            "donor",
            "outcome",
        ]

    def test_the_source_id_of_concatenate_is_the_id_unless_the_rows_have_their_own(self):
        def joined(texts, role):
            settings = {"append_source_column": True, "source_column_role": role}
            widget = self.create_widget(OWConcatenate, stored_settings=settings)
            for key, text in enumerate(texts):
                self.send_signal(
                    widget.Inputs.additional_data, self.table(text), key, widget=widget
                )
            rows = self.get_output(widget.Outputs.data, widget)
            self.widget = self.create_widget(OWMILData)
            return self.send(rows)

        def sample(label, ids="aabbccdd"):
            rows = (f"{i}.5,{'uvwx'[i % 4]},{label},{each}\n" for i, each in enumerate(ids))
            return "x,kind,ill,patient\n" + "".join(rows)

        samples = [sample(label).replace("patient", "stain") for label in ("no", "yes", "no")]
        for role in range(3):
            bags = joined(samples, role)
            assert (bags.domain.metas[0].name, bags.Y.tolist()) == ("Source ID", [0, 1, 0])
        bags = joined([sample("?"), sample("?", "eeffgghh")], 0)
        assert (len(bags), bags.domain.class_var.name) == (8, "Source ID")

    def test_settings_of_version_1_keep_their_guesses(self):
        choices = {"by": ("Person",), "label": None, "sheet_label": "days", "target_class": None}
        choices |= {"group": "", "guessed": ("by", "sheet_label")}
        context = {"columns": TUMOURS.split()[0].split(","), "choices": choices}
        self.reopen(__version__=1, contexts=[context])
        assert self.widget.contexts[0]["choices"]["ignore"] == []
        self.send(self.table(TUMOURS))
        bags = self.send(self.table(PATIENTS.replace("InternalId", "Person")), "Labels")
        assert bags.domain.class_var.name == "days" and "looks like a number" in self.audit()

    def test_a_setting_appears_when_it_is_needed_and_all_fits_a_small_screen(self):
        self.study()
        assert self.widget.policy_combo.isHidden() and self.widget.group_box.isHidden()
        self.send(self.table(PATIENTS + "1,40,bad,90\n"), "Labels")
        assert not self.widget.policy_combo.isHidden()
        self.send(self.table(PATIENTS), "Labels")
        self.give_role("age", "Group")
        assert not self.widget.group_box.isHidden()
        self.widget.show()
        QApplication.processEvents()
        assert self.widget.controlArea.minimumSizeHint().height() < 680
        assert self.widget.width() < 1366 and self.widget.height() < 720
