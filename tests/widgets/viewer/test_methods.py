"""Models of the other methods: scores for bags, and perhaps for instances, and perhaps rules."""

import numpy as np

from orangecontrib.mil import methods
from tests.report.cases import planted_bags, slides
from tests.widgets.viewer.driver import Source, ViewerTest, cells, click_row, labels


class TestMethods(ViewerTest):
    def titles(self):
        tabs = self.board.tabs
        return [tabs.tabText(i) for i in range(tabs.count()) if tabs.isTabVisible(i)]

    def test_instance_scores_are_listed_mapped_and_sent(self):
        bags = slides()
        model = methods.InstanceForestLearner()(bags)
        self.connect(model=model, data=bags)
        assert self.titles() == ["Bags", "Map", "Trust"]
        assert "8 of 8" in self.card(Source.TRAINING)
        click_row(self.board.bags.bags, "Bag", "b00003")
        scores = model.instance_scores(bags[3:4])
        assert cells(self.board.bags.instances, "#")[0] == str(scores.argmax() + 1)
        self.open_tab("Map")
        assert f"{np.sum(scores > model.match_above)} of 40" in self.board.map.plot.heading
        assert list(self.output("Instances").get_column("Score")[120:160]) == list(scores)
        assert model.learner.method in self.report()

    def test_a_method_of_whole_bags_says_so_and_is_cross_validated(self):
        bags = planted_bags(3, 12)
        self.connect(model=methods.CitationKNNLearner()(bags), data=bags[1:])
        assert "from 11 of these" in self.card(Source.DATA)
        assert "judges whole bags" in labels(self.board.bags)
        assert "of 11" in self.cross_validate()
        assert len(self.output("Witnesses")) == 0
        assert [text.split(",")[0] for _, text in self.widget.graph.legend] == [
            "― Data",
            "― Cross-validation",
        ]

    def test_a_rule_list_shows_its_rules_and_a_blend_its_members(self):
        bags = slides()
        model = methods.MIRipperLearner()(bags)
        self.connect(model=model, data=bags)
        assert cells(self.board.rules, "Rule") == list(map(str, model.rules))
        assert "Gate" in self.titles()
        assert self.export("Copy as text") == str(model)
        blend = methods.BlendLearner()(bags)
        self.connect(model=blend)
        assert cells(self.board.rules, "Method") == [entry.name for entry in blend.leaderboard]
