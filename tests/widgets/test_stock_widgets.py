"""Bags, and both kinds of model with two and three classes, in Orange's own widgets."""

import tempfile
from functools import cache
from itertools import cycle, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import QItemSelectionModel, Qt
from AnyQt.QtTest import QTest
from Orange.data import ContinuousVariable, Domain, StringVariable, Table
from Orange.evaluation import CA
from Orange.widgets.data.owconcatenate import OWConcatenate
from Orange.widgets.data.owdatasampler import OWDataSampler
from Orange.widgets.data.oweditdomain import OWEditDomain
from Orange.widgets.data.owmergedata import OWMergeData
from Orange.widgets.data.owselectcolumns import OWSelectAttributes
from Orange.widgets.data.owselectrows import OWSelectRows
from Orange.widgets.evaluate.owcalibrationplot import OWCalibrationPlot
from Orange.widgets.evaluate.owconfusionmatrix import OWConfusionMatrix
from Orange.widgets.evaluate.owliftcurve import OWLiftCurve
from Orange.widgets.evaluate.owparameterfitter import OWParameterFitter
from Orange.widgets.evaluate.owpermutationplot import OWPermutationPlot
from Orange.widgets.evaluate.owpredictions import OWPredictions
from Orange.widgets.evaluate.owrocanalysis import OWROCAnalysis
from Orange.widgets.evaluate.owtestandscore import OWTestAndScore
from Orange.widgets.model.owloadmodel import OWLoadModel
from Orange.widgets.model.owsavemodel import OWSaveModel
from Orange.widgets.widget import AttributeList

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner, load_dataset, make_bags
from orangecontrib.mil.widgets.owmog3pmi import OWMOG3PMI
from orangecontrib.mil.widgets.owruleensemble import OWRuleEnsemble
from tests.cases import accuracy, bags_of, rows_of
from tests.widgets.stock_checks import QuietTest
from tests.widgets.viewer.driver import PATIENCE

CLASSES = {2: ("no", "yes"), 3: ("a", "b", "c")}


@cache
def easy_bags(n_classes, seed=0):
    """18 bags with three folds. One instance of each has a high value in its class's feature."""
    random, labels = np.random.default_rng(seed), np.arange(18) % n_classes
    bags = random.random((18, 3, 4))
    bags[np.arange(18), 0, labels] += 5
    ids = [f"{seed}-{number:02}" for number in range(18)]
    rows = rows_of(list(bags), labels, classes=CLASSES[n_classes], ids=ids)
    return make_bags(rows, by="bag", group="bag", folds=3)


@cache
def cases():
    """Each learner, with its bags and its model of them."""
    pairs = product((MOG3PMILearner(generations=2), RuleEnsembleLearner()), map(easy_bags, CLASSES))
    return [(learner, bags, learner(bags)) for learner, bags in pairs]


def unlike_cases():
    """For widgets that fit dozens of times: one rule for three classes, an ensemble for two."""
    return cases()[1:3]


class TestStockWidgets(QuietTest):
    def widget_with(self, widget_class, settings=None, **inputs):
        settings = {"__version__": widget_class.settings_version} | (settings or {})
        widget = self.create_widget(widget_class, stored_settings=settings)
        for name, value in inputs.items():
            signal = getattr(widget.Inputs, name)
            key = [0] if not signal.single else []
            self.send_signal(signal, value, *key, widget=widget)
        return widget

    def output(self, widget, name):
        self.wait_until_finished(widget, timeout=5 * PATIENCE)
        assert [str(error) for error in widget.Error.active] == []
        return self.get_output(getattr(widget.Outputs, name), widget=widget)

    def assert_still_bags(self, change, size=18):
        """After `change`, the bags can be predicted and learned from."""
        for learner, bags, model in cases():
            changed = change(bags)
            assert len(changed) == size
            assert accuracy(model, changed) == accuracy(learner(changed), changed) == 1

    def test_test_and_score_counts_bags_in_all_six_modes(self):
        modes = OWTestAndScore
        sizes = {modes.KFold: 18, modes.FeatureFold: 18, modes.LeaveOneOut: 18}
        sizes |= {modes.ShuffleSplit: 12, modes.TestOnTrain: 18, modes.TestOnTest: 9}
        for (learner, bags, _), (mode, size) in zip(cycle(unlike_cases()), sizes.items()):
            test = easy_bags(len(bags.domain.class_var.values), seed=1)[:9]
            settings = {"n_folds": 1, "n_repeats": 0, "sample_size": modes.SampleSizes.index(70)}
            widget = self.widget_with(modes, settings, train_data=bags, test_data=test)
            widget.controls.resampling.buttons[mode].click()
            self.send_signal(widget.Inputs.learner, learner, 0, widget=widget)
            results = self.output(widget, "evaluations_results")
            assert (widget.resampling, len(results.actual)) == (mode, size)
            assert CA(results)[0] > 0.65

    def test_copied_rows_do_not_leak_between_folds(self):
        random = np.random.default_rng(0)
        rows = [np.tile(random.random(5), (10, 1)) for _ in range(60)]
        bags = bags_of(rows, random.permutation(60) % 2)
        for learner in MOG3PMILearner(), RuleEnsembleLearner():
            widget = self.widget_with(OWTestAndScore, train_data=bags, learner=learner)
            results = self.output(widget, "evaluations_results")
            assert len(results.actual) == 60
            assert 0.25 < CA(results)[0] < 0.75

    def test_two_learner_widgets_and_test_and_score_fit_at_once(self):
        bags, learner = make_bags(load_dataset("musk1")), MOG3PMILearner(generations=3)
        widgets = [self.create_widget(c) for c in (OWTestAndScore, OWMOG3PMI, OWRuleEnsemble)]
        self.process_events()
        self.send_signal("Learner", learner, 0, widget=widgets[0])
        for widget in widgets:
            self.send_signal("Data", bags, widget=widget)
        assert widgets[1].task and widgets[2].task
        together = self.output(widgets[0], "evaluations_results")
        for widget in widgets[1:]:
            model = self.output(widget, "model")
            np.testing.assert_equal(model(bags, 1), widget.LEARNER()(bags)(bags, 1))
        self.send_signal("Data", bags, widget=widgets[0])
        alone = self.output(widgets[0], "evaluations_results")
        assert alone is not together
        np.testing.assert_equal(together.probabilities, alone.probabilities)

    def test_predictions_names_a_bag_that_has_no_answer(self):
        model = cases()[0][2].with_rule("f1 >= 3")
        new = bags_of([np.ones((5, 4)), np.full((5, 4), np.nan)], [0, 1])
        widget = self.widget_with(OWPredictions, data=new, predictors=model)
        assert 'no prediction for "b00001"' in str(widget.Error.predictor_failed)

    def test_predictions_confusion_matrix_and_curves(self):
        for _, bags, model in cases():
            n_classes = len(bags.domain.class_var.values)
            new = easy_bags(n_classes, seed=1)
            predictions = self.widget_with(OWPredictions, data=new, predictors=model)
            predicted = self.output(predictions, "annotated")
            np.testing.assert_equal(predicted.get_column(model.name), new.Y)
            results = self.output(predictions, "evaluation_results")

            matrix = self.widget_with(OWConfusionMatrix, evaluation_results=results)
            matrix.select_correct()
            np.testing.assert_equal(model(self.output(matrix, "selected_data")), new.Y)

            roc = self.widget_with(OWROCAnalysis, evaluation_results=results)
            curve = roc.curve_data(roc.target_index, 0).merged.points
            assert curve.tpr[curve.fpr == 0].max() == 1
            for widget_class in OWLiftCurve, OWCalibrationPlot:
                widget = self.widget_with(widget_class, evaluation_results=results)
                assert widget.plot.listDataItems()
                calibrated = self.output(widget, "calibrated_model")
                if n_classes == 2:
                    assert accuracy(calibrated, new) > 0.9

    def test_save_and_load_model(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "model.pkcls"
        for _, bags, model in cases():
            save, load = self.widget_with(OWSaveModel, model=model), self.widget_with(OWLoadModel)
            save.filename = str(path)
            save.bt_save.click()
            load.add_path(str(path))
            load.reload()
            np.testing.assert_allclose(self.output(load, "model")(bags, 1), model(bags, 1))

    def plotted(self, widget_class, settings, learner, bags):
        widget = self.widget_with(widget_class, settings, data=bags)
        with patch.object(widget.graph, "set_data", wraps=widget.graph.set_data) as plot:
            self.send_signal(widget.Inputs.learner, learner, widget=widget)
            self.wait_until_finished(widget, timeout=5 * PATIENCE)
        assert not list(widget.Error.active)
        return plot.call_args.args

    def test_permutation_plot_scores_true_labels_above_shuffled_ones(self):
        learner, bags, _ = cases()[1]
        true, shuffled = self.plotted(OWPermutationPlot, {"n_permutations": 1}, learner, bags)[4]
        assert true > max(shuffled, 0.8)

    def test_parameter_fitter_tries_a_value(self):
        settings = {"type": OWParameterFitter.MANUAL, "manual_steps": "2"}
        for learner, bags, _ in unlike_cases():
            ((value, scores),) = self.plotted(OWParameterFitter, settings, learner, bags)[0]
            assert value == 2 and min(scores) > 0.8

    def test_data_sampler(self):
        def sampled(bags):
            widget = self.widget_with(OWDataSampler, {"stratify": True}, data=bags)
            return self.output(widget, "data_sample")

        self.assert_still_bags(sampled, 13)

    def test_select_rows(self):
        def selected(bags):
            widget = self.widget_with(OWSelectRows, data=bags)
            widget.remove_all_button.click()
            operators = widget.operator_names[StringVariable]
            widget.add_row(bags.domain["bag"], operators.index("is before"), ["0-12"])
            widget.conditions_changed()
            return self.output(widget, "matching_data")

        self.assert_still_bags(selected, 12)

    def test_select_columns(self):
        def selected(bags):
            kept = AttributeList(var for var in bags.domain.attributes if "f3" not in var.name)
            settings = {"use_input_features": True}
            widget = self.widget_with(OWSelectAttributes, settings, data=bags, features=kept)
            return self.output(widget, "data")

        self.assert_still_bags(selected)
        learner, bags, _ = cases()[0]
        assert [var.name for var in learner(selected(bags)).features] == ["f0", "f1", "f2"]

    def test_edit_domain(self):
        def renamed(bags):
            widget = self.widget_with(OWEditDomain, data=bags)
            names = [var.name for var in (*bags.domain.variables, *bags.domain.metas)]
            for old in "bag", "label", names[0]:
                view = widget.variables_view
                view.selectionModel().select(
                    view.model().index(names.index(old), 0), QItemSelectionModel.ClearAndSelect
                )
                field = widget._editor.layout().currentWidget().name_edit
                field.selectAll()
                QTest.keyClicks(field, f"my {old}")
                QTest.keyClick(field, Qt.Key_Enter)
            widget.commit()
            changed = self.output(widget, "data")
            assert "my bag" in changed.domain and "my label" in changed.domain
            return changed

        self.assert_still_bags(renamed)

    def test_concatenate(self):
        def joined(bags):
            more = easy_bags(len(bags.domain.class_var.values), seed=1)
            widget = self.widget_with(OWConcatenate, additional_data=bags)
            self.send_signal(widget.Inputs.additional_data, more, 1, widget=widget)
            return self.output(widget, "data")

        self.assert_still_bags(joined, 36)

    def test_merge_data(self):
        def merged(bags):
            ids = np.array(
                [[str(cell), number] for number, cell in enumerate(bags.metas[:, 0])], object
            )
            domain = Domain([], None, [StringVariable("bag"), ContinuousVariable("age")])
            sheet = Table.from_numpy(domain, np.empty((18, 0)), metas=ids[::-1])
            widget = self.widget_with(OWMergeData, data=bags, extra_data=sheet)
            widget.attr_boxes.set_state([(bags.domain["bag"], domain["bag"])])
            widget.commit.now()
            changed = self.output(widget, "data")
            assert list(changed.get_column("age")) == list(range(18))
            return changed

        self.assert_still_bags(merged)
