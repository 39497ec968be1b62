"""Working MIL Rule Viewer as a user does: with the mouse, the keyboard and the eyes."""

import ast

from AnyQt.QtCore import QEvent, Qt
from AnyQt.QtGui import QHelpEvent, QTextDocument
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication, QLabel, QToolTip
from orangecanvas.scheme.readwrite import literal_dumps

from orangecontrib.mil.report.bag_sets import Outcome as Outcome
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.widgets.owruleviewer import OWMILRuleViewer
from tests.widgets.stock_checks import QuietTest

PATIENCE = 60_000


def rendered(html):
    document = QTextDocument()
    document.setHtml(html)
    return document.toPlainText()


def cells(table, title, role=Qt.DisplayRole):
    model = table.model()
    column = [model.headerData(i, Qt.Horizontal) for i in range(model.columnCount())].index(title)
    return [model.index(row, column).data(role) for row in range(model.rowCount())]


def click_row(table, title, text, modifier=Qt.NoModifier):
    index = table.model().index(cells(table, title).index(text), 0)
    table.scrollTo(index)
    QTest.mouseClick(table.viewport(), Qt.LeftButton, modifier, table.visualRect(index).center())


def click_heading(table, title):
    header = table.horizontalHeader()
    section = [column.title for column in table.model().columns].index(title)
    place = header.viewport().rect().center()
    place.setX(header.sectionViewportPosition(section) + header.sectionSize(section) // 2)
    QTest.mouseClick(header.viewport(), Qt.LeftButton, pos=place)


def tooltip_at(viewport, place):
    event = QHelpEvent(QEvent.ToolTip, place, viewport.mapToGlobal(place))
    QApplication.sendEvent(viewport, event)
    return rendered(QToolTip.text())


def labels(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


class ViewerTest(QuietTest):
    def setUp(self):
        self.open()

    def tearDown(self):
        self.widget.hide()
        super().tearDown()

    def open(self, settings=None):
        self.widget = self.create_widget(OWMILRuleViewer, stored_settings=settings)
        self.board = self.widget.dashboard
        self.widget.show()

    def reopen(self):
        """Through plain text, as a workflow keeps settings."""
        saved = literal_dumps(self.widget.settingsHandler.pack_data(self.widget))
        self.widget.hide()
        self.open(ast.literal_eval(saved))

    def connect(self, **inputs):
        signals = [(getattr(self.widget.Inputs, name), value) for name, value in inputs.items()]
        self.send_signals(signals, widget=self.widget, wait=PATIENCE)
        QApplication.processEvents()

    def output(self, name):
        return self.get_output(name, widget=self.widget, wait=PATIENCE)

    def sent_rule(self):
        return str(self.output("Model").rule)

    def pick(self, rule):
        click_row(self.board.rules, "Rule", rule)

    def open_tab(self, title):
        bar = self.board.tabs.tabBar()
        index = [bar.tabText(i) for i in range(bar.count())].index(title)
        QTest.mouseClick(bar, Qt.LeftButton, pos=bar.tabRect(index).center())
        QApplication.processEvents()

    def type_rule(self, text):
        """Returns once the pause in the typing has been noticed."""
        box = self.board.rule_box
        box.editor.selectAll()
        QTest.keyClicks(box.editor, text)
        box.editor.completer.popup().hide()
        self.process_events(lambda: not box._pause.isActive(), timeout=PATIENCE)

    def use_rule(self, text):
        self.type_rule(text)
        QTest.keyClick(self.board.rule_box.editor, Qt.Key_Return)

    def card(self, source):
        return labels(self.board.cards[source])

    def cross_validate(self):
        button = self.board.trust.folds_button
        QTest.mouseClick(self.board.trust.shortcut, Qt.LeftButton)
        self.process_events(lambda: button.task is None, timeout=PATIENCE)
        return self.card(Source.FOLDS)

    def export(self, action):
        actions = self.board.rule_box.export_button.menu().actions()
        next(each for each in actions if each.text() == action).trigger()
        return QApplication.clipboard().text()

    def report(self):
        self.widget.create_report_html()
        return rendered(self.widget.report_html)
