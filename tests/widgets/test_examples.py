import base64
import pickle
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from AnyQt.QtWidgets import QPushButton
from Orange.canvas.config import Config
from Orange.evaluation import CA, R2
from Orange.widgets.evaluate.owpredictions import OWPredictions
from Orange.widgets.evaluate.owtestandscore import OWTestAndScore
from orangecanvas.application.examples import list_workflows
from orangecanvas.scheme.readwrite import literal_dumps

from orangecontrib.mil import load_dataset, tutorials
from tests.widgets.viewer.driver import Source
from tests.widgets.workflows import running

FOLDER = Path(tutorials.__file__).parent
EXAMPLES = sorted(path.name for path in FOLDER.glob("*.ows"))


def test_the_canvas_lists_the_examples():
    (ours,) = [point for point in Config.examples_entry_points() if "mil" in point.value]
    assert list_workflows(ours.load()) == EXAMPLES
    assert len(EXAMPLES) >= 9


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_annotated_and_names_its_files_by_relative_paths(name):
    scheme = ElementTree.parse(FOLDER / name)
    assert scheme.findall("annotations/text")
    pickled = scheme.findall("node_properties/properties[@format='pickle']")
    paths = [
        p for node in pickled for p in pickle.loads(base64.b64decode(node.text))["recent_paths"]
    ]
    assert all(path.prefix == "basedir" and (FOLDER / path.relpath).is_file() for path in paths)
    assert not any(Path(path.abspath).is_absolute() for path in paths)


def keep_sources(scheme):
    for node in scheme.nodes:
        if node.description.inputs:
            scheme.remove_node(node)


def use_three_folds(scheme):
    for node in scheme.nodes:
        if "n_folds" in node.properties:
            node.properties["n_folds"] = OWTestAndScore.NFolds.index(3)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_copy_of_an_example_in_another_folder_asks_for_its_files(
    name, qtbot, tmp_path, monkeypatch
):
    """Orange's list of recent files fails on an empty path: see `unambiguous_paths`."""
    monkeypatch.chdir(tmp_path)
    with running(Path(shutil.copy(FOLDER / name, tmp_path)), edit=keep_sources) as workflow:
        complaints = workflow.complaints()
    assert re.search("not found|is not there", " ".join(complaints))


def accuracies(workflow):
    results = workflow.output("Test and Score", "Evaluation Results")
    assert len(results.actual) == 92
    return dict(zip(results.learner_names, CA(results), strict=True))


@pytest.fixture
def open_example(qapp):
    def opened(name):
        workflow = stack.enter_context(running(FOLDER / name, edit=use_three_folds))
        assert workflow.complaints() == []
        return workflow

    with ExitStack() as stack:
        yield opened


def test_musk_shows_witnesses_and_compares_the_rule_with_a_forest(open_example):
    workflow = open_example("10-musk.ows")
    model = workflow.output("MIL Rule Viewer", "Model")
    bags = workflow.output("MIL Data", "Bags")
    assert model.target_class == "musk"
    assert model.chosen.accuracy > 0.8
    shown = workflow.output("Witnesses", "Data")
    assert list(shown.ids) == list(model.witnesses(bags).ids)
    scores = accuracies(workflow)
    assert list(scores) == ["MOG3P-MI", "Random Forest"]
    assert min(scores.values()) > 0.65
    assert workflow.widgets["Confusion Matrix"].learners == list(scores)


def test_the_lesson_marks_witnesses_in_the_planted_box(open_example):
    plot = open_example("20-witnesses.ows").widgets["Scatter Plot"]
    assert (plot.attr_x.name, plot.attr_y.name, plot.attr_color.name) == ("x", "y", "label")
    np.testing.assert_array_equal(plot.data.X, load_dataset("planted2d").X)
    marked = plot.data.X[plot.get_subset_mask()]
    assert len(marked) >= 38
    assert ((marked > (5.5, 1.5)) & (marked < (8.5, 4.5))).all()


def test_the_operating_point_meets_its_demand_and_is_checked_on_other_bags(open_example):
    workflow = open_example("30-operating-point.ows")
    counts = workflow.widgets["MIL Rule Viewer"].choice.picked.counts
    training, test = counts[Source.TRAINING], counts[Source.TEST]
    assert training.sensitivity >= 0.95
    assert test.tp + test.fp + test.tn + test.fn == 30
    assert test.accuracy > 0.7
    learned_from = set(workflow.output("Data Sampler", "Data Sample").metas[:, 0])
    shown = workflow.output("Witnesses", "Data")
    assert len(shown) >= test.tp
    assert not {str(row["patient"]) for row in shown} & learned_from


def test_the_saved_model_predicts_new_patients_as_a_fresh_one_does(open_example):
    workflow = open_example("40-saved-model.ows")
    new = workflow.output("New Bags", "Bags")
    assert (len(new), new.domain.class_var) == (12, None)
    predicted = workflow.output("Predictions", "Predictions").get_column("MOG3P-MI")
    assert set(predicted) == {0, 1}
    assert np.mean(predicted == workflow.widgets["Save Model"].data(new)) > 0.8
    with_witnesses = {str(row["patient"]) for row in workflow.output("Witnesses", "Data")}
    assert with_witnesses == set(new.metas[predicted == 1, 0])


def test_rule_scorecard_ensemble_and_forest_are_compared(open_example):
    workflow = open_example("50-ensembles.ows")
    scores = accuracies(workflow)
    assert list(scores) == ["One Rule", "Scorecard", "Full Ensemble", "Random Forest"]
    assert min(scores.values()) > 0.65
    assert 1 <= len(workflow.output("MIL Rule Viewer", "Rules")) <= 5


def test_the_study_goes_from_its_folder_to_frequencies_cells_and_held_out_figures(
    open_example, qtbot
):
    workflow = open_example("60-study.ows")
    rule = workflow.output("MIL Rule Viewer", "Model").rule
    assert set(rule.features) == {"CD8", "Ki67"}
    assert workflow.widgets["MOG3P-MI"].more_button.text() == "More options"
    files = sorted((FOLDER / "cohort" / "samples").rglob("*.csv"))
    gate = " and ".join(map(str, rule.conditions))
    shares = {path.name: pd.read_csv(path).eval(gate).mean() for path in files}
    table = workflow.output("Frequencies", "Data")
    assert dict(zip(table.get_column("file"), table.get_column("Share"), strict=True)) == shares
    assert (len(shares), "Age" in table.domain) == (28, True)
    assert {"x", "y", "Match"} <= {var.name for var in workflow.widgets["Cells"].data.domain.metas}
    viewer = workflow.widgets["MIL Rule Viewer"]
    assert viewer.dashboard.tabs.tabText(viewer.dashboard.tabs.currentIndex()) == "Frequencies"
    next(b for b in viewer.findChildren(QPushButton) if b.text() == "Cross-validate").click()
    qtbot.waitUntil(lambda: bool(viewer.validation), timeout=300_000)
    workflow.settle()
    assert len(workflow.output("Held-out Figures", "Data")) == 4


@pytest.mark.usefixtures("brief_ensembles", "brief_methods")
def test_a_rule_and_a_scorecard_are_compared_with_the_blend(open_example):
    workflow = open_example("70-blend.ows")
    scores = accuracies(workflow)
    assert list(scores) == ["One Rule", "Scorecard", "Blend"]
    assert scores["Blend"] > 0.8
    assert len(workflow.output("Blend", "Model").leaderboard) == 8
    assert workflow.widgets["ROC Analysis"].classifier_names == list(scores)


@pytest.mark.usefixtures("brief_ensembles")
def test_a_potency_is_added_up_from_the_atoms_and_scored_in_stock_widgets(open_example, qtbot):
    workflow = open_example("80-potency.ows")
    model, bags = workflow.output("Scorecard", "Model"), workflow.output("MIL Data", "Bags")
    assert "for each instance: donor" in str(model)
    assert not workflow.widgets["Scorecard"].fields["choose"].isEnabled()
    results = workflow.output("Test and Score", "Evaluation Results")
    scorecard, ensemble, forest = R2(results)
    assert min(scorecard, ensemble) > max(forest, 0.7)
    assert len(workflow.output("Atoms that Count", "Data")) == len(model.witnesses(bags)) > 0
    qtbot.addWidget(predictions := OWPredictions())
    predictions.set_data(bags)
    predictions.insert_predictor(0, model)
    predictions.handleNewSignals()
    assert not list(predictions.Error.active)
    np.testing.assert_allclose(predictions.predictors[0].results.predicted[0], model(bags))


def test_pairs_and_centres_are_found_and_both_populations_that_rise(open_example):
    workflow = open_example("85-designs.ows")
    shares = workflow.output("Shares", "Data")
    first, second = (
        var.name for var in shares.domain.attributes if ">=" in var.name and "CD14" not in var.name
    )
    assert "Ki67" in first + second and "CD19" in first + second
    assert workflow.output("MIL Rule Viewer", "Model").rule.features in (("Ki67",), ("CD19",))


def test_a_risk_scorecard_gets_held_out_curves_and_risks(open_example, qtbot):
    workflow = open_example("90-survival.ows")
    viewer = workflow.widgets["MIL Rule Viewer"]
    assert "Ki67" in workflow.output("Risk Scorecard", "Model").rules[0].features
    assert viewer.dashboard.survival_plot.shown is None
    viewer.dashboard.trust.folds_button.click()
    qtbot.waitUntil(lambda: bool(viewer.validation), timeout=300_000)
    workflow.settle()
    groups, risks = viewer.dashboard.survival_plot.shown, workflow.output("Risks", "Data")
    assert groups.p_value < 0.01 and viewer.dashboard.trust.folds.result.c_index > 0.6
    assert groups.curves["high risk"].n_at_risk[0] == risks.get_column("Held-out risk").sum()
    marks = [var.attributes["_time_to_event_var"] for var in risks.domain.class_vars]
    assert marks == ["time", "event"]
    viewer.create_report_html()
    assert "Cox regression" in viewer.report_html and "optimistic" in viewer.report_html


def test_a_pumps_vibration_rises_before_it_fails(open_example, qtbot):
    viewer = open_example("92-sensors.ows").widgets["MIL Rule Viewer"]
    assert "(vibration)" in viewer.choice.picked.text and viewer.model.chosen.accuracy > 0.95
    assert viewer.dashboard.tabs.currentWidget() is viewer.dashboard.signals
    if not (button := viewer.dashboard.trust.folds_button).task and not viewer.validation:
        button.click()
    qtbot.waitUntil(lambda: bool(viewer.validation), timeout=120_000)
    assert "(vibration)" in literal_dumps(viewer.settingsHandler.pack_data(viewer))


def test_customers_who_spend_little_or_nothing_leave(open_example):
    workflow = open_example("94-customers.ows")
    assert len(workflow.output("MIL Data", "Bags")) == 240
    assert "fold" not in workflow.output("MIL Data", "Bags").domain
    rule = str(workflow.output("MIL Rule Viewer", "Model").rule)
    assert re.fullmatch(r'SUM\(amount\) < \S+ OVER instances: kind = "groceries"', rule)
