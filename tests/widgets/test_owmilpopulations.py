import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest

from orangecontrib.mil.widgets.owmilpopulations import OWMILPopulations
from tests.studies import bags_of, blood, changing
from tests.widgets.stock_checks import QuietTest, with_stock_checks
from tests.widgets.viewer.driver import cells, click_row, labels, rendered

DESIGN = {"donor": [f"D{i // 2}" for i in range(16)], "site": ["<b>A"] * 8 + ["B"] * 8}


@with_stock_checks
class TestPopulations(QuietTest):
    def setUp(self):
        self.widget = self.create_widget(OWMILPopulations)
        self.widget.show()

    def tearDown(self):
        self.widget.hide()
        super().tearDown()

    def send(self, bags):
        self.send_signal("Data", bags, widget=self.widget, wait=60_000)

    def output(self, name):
        return self.get_output(name, widget=self.widget, wait=60_000)

    def test_a_population_is_selected_drawn_and_sent_on(self):
        frame, kinds = changing(columns=DESIGN, B=3, CD8=3)
        self.send(bags := bags_of(frame))
        name = next(text for text in cells(self.widget.table, "Population") if "CD19 >=" in text)
        click_row(self.widget.table, "Population", name)
        assert 'within each "donor" and each "site"' in labels(self.widget)
        assert self.output("Model").rule.features == ("CD19",)
        shares = (kinds == "B").reshape(16, -1).mean(axis=1)
        np.testing.assert_allclose(self.output("Data").get_column(name), shares, atol=0.01)
        assert np.mean(self.output("Instances").get_column(name) == (kinds == "B")) > 0.99
        plot = self.widget.views[0].plot
        assert sorted(plot.shown.pairs().tolist()) == np.arange(16).reshape(8, 2).tolist()
        assert [text for _, text in plot.legend] == ["● <b>A", "● B"]
        self.widget.create_report_html()
        assert self.widget.report_html.count("<img") == 3 * len(self.widget.listed.populations)
        assert "Westfall" in rendered(self.widget.report_html)
        saved = self.widget.settingsHandler.pack_data(self.widget)
        self.widget.hide()
        self.widget = self.create_widget(OWMILPopulations, stored_settings=saved)
        self.send(bags)
        assert self.output("Model").rule.features == ("CD19",)

    def test_an_empty_list_is_a_result(self):
        self.send(bags := bags_of(changing()[0]))
        assert "That is a result" in labels(self.widget)
        assert self.output("Model") is None and self.output("Data").domain == bags.domain

    def test_a_parent_is_typed_and_a_mistake_in_it_is_named(self):
        self.send(bags_of(changing(CD8=3)[0]))
        for text, is_mistake in (("CD33 >= 3", True), ("CD3 >= 3", False)):
            self.widget.within_field.selectAll()
            QTest.keyClicks(self.widget.within_field, text)
            QTest.keyClick(self.widget.within_field, Qt.Key_Return)
            model = self.output("Model")
            assert self.widget.Error.not_searched.is_shown() == (model is None) == is_mistake
        assert "WITHIN CD3 >= 3:" in str(model)

    def test_a_number_is_drawn_by_its_halves(self):
        dose = np.linspace(0, 3, 16)
        frame, _ = blood(np.array([[5 * 2**d, 25, 12, 53] for d in dose]), dose=dose)
        self.send(bags_of(frame, label="dose", numeric=True))
        assert self.widget.views[0].plot.shown.classes == ("low dose", "high dose")
        assert "standard deviation more" in labels(self.widget)
