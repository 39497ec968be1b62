"""The box in which a rule is read and typed, with completion and mistakes marked in place."""

import re
from collections.abc import Sequence

from AnyQt.QtCore import QSize, QStringListModel, Qt, Signal
from AnyQt.QtGui import (
    QFont,
    QKeyEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCharFormat,
    QTextCursor,
)
from AnyQt.QtWidgets import QCompleter, QPlainTextEdit, QSizePolicy, QTextEdit
from Orange.data import Variable

from orangecontrib.mil.bags.features import derived_name
from orangecontrib.mil.rules.text import NAME, quote, quote_name
from orangecontrib.mil.widgets.common.theme import BLUE, RED, faded, styled_font

KEYWORDS = (
    r"AND|OR|NOT|CONTAINS|TRUE|FALSE|(?:ANY|NO) instances?|AT LEAST|AT MOST|the bag has"
    r"|IN(?=\s*\()|(?:always|never)(?!\s*[<>=!]|\s+(?:NOT\s+)?IN\b)"
    r"|(?:of )?instances?(?=\s*(?::|$))|(?:of )?instances? WITHIN"
    r"|(?:SUM|MEAN)(?=\()|OVER instances|IS (?:NOT )?MISSING"
)
QUOTED_OR_KEYWORD = re.compile(rf'"[^"]*"?|(?<![\w.])({KEYWORDS})(?![\w.])', re.IGNORECASE)
QUOTED_OR_WORD = re.compile(r'"(?:[^"]|"")*"?|\w[\w.]*')
TOKEN = re.compile(rf"{QUOTED_OR_WORD.pattern}|[<>=!]+|\S")
EQUALS = ("=", "==", "!=", "<>", "≠")
WORDS_IN_A_NAME = 8


def qt_length(text: str) -> int:
    """Qt counts positions in UTF-16 units, and Python in characters."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _feature_awaiting_value(before: str) -> str | None:
    """The feature, if the text stops after its = or at a new place in its list."""
    tokens = ["", "", *TOKEN.findall(before)]
    if tokens[-1] in EQUALS:
        tokens.pop()
    else:
        while tokens[-1] == "," and tokens[-2].startswith('"'):
            del tokens[-2:]
        if tokens.pop() != "(" or tokens.pop().upper() != "IN":
            return None
        if tokens[-1].upper() == "NOT":
            tokens.pop()
    return tokens[-1][1:-1].replace('""', '"') if tokens[-1].startswith('"') else tokens[-1]


class KeywordHighlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        style = QTextCharFormat()
        style.setForeground(BLUE)
        style.setFontWeight(QFont.Bold)
        for match in QUOTED_OR_KEYWORD.finditer(text):
            if match[1]:
                self.setFormat(qt_length(text[: match.start()]), len(match[1]), style)


class RuleEditor(QPlainTextEdit):
    edited = Signal()
    accepted = Signal()
    abandoned = Signal()

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True, placeholderText="Type a rule: x > 5 AND y <= 2")
        self.setFont(styled_font(self, scale=1.15))
        self.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Fixed)
        self._text = ""
        self._highlighter = KeywordHighlighter(self.document())
        self._names: list[str] = []
        self._categories: dict[str, list[str]] = {}
        self._offered = QStringListModel(self)
        self.completer = QCompleter(self._offered, self)
        self.completer.setCaseSensitivity(Qt.CaseInsensitive)
        self.completer.setFilterMode(Qt.MatchContains)
        self.completer.setWidget(self)
        self.completer.popup().setUniformItemSizes(True)
        self.completer.activated[str].connect(self._complete)
        self.textChanged.connect(self._on_text_changed)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)

    def sizeHint(self) -> QSize:
        lines = min(max(2, round(self.document().size().height())), 4)
        return QSize(300, lines * self.fontMetrics().lineSpacing() + 14)

    def minimumSizeHint(self) -> QSize:
        return QSize(120, self.sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.updateGeometry()

    def text(self) -> str:
        # toPlainText would turn a no-break space in a feature's name into a plain one.
        return self.document().toRawText().replace("\u2029", "\n")

    def set_text(self, text: str) -> None:
        self._text = text
        self.setPlainText(text)
        self.setExtraSelections([])

    def set_features(self, features: Sequence[Variable]) -> None:
        self._names = [derived_name(var) or var.name for var in features]
        self._categories = {var.name: list(var.values) for var in features if var.is_discrete}

    def mark_mistake(self, position: int, length: int) -> None:
        """Underline that stretch of the text, or its last character if something is missing."""
        text = self.text()
        start = max(0, min(position, len(text.rstrip()) - 1))
        mark = QTextEdit.ExtraSelection()
        mark.cursor = self._cursor_over(start, start + max(length, 1))
        mark.format.setUnderlineStyle(QTextCharFormat.WaveUnderline)
        mark.format.setUnderlineColor(RED)
        mark.format.setBackground(faded(RED, 0.3))
        self.setExtraSelections([mark])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup, key = self.completer.popup(), event.key()
        enter = key in (Qt.Key_Return, Qt.Key_Enter)
        if popup.isVisible() and (enter or key in (Qt.Key_Tab, Qt.Key_Escape)):
            event.ignore()  # The completer acts on the keys that its widget ignores.
        elif enter:
            self.accepted.emit()
        elif key == Qt.Key_Escape:
            self.abandoned.emit()
        else:
            super().keyPressEvent(event)
            if event.text() or popup.isVisible():
                self._offer()

    def focusNextPrevChild(self, forward: bool) -> bool:
        return not self.completer.popup().isVisible() and super().focusNextPrevChild(forward)

    def _on_text_changed(self) -> None:
        if self.text() != self._text:
            self._text = self.text()
            self.setExtraSelections([])
            self.edited.emit()

    def _cursor_over(self, start: int, end: int) -> QTextCursor:
        text, cursor = self.text(), self.textCursor()
        cursor.setPosition(qt_length(text[:start]))
        cursor.setPosition(qt_length(text[:end]), QTextCursor.KeepAnchor)
        return cursor

    def _word_at_cursor(self) -> tuple[int, str, str | None] | None:
        """The start and text of the name or value that ends there, and a value's feature."""
        text, position = self.text(), self.textCursor().position()
        before = text.encode("utf-16-le", "surrogatepass")[: 2 * position]
        end = len(before.decode("utf-16-le", "surrogatepass"))
        words = [word for word in QUOTED_OR_WORD.finditer(text) if word.start() < end]
        if not words or words[-1].end() > end:
            return None
        start = words[-1].start()
        if (feature := _feature_awaiting_value(text[:start])) is not None:
            return start, text[start:end], feature
        for word in words[-WORDS_IN_A_NAME:]:
            typed = text[word.start() : end]
            if text[: word.start()].rstrip().endswith("="):
                continue
            is_one_word = typed == word[0] and not typed[0].isdigit()
            if is_one_word or self._begins_a_name(typed):
                return word.start(), typed, None
        return None

    def _begins_a_name(self, typed: str) -> bool:
        """Such as CD4-A or Cell area, whose quotes the user cannot know to type."""
        start = typed.lower()
        is_plain = re.fullmatch(r"[\d.]+\s*|\w+\s+", typed)  # a number, or a name that is whole
        return not is_plain and any(n.lower().startswith(start) for n in self._names)

    def _offer(self) -> None:
        """The names of features or, where one of its values is typed, a feature's categories."""
        popup, (_, typed, feature) = self.completer.popup(), self._word_at_cursor() or (0, "", None)
        if not typed or (feature is None and re.fullmatch(KEYWORDS, typed, re.IGNORECASE)):
            popup.hide()
            return
        offered = self._names if feature is None else self._categories.get(feature, [])
        if offered != self._offered.stringList():
            self._offered.setStringList(offered)
        self.completer.setCompletionPrefix(typed.removeprefix('"'))
        is_whole = self.completer.currentCompletion() == typed and re.fullmatch(NAME, typed)
        if self.completer.completionCount() == 1 and is_whole and feature is None:
            popup.hide()
            return
        place = self.cursorRect()
        place.setWidth(16 * self.fontMetrics().height())
        self.completer.complete(place)
        popup.setCurrentIndex(self.completer.completionModel().index(0, 0))

    def _complete(self, name: str) -> None:
        if found := self._word_at_cursor():
            start, typed, feature = found
            after_contains = self.text()[:start].rstrip().upper().endswith("CONTAINS")
            name = next(
                (each for each in self._names if each == name), name
            )  # Qt has the text alone
            cursor = self._cursor_over(start, start + len(typed))
            cursor.insertText(
                quote(name) if after_contains or feature is not None else quote_name(name)
            )
            self.setTextCursor(cursor)
