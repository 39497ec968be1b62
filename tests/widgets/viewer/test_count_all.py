from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest

from orangecontrib.mil import MOG3PMILearner, make_bags, read_instances
from orangecontrib.mil.widgets.owmilpopulations import OWMILPopulations
from tests import studies
from tests.widgets.viewer.driver import PATIENCE, ViewerTest


class TestCountAll(ViewerTest):
    def setUp(self):
        super().setUp()
        self.folder = studies.folder_of_blood(Path(self.enterContext(TemporaryDirectory())))
        self.sample, self.whole = (
            make_bags(read_instances(self.folder, label_from="yes|no", max_rows=n))
            for n in (200, None)
        )

    def count(self, row):
        QTest.mouseClick(row.button, Qt.LeftButton)
        assert row.button.text().startswith("Stop")
        self.process_events(lambda: row.button.task is None, timeout=PATIENCE)
        return row.note.text()

    def test_the_viewer_counts_the_picked_rule_in_the_whole_files(self):
        self.connect(model=(model := MOG3PMILearner()(self.sample)), data=self.sample)
        self.open_tab("Frequencies")
        assert "all 12,000 rows" in self.count(self.widget.count_all)
        shares = model.describe_bags(self.whole).get_column("Share")
        assert (self.board.frequencies.plot.shown.shares == shares).all()
        assert (self.output("Data").get_column("Share (all cells)") == shares).all()

        self.use_rule("CD3 > 3")
        assert "Share (all cells)" not in self.output("Data").domain
        min(self.folder.iterdir()).unlink()
        assert "cannot be found any more" in self.count(self.widget.count_all)
        self.connect(data=self.whole)
        assert not self.widget.count_all.isVisible()

    def test_mil_populations_counts_its_shares_in_the_whole_files(self):
        widget = self.create_widget(OWMILPopulations)
        self.send_signal(widget.Inputs.data, self.sample, widget=widget, wait=PATIENCE)
        self.count(widget.count_all)
        first = widget.listed.populations[0]
        shares = self.get_output(widget.Outputs.data, widget=widget).get_column(first.name)
        assert np.array_equal(shares, first.bag_shares(self.whole))
