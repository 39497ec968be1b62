"""The MIL Rule Ensemble widget: the options of the learner."""

from typing import Any

from AnyQt.QtWidgets import QFormLayout, QWidget

from orangecontrib.mil.learners.ensemble import RuleEnsembleLearner
from orangecontrib.mil.learners.options import allowed
from orangecontrib.mil.widgets.learning.base import RuleLearnerWidget
from orangecontrib.mil.widgets.learning.fields import ChoiceField, NumberField, field_for

MODELS = {False: "Full ensemble: more accurate", True: "Scorecard: a few rules to add up"}
FIRST_SCORECARD = 5


class OWRuleEnsemble(RuleLearnerWidget):
    name = "MIL Rule Ensemble"
    description = "A scorecard of a few rules, or an accurate ensemble, for any kind of label."
    icon = "icons/rule-ensemble.svg"
    priority = 30
    keywords = "mil rule ensemble, multiple instance, scorecard, rules, rulefit, regression, cox"

    LEARNER = RuleEnsembleLearner

    def add_first_view(self, form: QFormLayout) -> None:
        tip = "A scorecard can be read, and added up by hand. The full ensemble is too long."
        self.add_field(form, "is_scorecard", "Model", ChoiceField(MODELS), tip)
        most = NumberField(0, allowed(self.LEARNER, "max_rules").high, lowest=("no limit", None))
        self.add_field(form, "max_rules", "Most rules", most, "A scorecard may use fewer.")

    def add_more(self, parent: QWidget) -> None:
        form = self.add_form(parent, "Weighing and search")
        tip = "If one class is rare, weigh both equally, or the model will seldom name it."
        self.add_field(form, "choose", "Favour", field_for(allowed(self.LEARNER, "choose")), tip)
        self.add_quantifiers(form)
        tip = "This many searches run at once. The model is the same for any number."
        self.add_common_fields(self.add_form(parent, "General"), tip)
        self.add_steering(parent)

    def defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        return super().defaults(options) | {"quantifiers": self.LEARNER().allowed}

    @classmethod
    def first_defaults(cls, options: dict[str, Any]) -> dict[str, Any]:
        own = {"max_rules": None, "choose": "accuracy", "quantifiers": ("any", "count", "share")}
        return super().first_defaults(options) | own

    def field_values(self) -> dict[str, Any]:
        values = super().field_values()
        return values | {"is_scorecard": values["max_rules"] is not None}

    def edit(self, name: str, value: Any) -> None:
        if name == "is_scorecard":
            most = self.options.get("max_rules", FIRST_SCORECARD)
            name, value = "max_rules", most if value else None
        super().edit(name, value)


if __name__ == "__main__":
    from Orange.widgets.utils.widgetpreview import WidgetPreview

    from orangecontrib.mil import load_dataset, make_bags

    WidgetPreview(OWRuleEnsemble).run(make_bags(load_dataset("musk1")))
