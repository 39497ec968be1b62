"""The MOG3P-MI widget: the options of the learner."""

from dataclasses import asdict
from typing import Any

from AnyQt.QtWidgets import QFormLayout, QWidget
from Orange.widgets import gui

from orangecontrib.mil.learners.front import MOG3PMILearner
from orangecontrib.mil.learners.options import allowed
from orangecontrib.mil.search.problem import DEFAULTS
from orangecontrib.mil.widgets.learning.base import RuleLearnerWidget
from orangecontrib.mil.widgets.learning.fields import ChoiceField, NumberField

COST = "false_negative_cost"
FAVOURS: dict[str, tuple[str, dict[str, Any]]] = {
    "accuracy": ("Accuracy over all bags", {}),
    "balanced": ("Both classes equally", {"choose": "balanced"}),
    "sensitivity": ("Finding the positive bags", {COST: 4.0}),
    "specificity": ("Avoiding false alarms", {COST: 0.25}),
}
SEARCHES = {"refined": "Refined", "published": "As published"}
REFINED_ONLY = ("quantifiers", "patience")
FIRST_DEFAULTS: dict[str, tuple[Any, Any]] = {  # of the refined search, and of the published one
    "search": ("refined", "refined"),
    "population_size": (150, 1000),
    "archive_size": (60, 100),
    "generations": (60, 100),
    "crossover_rate": (0.2, 0.9),
    "mutation_rate": (0.9, 0.3),
    "max_conditions": (6, 10),
    "patience": (15, 0),
    "quantifiers": (("any", "count", "share"), ("any",)),
}


class OWMOG3PMI(RuleLearnerWidget):
    name = "MOG3P-MI"
    description = "Evolve short rules that tell bags apart by the instances in them."
    icon = "icons/mog3p-mi.svg"
    priority = 20
    keywords = "mog3p-mi, multiple instance, mil, rules, genetic programming, pareto front"

    LEARNER = MOG3PMILearner

    def add_first_view(self, form: QFormLayout) -> None:
        favour = ChoiceField({name: text for name, (text, _) in FAVOURS.items()})
        tip = "Decides which rule of the front the model predicts with."
        self.add_field(form, "favour", "Favour", favour, tip)
        longest = NumberField(*allowed(self.LEARNER, "max_conditions"), suffix=" conditions")
        longest.setSpecialValueText("1 condition")
        tip = "Shorter rules are easier to read, and often do as well on new bags."
        self.add_field(form, "max_conditions", "Longest rule", longest, tip)

    def changes_of_defaults(self, model: Any) -> dict[int, str]:
        wanted = model.learner.preference()
        entries = (member.chosen for member in model.members.values())
        is_rare = any(wanted.balances_ties(e.tp + e.fn, e.tn + e.fp) for e in entries)
        change = "of equally accurate rules, the most balanced is chosen."
        return super().changes_of_defaults(model) | {3: change * is_rare}

    def add_more(self, parent: QWidget) -> None:
        column = gui.vBox(parent)
        self._add_choice(self.add_form(column, "Choice from the front"))
        tip = "With three classes or more, this many are searched at once."
        self.add_common_fields(self.add_form(column, "General"), tip)
        self.add_steering(parent)
        self._add_search(self.add_form(parent, "Search"))

    def _add_choice(self, form: QFormLayout) -> None:
        for name, label, tip in (
            ("min_sensitivity", "Least sensitivity", "The share of positive bags to find."),
            ("min_specificity", "Least specificity", "The share of the other bags to clear."),
        ):
            least = NumberField(*allowed(self.LEARNER, name), suffix="%", lowest=("any", None))
            least.setSingleStep(5)
            self.add_field(form, name, label, least, tip)
        cost = NumberField(0.01, 1000.0, suffix=" false alarms")
        self.add_field(form, COST, "A miss costs", cost, "How bad it is to miss a positive bag.")

    def _add_search(self, form: QFormLayout) -> None:
        tip = "The refined search finds shorter rules that do better on new bags."
        self.add_field(form, "search", "Method", ChoiceField(SEARCHES), tip)
        self.add_quantifiers(form)
        for name, label, tip in (
            ("population_size", "Population", "The rules bred in each generation."),
            ("archive_size", "Archive", "The best rules, kept as parents."),
            ("generations", "Generations", "The search runs for no more than these."),
        ):
            self.add_field(form, name, label, NumberField(*allowed(self.LEARNER, name)), tip)
        patience = NumberField(*allowed(self.LEARNER, "patience"), lowest=("never stop early", 0))
        tip = "Stop after this many generations without progress."
        self.add_field(form, "patience", "Patience", patience, tip)
        for name, label, tip in (
            ("crossover_rate", "Crossover", "The chance that two parents exchange parts."),
            ("mutation_rate", "Mutation", "The chance that a new rule is changed at random."),
        ):
            self.add_field(
                form, name, label, NumberField(*allowed(self.LEARNER, name), suffix="%"), tip
            )

    def defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        defaults = super().defaults(options)
        return defaults | asdict(DEFAULTS[(defaults | options)["search"]]) | {COST: 1.0}

    @classmethod
    def first_defaults(cls, options: dict[str, Any]) -> dict[str, Any]:
        is_published = options.get("search") == "published"
        search = {name: pair[is_published] for name, pair in FIRST_DEFAULTS.items()}
        choice = {"choose": "accuracy", COST: 1.0, "min_sensitivity": None, "min_specificity": None}
        return super().first_defaults(options) | search | choice

    def field_values(self) -> dict[str, Any]:
        values = super().field_values()
        by_cost = "sensitivity" if values[COST] > 1 else "specificity"
        return values | {"favour": values["choose"] if values[COST] == 1 else by_cost}

    def edit(self, name: str, value: Any) -> None:
        if name == "favour":
            if value != self.field_values()["favour"]:
                self.set_options(self._without("choose", COST) | FAVOURS[value][1])
        elif (name, value) == ("search", "published"):
            self.set_options(self._without(*REFINED_ONLY) | {name: value})
        else:
            super().edit(name, value)

    def _without(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name not in names}

    def show_options(self) -> None:
        super().show_options()
        values = self.field_values()
        self.fields[COST].setEnabled(values["choose"] != "balanced")
        for name in REFINED_ONLY:
            self.fields[name].setEnabled(values["search"] == "refined")


if __name__ == "__main__":
    from Orange.widgets.utils.widgetpreview import WidgetPreview

    from orangecontrib.mil import load_dataset, make_bags

    WidgetPreview(OWMOG3PMI).run(make_bags(load_dataset("musk1")))
