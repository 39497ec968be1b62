import ast

import pytest
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from Orange.widgets.tests.utils import simulate
from orangecanvas.scheme.readwrite import literal_dumps

from orangecontrib.mil import methods
from orangecontrib.mil.methods.blend import BlendLearner
from orangecontrib.mil.widgets.owmilmethod import METHODS, OPTIONS, OWMILMethod
from tests.cases import bags_of
from tests.planted import easy
from tests.widgets.stock_checks import QuietTest, with_stock_checks

BAGS = bags_of(*easy(), ["<b>x</b>", "y", "z"])


@with_stock_checks
@pytest.mark.usefixtures("brief_ensembles", "brief_methods")
class TestMILMethod(QuietTest):
    def setUp(self):
        self.widget = self.create_widget(OWMILMethod)

    def output(self, name):
        self.wait_until_finished(self.widget, timeout=300_000)
        return self.get_output(name, widget=self.widget)

    def click(self, title):
        listing = self.widget.method_list
        (item,) = listing.findItems(title, Qt.MatchFixedString | Qt.MatchCaseSensitive)
        QTest.mouseClick(
            listing.viewport(), Qt.LeftButton, pos=listing.visualItemRect(item).center()
        )

    def test_it_starts_as_the_blend_and_lists_every_method(self):
        self.send_signal("Data", BAGS)
        assert self.output("Model").leaderboard and self.output("Learner").name == "Blend"
        assert sorted(kind.__name__ for kind in METHODS.values()) == sorted(methods.__all__)

    def test_each_method_shows_its_advice_and_its_own_options_and_makes_a_model_to_view(self):
        self.click("APR")
        self.send_signal("Data", BAGS)
        for kind in list(METHODS.values())[1:]:
            self.click(kind.title)
            model, widget = self.output("Model"), self.widget
            assert (type(model.learner), model.name) == (kind, kind.title)
            assert (
                widget.advice.text().startswith(kind.advice) and widget.reference == kind.reference
            )
            shown = {name for name in OPTIONS if not widget.fields[name].isHidden()}
            assert shown == kind().params.keys() - BlendLearner().params.keys()
            assert ("training instances" in widget.small_print.text()) == kind.keeps_instances

    def test_another_method_keeps_the_general_options_and_drops_the_others(self):
        self.click("MI Tree")
        simulate.combobox_activate_index(self.widget.fields["variant"], 1)
        self.widget.fields["random_state"].setValue(7)
        assert self.output("Learner").variant == "RELIC"
        self.click("MI-SVM")
        learner = self.output("Learner")
        assert (learner.variant, learner.random_state) == ("MI-SVM", 7)
        self.widget.defaults_button.click()
        assert self.output("Learner").params == methods.MISVMLearner(n_jobs=-1).params

    def test_settings_are_literals_that_keep_the_defaults_in_force(self):
        self.click("Citation-kNN")
        self.widget.fields["citers"].setValue(5)
        stored = self.widget.settingsHandler.pack_data(self.widget)
        stored = ast.literal_eval(literal_dumps(stored))
        assert stored["defaults_in_force"]["references"] == 2
        stored["defaults_in_force"]["references"] = 3
        again = self.create_widget(OWMILMethod, stored_settings=stored)
        assert again.method_list.currentItem().text() == "Citation-kNN"
        assert (again.create_learner().references, again.create_learner().citers) == (3, 5)

    def test_a_method_of_a_newer_release_is_refused(self):
        stored = {"method": "unheard of", "options": {"depth": 1}, "__version__": 2}
        widget = self.create_widget(OWMILMethod, stored_settings=stored)
        assert widget.Error.newer_settings.is_shown() and widget.method == "blend"

    def test_a_title_or_a_name_replaces_the_methods(self):
        self.click("MILES")
        self.widget.setCaption("MIL Method (1)")
        assert self.output("Learner").name == "MILES"
        self.widget.setCaption("Rival")
        assert self.output("Learner").name == "Rival"

    def test_the_report_names_the_method_and_keeps_the_users_text_as_text(self):
        self.click("MI RIPPER")
        self.send_signal("Data", BAGS)
        self.output("Model")
        self.widget.create_report_html()
        html = self.widget.report_html
        assert "Chevaleyre" in html and "&lt;b&gt;x" in html and "Citers" not in html
