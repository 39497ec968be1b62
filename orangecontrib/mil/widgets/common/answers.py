"""A button for each answer to a question that no default can settle."""

from typing import Any

from AnyQt.QtCore import Signal
from AnyQt.QtWidgets import QHBoxLayout, QPushButton, QWidget

from orangecontrib.mil.errors import QuestionError

MOST_ANSWERS = 4


class AnswerButtons(QWidget):
    """Hidden while there is no question. `given` has what an answer stands for."""

    given = Signal(object)

    def __init__(self) -> None:
        super().__init__(visible=False)
        self._answers: dict[str, Any] = {}
        self.buttons = [QPushButton(autoDefault=False) for _ in range(MOST_ANSWERS)]
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for button in self.buttons:
            button.clicked.connect(
                lambda _, b=button: self.given.emit(self._answers[b.text().replace("&&", "&")])
            )
            layout.addWidget(button)

    def ask(self, question: QuestionError | None) -> None:
        self._answers = question.answers if question else {}
        self.setVisible(bool(self._answers))
        for button, text in zip(self.buttons, (*self._answers, *[""] * MOST_ANSWERS), strict=False):
            button.setText(text.replace("&", "&&"))
            button.setVisible(bool(text))
