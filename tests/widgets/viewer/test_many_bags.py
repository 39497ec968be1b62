"""What keeps the window responsive on large data."""

import threading
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import Qt
from orangecanvas.scheme.signalmanager import LazyValue

from orangecontrib.mil import MOG3PMILearner, MOG3PMIModel
from orangecontrib.mil.widgets import owruleviewer
from tests.cases import bags_of
from tests.planted import easy
from tests.widgets.viewer.driver import ViewerTest, cells, click_heading, click_row
from tests.widgets.workflows import registry, running

BAGS = bags_of(*easy(400))


class TestScatteredSelection(ViewerTest):
    def test_it_survives_sorting_and_takes_further_clicks(self):
        self.connect(model=MOG3PMILearner(generations=1)(BAGS), data=BAGS)
        self.open_tab("Bags")
        table = self.board.bags.bags
        ids = cells(table, "Bag")
        self.board.bags.selected_ids = self.widget.selected_ids = ids[::2]
        self.connect(data=BAGS)
        click_heading(table, "Bag")
        assert sorted(table.selected_items()) == list(range(0, 400, 2))
        click_row(table, "Bag", ids[1], Qt.ControlModifier)
        click_row(table, "Bag", ids[2], Qt.ControlModifier)
        assert set(self.widget.selected_ids) == {*ids[::2], ids[1]} - {ids[2]}
        assert len(self.output("Selected Bags")) == 200
        click_row(table, "Bag", ids[5])
        assert self.widget.selected_ids == [ids[5]]


def test_a_linked_output_is_made_off_the_windows_thread_and_the_others_not_at_all(qapp, tmp_path):
    (path := tmp_path / "empty.ows").write_text('<scheme version="2.0" title="" description=""/>')
    threads, witnesses = [], MOG3PMIModel.witnesses

    def recording(model, bags):
        threads.append(threading.current_thread())
        return witnesses(model, bags)

    with (
        patch.object(owruleviewer, "BACKGROUND_FROM", 10),
        patch.object(MOG3PMIModel, "witnesses", recording),
        running(path) as workflow,
    ):
        scheme = workflow.scheme
        source, sink = (
            scheme.new_node(registry().widget(name))
            for name in (
                "orangecontrib.mil.widgets.owruleviewer.OWMILRuleViewer",
                "Orange.widgets.data.owdatainfo.OWDataInfo",
            )
        )
        viewer, info = map(scheme.widget_for_node, (source, sink))
        model = MOG3PMILearner(generations=1)(BAGS)
        viewer.set_model(model)
        viewer.set_data(BAGS)
        viewer.handleNewSignals()
        workflow.settle()
        assert not threads
        link = scheme.new_link(
            source, source.output_channel("Witnesses"), sink, sink.input_channel("Data")
        )
        workflow.settle()
        (value,) = scheme.signal_manager.link_contents(link).values()
        assert LazyValue.is_lazy(value) and value.is_cached
        assert len(threads) == 1 and threads[0] is not threading.main_thread()
        assert np.array_equal(value.get_value().ids, witnesses(model, BAGS).ids)
        assert info.data_desc
