from tests.learners.test_context import accounts, jump, students, tissue
from tests.studies import table_of
from tests.widgets.mildata.driver import MILDataTest


class TestContext(MILDataTest):
    def test_an_order_and_a_position_are_used_once_they_are_chosen(self):
        self.send(table := table_of(accounts(jump, 20)))
        assert "change(level)" not in self.output("Instances").domain
        self.give_role("t", "Order")
        self.reopen()
        self.send(table)
        assert "change(level)" in self.output("Instances").domain and self.roles()["t"] == "Order"
        self.send(table_of(tissue(8)))
        self.give_role("x", "Position"), self.give_role("y", "Position")
        assert "near(CD8)" in self.output("Instances").domain

    def test_empty_bags_are_offered_where_the_sheet_has_more_ids(self):
        rows, sheet = students()
        self.send(table_of(rows))
        self.send(table_of(sheet[:60]), "Labels")
        assert self.widget.empty_box.isHidden()
        assert len(self.send(table_of(sheet), "Labels")) == 60
        assert not self.widget.empty_box.isHidden()
        self.widget.empty_box.click()
        assert len(self.output()) == 80 and "Kept 20 bags" in self.audit()
