"""The columns that only some of a study's files have, and what becomes of each."""

from collections.abc import Mapping, Sequence
from functools import partial

from AnyQt.QtCore import Signal
from AnyQt.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from orangecontrib.mil.files.matching import Renaming
from orangecontrib.mil.widgets.common.theme import plain_tip
from orangecontrib.mil.widgets.learning.fields import ChoiceField
from orangecontrib.mil.wording import listed

_MOST_SHOWN = 4  # rows without scrolling


class ColumnTable(QTreeWidget):
    """Hidden while there is none. `chosen` has the option `columns` of `read_instances`."""

    chosen = Signal(dict)

    def __init__(self) -> None:
        super().__init__(rootIsDecorated=False, visible=False)
        self.setHeaderLabels(["In only some files", "Is"])
        self.setSelectionMode(QTreeWidget.NoSelection)
        self.header().setSectionResizeMode(QHeaderView.Stretch)
        self.combos: dict[str, ChoiceField] = {}

    def offer(
        self, uneven: Mapping[str, Sequence[str]], joined: Mapping[str, str], chosen: Renaming
    ) -> None:
        """`uneven` and `joined` are as in `Matched`. What is `chosen` stays on show."""
        self.clear()
        self.combos, fates = {}, {**joined, **chosen}
        for name in dict.fromkeys([*uneven, *chosen]):
            others = dict.fromkeys(filter(None, [*uneven.get(name, ()), fates.get(name)]))
            texts: dict[str | None, str] = {None: "left out"}
            if name in fates.values():
                texts = {name: "joined with " + listed([n for n in fates if fates[n] == name])}
                texts[None] = "left out"
            else:
                texts |= {other: f'the same as "{other}"' for other in others}
            combo = self.combos[name] = ChoiceField(texts)
            combo.show_option(name if name in texts else fates.get(name))
            combo.edited.connect(partial(self._choose, chosen, name))
            item = QTreeWidgetItem(self, [name])
            item.setToolTip(0, plain_tip(name))
            self.setItemWidget(item, 1, combo)
        self.setVisible(bool(self.combos))
        rows = min(len(self.combos), _MOST_SHOWN) * max(self.sizeHintForRow(0), 0)
        self.setFixedHeight(rows + self.header().sizeHint().height() + 2 * self.frameWidth())

    def _choose(self, chosen: Renaming, name: str, fate: str | None) -> None:
        """A column that another is said to be is no longer dropped."""
        others = {old: new for old, new in chosen.items() if old not in (name, fate)}
        self.chosen.emit(others if fate == name else others | {name: fate})
