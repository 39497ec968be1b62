"""The outputs that grow with the data. They are made only if another widget asks for them."""

from collections.abc import Collection, Sequence
from typing import Any

from AnyQt.QtCore import QObject
from Orange.data import Table
from Orange.widgets.utils.annotated_data import create_annotated_table
from Orange.widgets.utils.concurrent import ConcurrentMixin, TaskState
from Orange.widgets.widget import Output, OWWidget
from orangewidget.utils.signals import LazyValue

from orangecontrib.mil.report.bag_sets import BagSet, Outcome
from orangecontrib.mil.report.checks import Folds
from orangecontrib.mil.report.outputs import held_out_columns, selected_rows, with_outcomes
from orangecontrib.mil.report.picks import Choice
from orangecontrib.mil.report.whole_counts import WholeCounts
from orangecontrib.mil.widgets.common.background import progress_of


def bag_outputs(
    choice: Choice,
    model: Any,
    bags: BagSet,
    outcome: Outcome | None,
    ids: Collection[str],
    folds: Folds | None,
    whole: WholeCounts | None,
) -> tuple[Any, Any, Any, Any]:
    """The selected bags, the annotated bags, the witnesses and all instances.

    `model` has the user's picks.
    """
    review = choice.review
    verdicts = review.verdicts(bags, choice.picked.rule)
    rows = selected_rows(bags, verdicts, outcome, ids)
    selected = LazyValue[Table](lambda: bags.bags[rows], length=len(rows), domain=bags.bags.domain)
    member, outcomes = model.members[review.target], verdicts if review.words.has_outcomes else None
    is_data = bags is review.bag_sets.get(review.data_source)
    held_out = held_out_columns(folds, review) if folds and is_data else {}
    held_out |= whole.columns if whole else {}
    annotated = LazyValue[Table](
        lambda: with_outcomes(create_annotated_table(bags.bags, rows), outcomes, member, held_out),
        length=len(bags.bags),
    )
    known = {}
    if review.takes_rules:  # its evidence is the number of matches
        is_shown = verdicts.flagged & (not choice.picked.rule.quantifier.on_absence)
        known["length"] = int(verdicts.evidence[is_shown].sum())
    witnesses = LazyValue[Table](lambda: member.witnesses(bags.bags), **known)
    n_blank = 0 if bags.blank is None else bags.blank.sum()
    instances = LazyValue[Table](
        lambda: member.describe_instances(bags.bags), length=int(bags.offsets[-1] - n_blank)
    )
    return selected if rows else None, annotated, witnesses, instances


# --- Making large lazy outputs in the background, which Orange would make on the window's thread


def _make(values: Sequence[Any], state: TaskState) -> None:
    progress = progress_of(state)
    for value in values:
        progress()
        value.get_value()


class OutputWorker(QObject, ConcurrentMixin):
    """Holds back a lazy output that has a link, until it is made. The others stay lazy."""

    def __init__(self, widget: OWWidget) -> None:
        QObject.__init__(self, widget)
        ConcurrentMixin.__init__(self)
        self._widget = widget
        self._lazy: dict[Output, Any] = {}
        self._held: set[Output] = set()
        self._scheme: Any = getattr(widget.signalManager, "workflow", lambda: None)()
        if self._scheme is not None:
            self._scheme.link_added.connect(self._on_link)

    def send(self, values: dict[Output, Any], *, are_large: bool) -> None:
        for output, value in values.items():
            self._lazy.pop(output, None)
            self._held.discard(output)
            if are_large and LazyValue.is_lazy(value):
                self._lazy[output] = value
            output.send(value)
        self._restart()

    def _on_link(self, link: Any) -> None:
        if link.source_node is self._scheme.node_for_widget(self._widget):
            self._restart()

    def _restart(self) -> None:
        self.cancel()
        if self._lazy and self._scheme is not None:
            node = self._scheme.node_for_widget(self._widget)
            linked = {link.source_channel.name for link in self._scheme.find_links(node)}
            self._held |= {output for output in self._lazy if output.name in linked}
        for output in self._held:
            output.invalidate()
        if self._held:
            self.start(_make, [self._lazy[output] for output in self._held])
        self._widget.setStatusMessage("Making the outputs…" if self._held else "")

    def on_done(self, result: None) -> None:
        held, self._held = self._held, set()
        self._widget.setStatusMessage("")
        for output in held:
            output.send(self._lazy.pop(output))

    def on_exception(self, error: Exception) -> None:
        self._lazy |= dict.fromkeys(self._held)
        self.on_done(None)
        raise error

    def close(self) -> None:
        """Does not wait for an output that is being made."""
        self.cancel()
        self._lazy, self._held = {}, set()
        if self._scheme is not None:
            self._scheme.link_added.disconnect(self._on_link)
            self._scheme = None
