import numpy as np

from orangecontrib.mil import MOG3PMILearner
from tests.studies import bags_of, changing
from tests.widgets.viewer.driver import PATIENCE, Source, ViewerTest, cells, labels

CENTRES = {"centre": ["A"] * 8 + ["B"] * 8}


class TestDesigns(ViewerTest):
    def learned(self, **folds):
        bags = bags_of(changing(columns=CENTRES, **folds)[0])
        self.connect(model=MOG3PMILearner()(bags), data=bags)
        self.cross_validate()
        return bags

    def finish(self, button):
        self.process_events(lambda: button.task is None, timeout=PATIENCE)

    def test_a_cohort_gets_its_auc_and_its_shifts_and_is_aligned_on_a_tick(self):
        bags, (frame, _) = self.learned(B=3), changing(seed=1, B=3)
        self.connect(test_data=bags_of(frame))
        assert "AUC 1.00" in self.board.cohort.text() and "No feature" in self.board.cohort.text()
        assert not self.board.align_box.isVisible()
        self.connect(test_data=bags_of(frame.assign(CD19=0.6 * frame["CD19"] - 0.4)))
        assert '"CD19" is lower' in self.board.cohort.text() and "0 of 8" in self.card(Source.TEST)
        self.board.align_box.click()
        assert "16 of 16" in self.card(Source.TEST)
        assert "were aligned" in self.report() and 'Each "centre" was a batch' in self.report()
        assert "aligned first" in self.export("Copy as SQL")
        self.connect(test_data=bags[:4])
        assert self.widget.Warning.shared_bags.is_shown()

    def test_batches_are_held_out_in_turn_and_the_workflow_keeps_that(self):
        bags, trust = self.learned(B=3), self.board.trust
        model = self.widget.model
        assert 'within each "centre"' in trust.spread.text()
        trust.by_batch.click()
        trust.folds_button.click()
        self.finish(trust.folds_button)
        self.reopen()
        self.connect(model=model, data=bags)
        assert "each of 2 batches held out in turn" in self.report()

    def test_it_is_said_when_the_folds_name_other_populations(self):
        self.learned(B=3)
        assert not self.widget.Information.other_populations.is_shown()
        self.use_rule("AT MOST 45% of instances: CD3 < 3 AND CD19 < 3")
        assert "10 of 10 folds name other" in str(self.widget.Information.other_populations)

    def test_a_share_of_a_parent_is_counted_drawn_and_laid_out(self):
        frame, _ = changing(CD8=3)
        self.connect(data=bags_of(frame))
        self.use_rule("AT LEAST 45% of instances WITHIN CD3 >= 3: CD8 >= 3")
        assert "16 of 16" in self.card(Source.DATA)
        assert cells(self.board.conditions.table, "") == ["WITHIN", ":"]
        self.open_tab("Frequencies")
        shares = (frame["CD8"] >= 3)[frame["CD3"] >= 3].groupby(frame["bag"]).mean()
        np.testing.assert_allclose(self.board.frequencies.plot.shown.shares, shares)
        np.testing.assert_allclose(self.output("Data").get_column("Share"), shares)
        self.open_tab("Gate")
        assert "Shares are of the instances with CD3 >= 3" in labels(self.board.gate)

    def test_a_condition_that_defines_the_population_is_not_shown_as_idle(self):
        self.connect(data=bags_of(changing(CD8=6)[0]))
        self.use_rule("AT LEAST 1% of instances: CD3 >= 3 AND CD8 >= 3 AND a < 5")
        assert cells(self.board.conditions.table, "Without it:\nfound") == ["same", "8 → 8", "same"]
