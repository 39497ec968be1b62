import numpy as np

from orangecontrib.mil import MOG3PMILearner
from tests.learners.test_context import accounts, jump, students, tissue
from tests.studies import bags_of, table_of
from tests.widgets.viewer.driver import ViewerTest, cells, labels


class TestContext(ViewerTest):
    def visit_all_tabs(self):
        tabs = self.board.tabs
        for place in filter(tabs.isTabVisible, range(tabs.count())):
            self.open_tab(tabs.tabText(place))
            self.widget.grab()

    def test_a_bags_signals_are_drawn_in_order_with_the_matches(self):
        bags = bags_of(accounts(jump, 40).sample(frac=1, random_state=0), order="t")
        self.connect(model=MOG3PMILearner()(bags), data=bags)
        self.use_rule("change(level) > 4.5")
        self.open_tab("Signals")
        shown = self.board.signals.plot.shown
        assert [*shown.values] == ["level", "change(level)"]
        assert [*shown.times[shown.matches]] == [4] and [*shown.times] == sorted(shown.times)

    def test_a_typed_sum_and_an_attribute_are_shown_in_every_tab(self):
        self.connect(data=bags_of(frame := accounts(jump, 40), order="t"))
        self.use_rule('age > 80 OR SUM(amount) >= 150 OVER instances: kind = "cash"')
        assert "age > 80 (of the bag)" in cells(self.board.conditions.table, "Condition")
        self.visit_all_tabs()
        self.open_tab("Frequencies")
        sums = (frame["amount"] * (frame["kind"] == "cash")).groupby(frame["bag"]).sum()
        np.testing.assert_allclose(self.board.frequencies.plot.shown.heights, sums)
        assert "SUM(amount) >= 150" in self.report()

    def test_the_map_is_coloured_by_any_column(self):
        bags = bags_of(tissue(8), position=("x", "y"))
        self.connect(model=MOG3PMILearner()(bags), data=bags)
        assert not self.board.tabs.isTabVisible(self.board.tabs.indexOf(self.board.signals))
        self.open_tab("Map")
        box = self.board.map.colour_box
        box.setCurrentText("type"), box.activated.emit(box.currentIndex())
        layers = self.board.map.plot.shown.layers
        assert {name: len(dots.x) for name, dots in layers.items()} == {"T": 30, "tumour": 30}

    def test_an_empty_bag_is_explained(self):
        rows, sheet = students()
        bags = bags_of(rows, labels=table_of(sheet), keep_empty=True)
        self.connect(model=MOG3PMILearner()(bags), data=bags)
        self.board.bags.select_bag(79)
        self.visit_all_tabs()
        self.open_tab("Bags")
        assert "none of 0 instances match" in labels(self.board.bags)
        assert len(self.output("Instances")) == len(rows)
