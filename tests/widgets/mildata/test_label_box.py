from AnyQt.QtCore import QPointF, Qt
from AnyQt.QtTest import QTest

from tests.helpers import read_text
from tests.widgets.mildata.driver import MILDataTest


class TestNumericLabels(MILDataTest):
    def molecules(self, potency=lambda i: 5 + i / 10):
        lines = (f"m{i // 3},{potency(i // 3):g},{i * 7 % 11}\n" for i in range(120))
        return read_text(self.folder, "molecule,potency,charge\n" + "".join(lines))

    def test_a_potency_is_guessed_and_kept_as_a_number(self):
        for potency in (lambda i: 5 + i / 10, lambda i: i * i):
            bags, rows = self.send(self.molecules(potency)), self.widget.label_rows
            assert bags.domain.class_var.is_continuous and bags.Y[10] == potency(10)
            assert rows.kind_combo.currentText() == "A number" and rows.target_combo.isHidden()
            assert not rows.histogram.isHidden() and not list(self.widget.Error.active)
        assert len(self.choose(rows.kind_combo, "Classes").domain.class_var.values) == 40

    def test_a_cut_is_offered_typed_dragged_and_kept(self):
        self.send(table := self.molecules())
        self.widget.show()
        rows = self.widget.label_rows
        bags = self.choose(rows.kind_combo, "Cut in two")
        assert (rows.cut_edit.text(), bags.Y.sum()) == ("7", 20)
        for typed, expected in (("8.5", "8.5"), ("high", "8.5")):
            rows.cut_edit.selectAll()
            QTest.keyClicks(rows.cut_edit, typed)
            QTest.keyClick(rows.cut_edit, Qt.Key_Return)
            assert (self.output().Y.sum(), rows.cut_edit.text()) == (5, expected)
        plot = rows.histogram
        place = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(6, 1)))
        QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=place)
        assert self.output().domain.class_var.values == ("below 6", "at least 6")
        assert plot.heading.startswith("10 below 6, and 30 at least")
        self.widget.hide()
        self.reopen()
        assert self.send(table).Y.sum() == 30

    def test_a_workflow_of_an_earlier_release_keeps_its_classes(self):
        self.send(table := self.molecules(lambda i: i * i))
        (context,) = self.widget.contexts
        choices = {k: v for k, v in context["choices"].items() if k not in ("label_as", "at_least")}
        self.reopen(contexts=[context | {"choices": choices}], __version__=2)
        assert len(self.send(table).domain.class_var.values) == 40

    def test_a_label_that_differs_within_a_bag_is_told_with_the_bag(self):
        table = self.molecules()
        self.send(table)
        self.widget.label_hint.button.click()
        with (table := table.copy()).unlocked():
            table[4, "potency"] = 9.5
        assert self.send(table) is None and '"m1"' in self.audit()
        assert self.choose(self.widget.policy_combo, "Take the majority").Y[1] == 5.1
