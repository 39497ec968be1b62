from tests.learners.test_survival import cohort
from tests.studies import table_of
from tests.widgets.mildata.driver import MILDataTest


class TestEvents(MILDataTest):
    def test_a_time_and_its_event_are_guessed_shown_and_changed(self):
        frame, rows = cohort(), self.widget.label_rows
        n_events = frame["Died"].sum() / 6
        bags = self.send(table_of(frame.assign(Censored=1 - frame.pop("Died"))))
        assert bags.Y[:, 1].sum() == n_events and self.roles()["Censored"] == "Event"
        assert rows.kind_combo.currentText() == "Time to an event"
        assert rows.event_combo.currentText() == "Censored = 0"
        assert self.choose(rows.event_combo, "Censored = 1").Y[:, 1].sum() == 80 - n_events
        assert self.choose(rows.kind_combo, "A number").Y.ndim == 1
        assert self.choose(rows.kind_combo, "Time to an event").Y[:, 1].sum() == n_events

    def test_a_button_says_which_value_is_the_event_and_the_workflow_keeps_it(self):
        frame = cohort()
        n_events = frame["Died"].sum() / 6
        self.send(table := table_of(frame.assign(Status=1 + frame.pop("Died"))))
        assert self.choose(self.widget.label_combo, "Days") is None
        next(b for b in self.widget.answers.buttons if b.text() == '"2" is the event').click()
        assert self.output().Y[:, 1].sum() == n_events
        self.reopen()
        assert self.send(table).Y[:, 1].sum() == n_events
