"""The MIL Method widget: a list of the field's methods, and the options of the chosen one."""

from typing import Any

from AnyQt.QtCore import QSignalBlocker, Qt
from AnyQt.QtWidgets import QFormLayout, QHBoxLayout, QListWidget, QVBoxLayout, QWidget
from Orange.widgets.settings import Setting

from orangecontrib.mil import methods
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.learners.options import allowed
from orangecontrib.mil.methods.base import MethodLearner
from orangecontrib.mil.widgets.common.theme import plain_label
from orangecontrib.mil.widgets.learning.base import ALL_CORES, BagLearnerWidget
from orangecontrib.mil.widgets.learning.fields import ChoiceField, field_for

# Workflows store these keys.
METHODS: dict[str, type[MethodLearner]] = {
    "blend": methods.BlendLearner,
    "dissimilarity": methods.DissimilarityLearner,
    "bag kernel": methods.BagKernelLearner,
    "miles": methods.MILESLearner,
    "citation knn": methods.CitationKNNLearner,
    "bayesian knn": methods.BayesianKNNLearner,
    "instance forest": methods.InstanceForestLearner,
    "attention": methods.AttentionLearner,
    "misvm": methods.MISVMLearner,
    "diverse density": methods.DiverseDensityLearner,
    "emdd": methods.EMDDLearner,
    "apr": methods.APRLearner,
    "multinst": methods.MultInstLearner,
    "tree": methods.MITreeLearner,
    "ripper": methods.MIRipperLearner,
}
# By option: its label and its tooltip. The methods declare what each allows.
OPTIONS = {
    "variant": ("Variant", "Both are described on this widget's help page."),
    "kernel": ("Kernel", "What makes two bags alike."),
    "references": ("References", "A bag's nearest bags, which vote on it."),
    "citers": ("Citers", "A training bag votes too, if it has the bag among so many nearest."),
    "neighbours": ("Neighbours", "The nearest bags, whose labels are read."),
    "distance": (
        "Distance",
        "Minimal: the nearest pair of instances decides. Maximal: the loneliest instance does.",
    ),
    "trees": ("Trees", "More are steadier, and slower."),
    "steps": ("Training steps", "Thousands of bags may gain from more."),
    "pooling": ("Pooling", "The second is Ray and Page's regression."),
    "cost": ("Cost (C)", "Lower is smoother, and forgives more errors."),
    "starts": ("Starting points", "Raise it for large bags, in which few instances matter."),
    "keep_instances": (
        "A saved model holds",
        "Prototypes are means of instances from several bags, and do about as well.",
    ),
    "max_depth": ("Most levels", "Fewer give shorter rules."),
}
KEEPS_INSTANCES = (
    "A saved model holds values of the training instances: share it as you would the data."
)
LABELS = {True: "The label may be classes or a number.", False: "The label must be classes."}
PANEL_WIDTH = 370


class OWMILMethod(BagLearnerWidget):
    name = "MIL Method"
    description = "The field's other methods, and a blend of them: the most accurate model."
    icon = "icons/mil-method.svg"
    priority = 35
    keywords = (
        "mil method, multiple instance, blend, apr, diverse density, em-dd, citation knn, mi-svm, "
        "miles, kernel, attention, forest, ripper"
    )

    LEARNER = MethodLearner

    method = Setting("blend", schema_only=True)

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int | None) -> None:
        is_known = settings.get("method", "blend") in METHODS
        super().migrate_settings(settings, version if is_known else cls.settings_version + 1)

    def defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        return METHODS[self.method]().params | ALL_CORES

    def create_learner(self) -> MethodLearner:
        return METHODS[self.method](preprocessors=self.preprocessors, **ALL_CORES | self.options)

    @property
    def reference(self) -> str:
        """The paper, which an option may change."""
        options = {name: value for name, value in self.options.items() if name == "pooling"}
        return METHODS[self.method](**options).reference

    def add_first_view(self, form: QFormLayout) -> None:
        form.parentWidget().setTitle("Method")
        self.method_list = listing = QListWidget(verticalScrollBarPolicy=Qt.ScrollBarAlwaysOff)
        for row, kind in enumerate(METHODS.values()):
            listing.addItem(kind.title)
            listing.item(row).setToolTip(kind.advice)
        listing.setFixedWidth(listing.sizeHintForColumn(0) + 30)
        listing.setFixedHeight(listing.sizeHintForRow(0) * len(METHODS) + 2 * listing.frameWidth())
        listing.currentRowChanged.connect(lambda row: self.set_method(list(METHODS)[row]))

        self.advice, self.small_print = plain_label(), plain_label(scale=0.85)
        own = QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow)
        for name, (label, tip) in OPTIONS.items():
            self.add_field(own, name, label, self._field(name), tip)

        panel = QWidget()
        panel.setFixedWidth(PANEL_WIDTH)
        column, both = QVBoxLayout(panel, spacing=10), QHBoxLayout()
        column.setContentsMargins(6, 0, 0, 0)
        column.addWidget(self.advice)
        column.addLayout(own)
        column.addStretch()
        column.addWidget(self.small_print)
        both.addWidget(listing)
        both.addWidget(panel, 1)
        form.addRow(both)

    def _field(self, option: str) -> Any:
        if option == "keep_instances":
            return ChoiceField({False: "Prototypes", True: "The training instances"})
        return field_for(allowed(self._owner(option), option))

    def add_more(self, parent: QWidget) -> None:
        tip = "So many classes, folds or members of the blend run at once. The model is the same."
        self.add_common_fields(self.add_form(parent, "General"), tip)

    def changes_of_defaults(self, model: Any) -> dict[int, str]:
        return {3: "the blend keeps prototypes, and no training rows." * (self.method == "blend")}

    def set_method(self, method: str) -> None:
        self.method = method
        self.set_options({k: v for k, v in self.options.items() if k not in OPTIONS})

    def field_values(self) -> dict[str, Any]:
        """Those of the other methods' fields are never seen."""
        hidden = {name: getattr(self._owner(name), name) for name in OPTIONS}
        return hidden | super().field_values()

    def _owner(self, option: str) -> type[MethodLearner]:
        """The chosen method if it has the option, and else the first that has."""
        return next(m for m in (METHODS[self.method], *METHODS.values()) if hasattr(m, option))

    def show_options(self) -> None:
        kind, own = METHODS[self.method], self.defaults(self.options)
        with QSignalBlocker(self.method_list):
            self.method_list.setCurrentRow(list(METHODS).index(self.method))
        self.name_line_edit.setPlaceholderText(self.effective_learner_name())
        self.advice.setText(f"{kind.advice}\n\n{LABELS[Numbers in kind.takes]}")
        small_print = [
            KEEPS_INSTANCES * (kind.keeps_instances or self.options.get("keep_instances", False)),
            self.reference,
        ]
        self.small_print.setText("\n\n".join(filter(None, small_print)))
        self.fields["variant"].offer(allowed(self._owner("variant"), "variant").names)
        for name in OPTIONS:
            self.fields[name].setEnabled(name in own)
            self.fields[name].setVisible(name in own)
            self._labels[name].setVisible(name in own)
        super().show_options()

    def effective_learner_name(self) -> str:
        """In Test and Score it goes by the method's name, unless the widget was given a title."""
        is_untitled = self.captionTitle.startswith(self.name) or not self.captionTitle
        return self.learner_name or (
            METHODS[self.method].title if is_untitled else self.captionTitle
        )

    def learner_name_changed(self) -> None:
        self.name_line_edit.setPlaceholderText(self.effective_learner_name())
        super().learner_name_changed()

    def on_done(self, result: tuple[BagModel, list[str]]) -> None:
        super().on_done(result)
        if not result[1]:
            self.state_label.setText("Done. MIL Rule Viewer shows the model.")

    def send_report(self) -> None:
        kind = METHODS[self.method]
        self.report_items([("Method", kind.title), ("Reference", self.reference or None)])
        super().send_report()


if __name__ == "__main__":
    from Orange.widgets.utils.widgetpreview import WidgetPreview

    from orangecontrib.mil import load_dataset, make_bags

    WidgetPreview(OWMILMethod).run(make_bags(load_dataset("musk1")))
