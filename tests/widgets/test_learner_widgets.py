import ast
import inspect
import pickle
import re
import tempfile
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table
from Orange.preprocess import Normalize
from Orange.widgets.model.owsavemodel import OWSaveModel
from Orange.widgets.tests.base import WidgetTest
from Orange.widgets.tests.utils import simulate
from orangecanvas.scheme.readwrite import literal_dumps

from orangecontrib.mil import MOG3PMILearner, load_dataset, make_bags
from orangecontrib.mil.learners import front as learner
from orangecontrib.mil.search.problem import DEFAULTS
from orangecontrib.mil.widgets.learning import warm_up
from orangecontrib.mil.widgets.owmog3pmi import OWMOG3PMI
from orangecontrib.mil.widgets.owruleensemble import OWRuleEnsemble
from tests.cases import bags_of
from tests.widgets.viewer.driver import rendered

PATIENCE = 300_000
BAGS = make_bags(load_dataset("planted2d"))


def marked_bags(feature="x", classes=("no", "yes")):
    bags = [[[0.0], [9.0 * (i % 2)]] for i in range(20)]
    return bags_of(bags, np.arange(20) % 2, [feature], classes, target_class=classes[1])


class LearnerWidgetTests:
    """What holds for both widgets."""

    def setUp(self):
        self.widget = self.create_widget(self.WIDGET)

    def test_once_placed_it_compiles_in_the_background_and_says_so(self):
        go_on = threading.Event()
        with (
            patch.object(warm_up, "started", cache(warm_up.really_started.__wrapped__)),
            patch.object(warm_up, "_rehearse", lambda progress: go_on.wait(60)),
        ):
            label = self.create_widget(self.WIDGET).state_label
            assert "being compiled" in label.text()
            go_on.set()
            self.process_events(lambda: "compiled" not in label.text(), timeout=PATIENCE)
        assert label.text().startswith("Connect bags")

    def output(self, name="Model"):
        self.wait_until_finished(self.widget, timeout=PATIENCE)
        return self.get_output(name, widget=self.widget)

    def send(self, value, name="Data"):
        self.send_signal(name, value, widget=self.widget)
        return self.output()

    def type_into(self, name, text):
        field = self.widget.fields[name]
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key_Enter)

    def choose(self, name, text):
        simulate.combobox_activate_item(self.widget.fields[name], text)

    def options(self, *names):
        return tuple(self.output("Learner").params[name] for name in names)

    def saved_settings(self):
        return ast.literal_eval(literal_dumps(self.widget.settingsHandler.pack_data(self.widget)))

    def test_with_no_clicks_it_gives_what_a_script_gives(self):
        assert self.output("Learner").params == self.WIDGET.LEARNER(n_jobs=-1).params
        assert self.output() is None
        assert str(self.send(BAGS)) == str(self.WIDGET.LEARNER()(BAGS))
        assert self.saved_settings()["options"] == {}

    def test_a_guessed_positive_class_is_shown_until_one_is_chosen(self):
        with self.assertWarns(UserWarning):
            bags = bags_of([[[i]] for i in range(6)], [0, 0, 0, 0, 1, 1], classes=("ok", "faulty"))
        self.send(bags)
        assert '"faulty" is taken as the positive class' in self.widget.state_label.text()
        assert self.widget.Information.guessed_class.is_shown()
        self.choose("target_class", "faulty")
        self.output()
        assert not self.widget.Information.guessed_class.is_shown()

    def test_copies_of_bags_are_pointed_out(self):
        self.send(Table.concatenate([BAGS[:20], BAGS[:5]]))
        assert "5 bags repeat the instances" in str(self.widget.Information.copies)
        self.send(BAGS[:20])
        assert not self.widget.Information.copies.is_shown()

    def test_every_option_of_the_learner_has_a_control_or_an_input(self):
        options = set(inspect.signature(self.WIDGET.LEARNER).parameters)
        assert options - set(self.widget.fields) <= {"preprocessors", "choose"}

    def test_the_first_view_has_two_fields_and_counts_hidden_changes(self):
        def visible():
            return [field.isVisibleTo(self.widget) for field in self.widget.fields.values()]

        assert sum(visible()) == 2
        self.widget.more_button.click()
        assert all(visible())
        self.type_into("random_state", "7")
        assert "1 changed" in self.widget.more_button.text()

    def test_general_options_reach_the_learner_survive_saving_and_can_be_restored(self):
        self.send(BAGS)
        self.choose("target_class", "no")
        self.type_into("n_jobs", "0")
        self.widget.fields["random_state"].stepDown()
        assert self.output().target_class == "no"
        self.widget = self.create_widget(self.WIDGET, stored_settings=self.saved_settings())
        assert self.options("target_class", "n_jobs", "random_state") == ("no", -1, None)
        assert self.widget.fields["target_class"].text() == "no"
        self.widget.defaults_button.click()
        assert self.output("Learner").params == self.WIDGET.LEARNER(n_jobs=-1).params

    def tick(self, feature, column=0):
        view = self.widget.fields["features"].view
        rows = [view.model().index(row, 0).data() for row in range(view.model().rowCount())]
        view.setCurrentIndex(view.model().index(rows.index(feature), column))
        QTest.keyClick(view, Qt.Key_Space)
        QTest.qWait(0)

    def test_steering_reaches_the_rules_and_the_report_and_survives_saving(self):
        self.send(BAGS[:40])
        self.widget.controls.auto_apply.click()
        self.tick("y")
        self.tick("x", 1)
        self.tick("x", 2)
        self.type_into("within", "y > -100")
        self.choose("negations", "Not allowed")
        self.widget = self.create_widget(self.WIDGET, stored_settings=self.saved_settings())
        model = self.send(BAGS[:40])
        assert {str(c)[:3] for rule in model.rules for c in rule.conditions} == {"y >", "x <"}
        expected = ("x",), {"x": "low"}, "y > -100", False
        assert self.options("features", "directions", "within", "negations") == expected
        assert "Directions: x low" in rendered(self.report())
        assert "4 changed" in self.widget.more_button.text()

    def test_steering_that_cannot_hold_says_why_until_it_is_mended(self):
        self.send(marked_bags())
        self.widget.fields["features"].none_button.click()
        assert (self.output(), self.output("Learner")) == (None, None)
        assert "No feature is ticked" in self.widget.state_label.text()
        self.tick("x")
        assert self.saved_settings()["options"] == {}
        for text, advice in (
            ("x >", "within: "),
            ("x > 99", "No instance"),
            ("z > 1", "feature z"),
        ):
            self.type_into("within", text)
            assert self.output() is None
            assert advice in str(*self.widget.Error.active)
        self.type_into("within", " ")
        self.tick("x", 1)
        assert self.send(marked_bags("renamed")) is None
        self.tick("x (missing)", 1)
        assert self.output() is not None and not list(self.widget.Error.active)

    def test_settings_of_a_newer_release_are_refused(self):
        settings = {"__version__": 99, "options": {"telepathy": True}}
        self.widget = self.create_widget(self.WIDGET, stored_settings=settings)
        assert self.widget.Error.newer_settings.is_shown()
        assert self.send(BAGS) is not None

    def test_unusable_data_says_what_to_do_and_leaves_no_model(self):
        rows = load_dataset("planted2d")
        unlabelled_rows = rows.transform(Domain(rows.domain.attributes, None, rows.domain.metas))
        for data, advice in (
            (rows, "through MIL Data"),
            (unlabelled_rows, "through MIL Data"),
            (make_bags(unlabelled_rows), "no label"),
            (BAGS[BAGS.Y == 1], "two classes"),
            (BAGS[:0], "no rows"),
        ):
            assert self.send(marked_bags()) is not None
            assert not list(self.widget.Error.active)
            assert self.send(data) is None
            assert advice in str(self.widget.Error.data_error)
            assert advice in self.widget.state_label.text()
        self.send(None)
        assert not list(self.widget.Error.active)

    def test_an_unforeseen_failure_is_a_message_and_the_next_fit_clears_it(self):
        with patch.object(self.WIDGET.LEARNER, "learn", side_effect=MemoryError):
            assert self.send(BAGS) is None
        assert "MemoryError" in str(self.widget.Error.fitting_failed)
        assert self.send(BAGS) is not None
        assert not list(self.widget.Error.active)

    def test_the_learners_notes_are_warnings(self):
        domain = BAGS.domain
        attributes = (*domain.attributes, ContinuousVariable("merged"))
        assert self.send(BAGS.transform(Domain(attributes, domain.class_var, domain.metas)))
        assert '"merged"' in str(self.widget.Warning.notes)
        self.send(BAGS)
        assert not self.widget.Warning.notes.is_shown()

    def test_a_fit_shows_its_progress_and_status(self):
        progress, statuses = [], []
        self.widget.progressBarValueChanged.connect(progress.append)
        self.widget.statusMessageChanged.connect(statuses.append)
        self.send(BAGS)
        assert any(0 < value < 100 for value in progress)
        assert "compiled" in statuses[0]
        assert statuses[-1] == ""

    def test_a_preprocessor_changes_the_instances(self):
        self.send(BAGS)
        model = self.send(Normalize(), "Preprocessor")
        assert model.derived_features == ("x", "y")
        assert np.mean(model(BAGS) == BAGS.Y) > 0.9

    def test_changes_wait_for_apply_when_it_is_not_automatic(self):
        self.send(BAGS)
        self.widget.controls.auto_apply.click()
        self.widget.name_line_edit.setText("Mine")
        self.widget.name_line_edit.editingFinished.emit()
        self.type_into("random_state", "7")
        assert self.widget.Warning.outdated_learner.is_shown()
        assert self.output().learner.random_state == 0
        self.widget.apply_button.button.click()
        assert (self.output().name, self.output().learner.random_state) == ("Mine", 7)
        assert not self.widget.Warning.outdated_learner.is_shown()

    def test_a_saved_model_holds_no_bag_id_or_meta(self):
        rows = load_dataset("planted2d")
        ids, codes = np.unique(rows.metas[:, 0], return_inverse=True)
        secret = DiscreteVariable("patient", ["SECRET-17", *ids[1:]])
        ward = DiscreteVariable("ward", ["SECRET-17", "open"])
        domain = Domain([*rows.domain.attributes, secret], rows.domain.class_var, [ward])
        x, metas = np.column_stack([rows.X, codes]), np.minimum(codes, 1)[:, None]
        bags = make_bags(Table.from_numpy(domain, x, rows.Y, metas), by="patient")
        assert "ward" in bags.domain and b"SECRET-17" in pickle.dumps(bags)
        save = self.create_widget(OWSaveModel)
        self.send_signal("Model", self.send(bags), widget=save)
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "model.pkcls"
        save.filename = str(path)
        save.bt_save.click()
        assert b"SECRET-17" not in path.read_bytes()
        np.testing.assert_equal(pickle.loads(path.read_bytes())(bags), self.output()(bags))

    def test_the_report_has_options_and_rules_as_typed(self):
        assert "Random seed: 0" in rendered(self.report())
        self.send(marked_bags("<b>x</b>", ("a<b", "<5 {x}")))
        self.choose("target_class", "<5 {x}")
        self.output()
        text = rendered(self.report())
        assert "Positive class: <5 {x}" in text and '"<b>x</b>"' in text and "20 bags" in text

    def report(self):
        self.widget.create_report_html()
        return self.widget.report_html


class TestOWMOG3PMI(LearnerWidgetTests, WidgetTest):
    WIDGET = OWMOG3PMI

    def test_each_favour_sets_the_choice_and_follows_the_cost(self):
        for text, expected in {
            "Finding the positive bags": ("accuracy", 4),
            "Both classes equally": ("balanced", None),
            "Avoiding false alarms": ("accuracy", 0.25),
            "Accuracy over all bags": ("accuracy", None),
        }.items():
            self.choose("favour", text)
            assert self.options("choose", "false_negative_cost") == expected
            assert self.widget.fields["favour"].text() == text
        self.type_into("false_negative_cost", "10")
        assert self.widget.fields["favour"].text() == "Finding the positive bags"

    def test_typed_numbers_reach_the_learner(self):
        for name, text, expected in (
            ("min_sensitivity", "95", 0.95),
            ("min_specificity", "7", 0.07),
            ("population_size", "77", 77),
            ("archive_size", "33", 33),
            ("generations", "11", 11),
            ("patience", "0", 0),
            ("crossover_rate", "55", 0.55),
            ("mutation_rate", "0", 0),
        ):
            self.type_into(name, text)
            assert self.options(name) == (expected,)

    def test_the_last_quantifier_cannot_be_unticked(self):
        for box in reversed(self.widget.fields["quantifiers"].boxes.values()):
            box.click()
        assert self.options("quantifiers") == (("any",),)

    def test_the_published_search_shows_its_defaults_and_drops_what_it_lacks(self):
        self.type_into("patience", "3")
        self.type_into("generations", "11")
        self.choose("search", "As published")
        assert self.widget.options == {"search": "published", "generations": 11}
        population = self.widget.fields["population_size"]
        assert population.value() == DEFAULTS["published"].population_size
        assert not self.widget.fields["patience"].isEnabled()
        assert self.send(BAGS).learner.search == "published"

    def test_a_saved_widget_keeps_its_values_when_a_default_changes(self):
        settings = self.saved_settings()
        with patch.dict(DEFAULTS, refined=replace(DEFAULTS["refined"], max_conditions=17)):
            saved, new = self.create_widget(OWMOG3PMI, settings), self.create_widget(OWMOG3PMI)
        assert saved.fields["max_conditions"].value() == saved.learner.max_conditions == 6
        assert new.fields["max_conditions"].value() == 17

    def test_a_longest_rule_of_one_condition_is_obeyed(self):
        assert self.send(BAGS).n_conditions > 1
        self.type_into("max_conditions", "1")
        assert max(entry.rule.n_conditions for entry in self.output().front) == 1

    def test_an_unreachable_demand_is_reported(self):
        for name, text in ("max_conditions", "1"), ("min_sensitivity", "100"):
            self.type_into(name, text)
        self.type_into("min_specificity", "100")
        assert not self.send(BAGS).demand_met
        assert "Ask for less" in str(self.widget.Warning.notes)

    def start_endless_fit(self):
        """The fit's future, once the search has begun."""
        assert self.send(BAGS) is not None
        self.widget.controls.auto_apply.click()
        self.type_into("patience", "0")
        self.type_into("generations", "1000000000")
        searching, search = threading.Event(), learner._evolve
        with patch.object(learner, "_evolve", lambda *job: searching.set() or search(*job)):
            self.widget.controls.auto_apply.click()
            assert searching.wait(PATIENCE / 1000)
        assert self.widget.model is None
        return self.widget.task.future

    def test_unplugging_the_data_stops_an_endless_fit_with_no_stale_model(self):
        future = self.start_endless_fit()
        assert self.send(None) is None
        assert isinstance(future.exception(timeout=30), InterruptedError)
        self.process_events()
        assert self.output() is None
        assert not list(self.widget.Error.active)

    def test_changing_an_option_replaces_an_endless_fit(self):
        self.start_endless_fit()
        self.widget.defaults_button.click()
        assert str(self.output()) == str(MOG3PMILearner()(BAGS))

    def test_deleting_the_widget_ends_its_fit(self):
        future = self.start_endless_fit()
        self.widget.onDeleteWidget()
        assert future.done()


class TestOWRuleEnsemble(LearnerWidgetTests, WidgetTest):
    WIDGET = OWRuleEnsemble

    def test_a_scorecard_has_no_more_rules_than_asked_and_the_full_ensemble_has_more(self):
        self.choose("is_scorecard", "Scorecard: a few rules to add up")
        assert self.options("max_rules") == (5,)
        self.type_into("max_rules", "2")
        assert 1 <= len(self.send(BAGS).rules) <= 2
        self.choose("is_scorecard", "Full ensemble: more accurate")
        assert self.widget.fields["max_rules"].text() == "no limit"
        assert len(self.output().rules) > 5

    def test_favour_and_quantifiers_reach_the_learner_and_survive_saving(self):
        self.choose("choose", "Both classes equally")
        for name in ("count", "share", "at most", "sum"):
            self.widget.fields["quantifiers"].boxes[name].click()
        self.widget = self.create_widget(self.WIDGET, stored_settings=self.saved_settings())
        assert self.options("choose", "quantifiers") == ("balanced", ("any", "at most"))
        assert "2 changed" in self.widget.more_button.text()

    def test_the_report_cuts_a_full_ensemble_short(self):
        n_rules = len(self.send(BAGS).rules)
        text = rendered(self.report())
        left_out = int(re.search(r"and ([\d,]+) more rule", text)[1].replace(",", ""))
        assert len(re.findall(r"\d\.\d{4} (?!to start)", text)) + left_out == n_rules
