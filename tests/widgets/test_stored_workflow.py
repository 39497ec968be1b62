"""A workflow that release 0.1.0 saved. Every later release must open it: never save it anew."""

from pathlib import Path

import numpy as np
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner
from orangecontrib.mil.bags.target import positive_class
from tests.cases import rows_of
from tests.widgets.workflows import running

STORED = Path(__file__).with_name("workflow-0.1.0.ows")


def cells():
    """Twelve patients with two slides each. The grade shows in x; `label` is only a decoy."""
    grades = np.arange(24) // 2 % 3
    rows = rows_of([[[0.0], [1.0 + grade]] for grade in grades], np.arange(24) % 2, ["x"])
    metas = [
        DiscreteVariable("patient", [f"P{number:02}" for number in range(12)]),
        DiscreteVariable("slide", ["A", "B"]),
        DiscreteVariable("grade", ["low", "mid", "high"]),
    ]
    slides = np.repeat(np.arange(24), 2)
    values = np.column_stack([slides // 2, slides % 2, grades[slides]])
    domain = Domain(rows.domain.attributes, rows.domain.class_var, metas)
    return Table.from_numpy(domain, rows.X, rows.Y, values)


def feed(workflow):
    workflow.widgets["MIL Data"].set_data(cells())
    workflow.widgets["MIL Data"].handleNewSignals()
    workflow.settle()


def test_the_workflow_of_the_first_release_opens_with_its_settings_and_links(qapp):
    with running(STORED) as workflow:
        feed(workflow)
        assert len(workflow.scheme.links) == 5
        assert not any(list(widget.Error.active) for widget in workflow.widgets.values())

        bags = workflow.output("MIL Data", "Bags")
        assert (len(bags), bags.domain.class_var.name) == (24, "grade")
        assert positive_class(bags.domain.class_var).value == "high"
        folds = bags.get_column("fold")
        assert len(set(folds)) == 3 and list(folds[::2]) == list(folds[1::2])
        assert workflow.widgets["MIL Data"].policy_combo.currentText() == "Positive if any row is"

        learner = workflow.output("MOG3P-MI", "Model").learner
        expected = MOG3PMILearner(
            population_size=41,
            archive_size=21,
            generations=11,
            crossover_rate=0.55,
            mutation_rate=0.45,
            max_conditions=2,
            patience=7,
            quantifiers=("any", "share"),
            false_negative_cost=3.0,
            min_sensitivity=0.8,
            min_specificity=0.6,
            target_class="mid",
            random_state=17,
            n_jobs=2,
        )
        assert (learner.name, learner.params) == ("My rule", expected.params)
        assert workflow.widgets["MOG3P-MI"].more.isVisibleTo(workflow.widgets["MOG3P-MI"])

        kinds = "any", "count", "share"
        expected = RuleEnsembleLearner(max_rules=3, quantifiers=kinds, random_state=None, n_jobs=-1)
        assert workflow.output("MIL Rule Ensemble", "Model").learner.params == expected.params
        assert not workflow.widgets["MIL Rule Ensemble"].auto_apply

        viewer = workflow.widgets["MIL Rule Viewer"]
        picked = workflow.output("MIL Rule Viewer", "Model").per_class["high"].rule
        assert str(picked) == "ANY instance: x > 2.123"
        assert list(workflow.output("MIL Rule Viewer", "Selected Bags").metas[:, 0]) == [
            bags.metas[4, 0]
        ]
        limits = {"max_conditions": 4, "min_sensitivity": 50, "min_specificity": 25}
        assert viewer.dashboard.filters.values() == limits
        assert viewer.dashboard.class_box.currentText() == "high"
        assert viewer.dashboard.source_box.currentIndex() == 1
        assert not viewer.auto_commit
