"""Working MIL Data as its user does."""

import ast
import tempfile
from pathlib import Path

from AnyQt.QtCore import Qt
from orangecanvas.scheme.readwrite import literal_dumps

from orangecontrib.mil.widgets.owmildata import OWMILData
from tests.helpers import read_text
from tests.widgets.stock_checks import QuietTest

CELLS = "area,slide,patient,stain,diagnosis\n" + "".join(
    f"{i * 37 % 101}.5,S{i // 4 % 2},P{i // 8},{i * 11 % 13},{'ill' if i // 8 % 3 == 0 else 'ok'}\n"
    for i in range(96)
)


class MILDataTest(QuietTest):
    def setUp(self):
        self.widget = self.create_widget(OWMILData)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cells = read_text(self.folder, CELLS)

    def send(self, data, signal="Data"):
        self.send_signal(signal, data, widget=self.widget)
        return self.output()

    def output(self, name="Bags"):
        self.wait_until_finished(self.widget, timeout=60_000)
        return self.get_output(name, widget=self.widget)

    def choose(self, combo, text):
        index = combo.findText(text)
        assert index >= 0 and combo.isEnabled()
        combo.setCurrentIndex(index)
        combo.activated.emit(index)
        combo.textActivated.emit(text)
        return self.output()

    def roles(self):
        model = self.widget.role_table.view.model()
        rows = (
            [model.index(row, place).data() for place in (0, 1)] for row in range(model.rowCount())
        )
        return {name: role.removesuffix("  ▾") for name, role in rows}

    def cell(self, name, place):
        return self.widget.role_table.view.model().index(list(self.roles()).index(name), place)

    def tick(self, name, is_on):
        index = self.cell(name, 0)
        index.model().setData(index, Qt.Checked if is_on else Qt.Unchecked, Qt.CheckStateRole)
        return self.output()

    def give_role(self, name, role):
        table = self.widget.role_table
        table.view.clicked.emit(self.cell(name, 1))
        next(action for action in table.menu.actions() if action.text() == role).trigger()
        table.menu.hide()
        return self.output()

    def reopen(self, **changes):
        settings = ast.literal_eval(
            literal_dumps(self.widget.settingsHandler.pack_data(self.widget))
        )
        self.widget = self.create_widget(OWMILData, stored_settings=settings | changes)

    def audit(self):
        view = self.widget.finding_list
        return " ".join(view.item(row).text() for row in range(view.count()))
