"""Making large lazy outputs in the background, which Orange would make on the window's thread."""

from collections.abc import Sequence
from typing import Any

from AnyQt.QtCore import QObject
from Orange.widgets.utils.concurrent import ConcurrentMixin, TaskState
from Orange.widgets.widget import Output, OWWidget
from orangewidget.utils.signals import LazyValue

from orangecontrib.mil.widgets.viewer.checks import stop_if_asked


def _make(values: Sequence[Any], state: TaskState) -> None:
    for value in values:
        stop_if_asked(state)
        value.get_value()


class Courier(QObject, ConcurrentMixin):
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
