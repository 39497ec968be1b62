"""The MIL Files widget: from a file for each sample to a row for each instance."""

import os
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
)
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.concurrent import ConcurrentWidgetMixin, TaskState
from Orange.widgets.widget import Msg, Output, OWWidget

from orangecontrib.mil.errors import MILError, QuestionError
from orangecontrib.mil.files.compensation import ALWAYS
from orangecontrib.mil.files.folders import FOLDER, Where, label_in_name, label_sources
from orangecontrib.mil.files.formats import ANNDATA, CYTOMETRY, EXTENSIONS
from orangecontrib.mil.files.opening import extension
from orangecontrib.mil.files.reading import Loaded, Options, labelled, load_study
from orangecontrib.mil.widgets.common.answers import AnswerButtons
from orangecontrib.mil.widgets.common.background import progress_of
from orangecontrib.mil.widgets.common.columns import ColumnTable
from orangecontrib.mil.widgets.common.theme import for_message_bar, plain_label, plain_tip, row_of
from orangecontrib.mil.widgets.common.versions import VersionedWidget
from orangecontrib.mil.widgets.learning.fields import ChoiceField
from orangecontrib.mil.wording import counted, listed

NO_LABEL = "A sample sheet or a column, chosen in MIL Data"
ENCODINGS = {
    None: "Unicode, or Western or Central European",
    "cp1252": "Western European (Windows)",
    "mac_roman": "Western European (old Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "cp949": "Korean",
}
_PATTERNS = " ".join(f"*{ending}" for ending in (*EXTENSIONS, ".pkl", ".gz", ".bz2", ".xz"))
_FILTERS = f"Files of instances ({_PATTERNS});;All files (*)"


def _run(
    where: Where, options: Options, sheets: list[str], state: TaskState
) -> tuple[Loaded, dict[str, list[str]]]:
    loaded = load_study(where, options, progress_of(state), sheets)
    return loaded, label_sources(loaded.samples)


class OWMILFiles(VersionedWidget, ConcurrentWidgetMixin):
    name = "MIL Files"
    description = "Read a folder with a file for each sample, such as FCS or CSV files."
    icon = "icons/mil-files.svg"
    priority = 5
    keywords = "mil files, folder, samples, fcs, cytometry, parquet, multiple instance, load, read"
    want_main_area = False

    class Outputs:
        data = Output("Data", Table, dynamic=False)

    class Error(VersionedWidget.Error):
        not_read = Msg("The files were not read: {}")

    class Warning(OWWidget.Warning):
        noted = Msg("Please check: {}")

    # A folder or some files, twice: as they were found, and as seen from the workflow's folder.
    paths: list[str] = Setting([], schema_only=True)
    relative_paths: list[str] = Setting([], schema_only=True)
    label_from: str | None = Setting(None, schema_only=True)
    one_bag: bool = Setting(False, schema_only=True)
    sheet: str | None = Setting(None, schema_only=True)
    columns: dict[str, str | None] = Setting({}, schema_only=True)
    encoding: str | None = Setting(None, schema_only=True)
    compensate: bool = Setting(True, schema_only=True)
    always_compensate: bool = Setting(False, schema_only=True)  # the answer to a question
    use_arcsinh: bool = Setting(False, schema_only=True)
    cofactor: float = Setting(150.0, schema_only=True)
    use_max_rows: bool = Setting(False, schema_only=True)
    max_rows: int = Setting(10_000, schema_only=True)

    def __init__(self) -> None:
        VersionedWidget.__init__(self)
        ConcurrentWidgetMixin.__init__(self)
        self.loaded: Loaded | None = None  # without the label, which can change without reading
        self.product: Loaded | None = None
        self.sources: dict[str, list[str]] = {}
        self.sheet_names: list[str] = []
        self._build_controls()
        self._build_advanced()
        self._find_paths()
        self._restart()

    def _build_controls(self) -> None:
        self.path_line = QLineEdit(readOnly=True, placeholderText="Nothing is chosen")
        self.folder_button = self._button("Folder…", self._browse_folder)
        self.files_button = self._button("Files…", self._browse_files)
        self.reload_button = self._button("Reload", self._reload_or_cancel)
        box = gui.vBox(self.controlArea, "Samples")
        box.layout().addWidget(row_of(self.folder_button, self.files_button, self.reload_button))
        box.layout().addWidget(self.path_line)
        self.one_bag_check = gui.checkBox(
            box, self, "one_bag", "The whole file is one bag", callback=self._restart
        )
        self.sheet_combo = ChoiceField({})
        self.sheet_combo.edited.connect(lambda name: self._change(sheet=name))
        self.sheet_label = plain_label(wrap=False)
        self.sheet_row = row_of(self.sheet_label, self.sheet_combo)
        self.sheet_row.layout().setStretch(1, 1)
        box.layout().addWidget(self.sheet_row)

        self.label_combo = ChoiceField({None: NO_LABEL})
        self.label_combo.edited.connect(self._choose_label)
        self.label_box = gui.vBox(self.controlArea, "Label from")
        self.label_box.layout().addWidget(self.label_combo)

        self.headline = plain_label(scale=1.1, bold=True)
        self.details = plain_label()
        self.details.setTextInteractionFlags(Qt.TextSelectableByMouse)
        self.file_list = QTreeWidget(rootIsDecorated=False, uniformRowHeights=True)
        self.file_list.setHeaderLabels(["File", "Label", "Rows"])
        self.file_list.setSelectionMode(QTreeWidget.NoSelection)
        self.file_list.setTextElideMode(Qt.ElideMiddle)
        header = self.file_list.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.Stretch)
        self.answers = AnswerButtons()
        self.answers.given.connect(self._answer)
        self.column_table = ColumnTable()
        self.column_table.chosen.connect(lambda columns: self._change(columns=columns))
        for part in (self.headline, self.details, self.answers, self.column_table, self.file_list):
            self.controlArea.layout().addWidget(part)

    def _button(self, text: str, action: Any) -> QPushButton:
        button = QPushButton(text, autoDefault=False)
        button.clicked.connect(lambda: action())
        return button

    def _build_advanced(self) -> None:
        self.advanced_button = QToolButton(text="Advanced", checkable=True, autoRaise=True)
        self.advanced_button.setToolButtonStyle(Qt.ToolButtonTextBesideIcon)
        self.advanced_button.toggled.connect(self._fold)
        self.controlArea.layout().addWidget(self.advanced_button)
        form = QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow)
        self.advanced_box = gui.widgetBox(self.controlArea, True, orientation=form)
        self.advanced_box.setSizePolicy(QSizePolicy.Preferred, QSizePolicy.Fixed)

        def check(setting: str, text: str, tip: str) -> Any:
            return gui.checkBox(None, self, setting, text, callback=self._restart, tooltip=tip)

        def spin(setting: str, low: float, high: float, step: float) -> Any:
            decimals = 1 if isinstance(low, float) else None
            options = {"spinType": type(low), "decimals": decimals, "alignment": Qt.AlignRight}
            box = gui.spin(None, self, setting, low, high, step, callback=self._restart, **options)
            box.setKeyboardTracking(False)
            return box

        form.addRow(check("compensate", "Compensate FCS files", "With each file's own matrix."))
        self.cofactor_spin = spin("cofactor", 0.1, 1e6, 5)
        tip = "5 is usual for mass cytometry, and 150 for flow. Scatter and time stay linear."
        form.addRow(check("use_arcsinh", "Arcsinh, with cofactor:", tip), self.cofactor_spin)
        self.rows_spin = spin("max_rows", 1, 10**8, 1000)
        tip = "A random sample, which is the same every time."
        form.addRow(check("use_max_rows", "Rows from each file, at most:", tip), self.rows_spin)
        self.encoding_combo = ChoiceField(ENCODINGS)
        self.encoding_combo.show_option(self.encoding)
        self.encoding_combo.edited.connect(lambda name: self._change(encoding=name))
        form.addRow("Encoding of text:", self.encoding_combo)

        self.advanced_button.setChecked(
            any((not self.compensate, self.use_arcsinh, self.use_max_rows, self.encoding))
        )
        self._fold(self.advanced_button.isChecked())

    def _fold(self, is_open: bool) -> None:
        self.advanced_button.setArrowType(Qt.DownArrow if is_open else Qt.RightArrow)
        self.advanced_box.setVisible(is_open)

    def _find_paths(self) -> None:
        """The data beside the workflow come first, so a copy of both reads its own data."""
        if (base := self.workflowEnv().get("basedir")) and self.relative_paths:
            moved = [os.path.normpath(os.path.join(base, path)) for path in self.relative_paths]
            if any(map(os.path.exists, moved)) or not any(map(os.path.exists, self.paths)):
                self.paths = moved
            self._relate_paths()

    def _relate_paths(self) -> None:
        self.relative_paths = []
        if base := self.workflowEnv().get("basedir"):
            with suppress(ValueError):  # they are on another drive
                self.relative_paths = [
                    Path(os.path.relpath(p, base)).as_posix() for p in self.paths
                ]

    def workflowEnvChanged(self, key: str, value: Any, oldvalue: Any) -> None:
        if key == "basedir" and self.paths:
            self._relate_paths()

    def _start_folder(self) -> str:
        return (
            os.path.dirname(self.paths[0]) if self.paths else self.workflowEnv().get("basedir", "")
        )

    def _browse_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(
            self, "Choose a folder", self._start_folder()
        ):
            self.open_paths([folder])

    def _browse_files(self) -> None:
        files, _ = QFileDialog.getOpenFileNames(
            self, "Choose files", self._start_folder(), _FILTERS
        )
        if files:
            self.open_paths(files)

    def open_paths(self, paths: list[str]) -> None:
        self.Error.newer_settings.clear()
        self.label_from = self.sheet = None  # other files are named in other ways
        self.always_compensate, self.columns = False, {}
        self.paths = [os.path.abspath(path) for path in paths]
        self._relate_paths()
        self._restart()

    def _options(self) -> Options:
        return Options(
            ALWAYS if self.compensate and self.always_compensate else self.compensate,
            self.cofactor if self.use_arcsinh else None,
            self.max_rows if self.use_max_rows else None,
            encoding=self.encoding,
            sheet=self.sheet,
            columns=self.columns or None,
        )

    def _change(self, **settings: Any) -> None:
        for name, value in settings.items():
            setattr(self, name, value)
        self._restart()

    def _answer(self, compensate: bool | str) -> None:
        self.advanced_button.setChecked(self.advanced_button.isChecked() or not compensate)
        self._change(compensate=bool(compensate), always_compensate=compensate == ALWAYS)

    def _is_one_table(self) -> bool:
        """Whether the choice is one file, which may hold many bags or be one."""
        path = Path(self.paths[0]) if len(self.paths) == 1 else None
        return path is not None and os.path.isfile(path) and extension(path) not in CYTOMETRY

    def _restart(self) -> None:
        self.path_line.setText(self._source_text())
        self.path_line.setToolTip(plain_tip(self._source_text()))
        self.one_bag_check.setVisible(self._is_one_table())
        self.cofactor_spin.setEnabled(self.use_arcsinh)
        self.rows_spin.setEnabled(self.use_max_rows)
        self.reload_button.setEnabled(bool(self.paths))
        self.loaded = None
        if not self.paths:
            self._show("Choose a folder", "Each file in it becomes a bag.")
        elif absent := [path for path in self.paths if not os.path.exists(path)]:
            self.cancel()
            self.on_exception(MILError(f'"{absent[0]}" is not there. Choose the data again.'))
        else:
            self._show("Reading…")
            self.reload_button.setText("Cancel")
            where = self.paths[0] if self._is_one_table() and not self.one_bag else self.paths
            self.sheet_names = []
            self.start(_run, where, self._options(), self.sheet_names)

    def _source_text(self) -> str:
        if len(self.paths) > 1:
            return f"{counted(len(self.paths), 'file')} in {os.path.dirname(self.paths[0])}"
        return "".join(self.paths)

    def _reload_or_cancel(self) -> None:
        if self.task is None:
            self._restart()
        else:
            self.cancel()
            self._show("Cancelled", "Press Reload to read the files.")
            self.Outputs.data.send(None)

    def on_done(self, result: tuple[Loaded, dict[str, list[str]]]) -> None:
        self.loaded, self.sources = result
        self._choose_label(self.label_from)

    def on_exception(self, error: Exception) -> None:
        message = str(error) if isinstance(error, MILError) else repr(error)
        message = error.question if isinstance(error, QuestionError) else message
        self._show("No data", message)
        self.answers.ask(error if isinstance(error, QuestionError) else None)
        self.column_table.offer(getattr(error, "uneven", {}), {}, self.columns)
        self.file_list.setVisible(not self.column_table.combos)
        self.Error.not_read(for_message_bar(message))
        self.Outputs.data.send(None)

    def _choose_label(self, label_from: str | None) -> None:
        self.label_from = label_from
        if self.loaded is not None:
            product = labelled(self.loaded, label_from)
            self._show(_headline(product), "\n".join(product.notes), product)
            self.Outputs.data.send(product.table)

    def _show(self, headline: str, details: str = "", product: Loaded | None = None) -> None:
        self.product = product
        self.headline.setText(headline)
        self.details.setText(details)
        self.details.setVisible(bool(details))
        self.reload_button.setText("Reload")
        self.answers.ask(None)
        if product is not None or not self.paths:
            uneven, joined = (product.uneven, product.joined) if product else ({}, {})
            self.column_table.offer(uneven, joined, self.columns)
        sheets = [*dict.fromkeys(filter(None, [*self.sheet_names, self.sheet]))]
        self.sheet_row.setVisible(len(sheets) > 1 or self.sheet is not None)
        are_layers = any(extension(Path(path)) == ANNDATA for path in self.paths)
        self.sheet_label.setText("Layer:" if are_layers else "Sheet:")
        default = "The main one" if are_layers else "All that hold the table"
        self.sheet_combo.offer({None: default} | {n: n for n in sheets})
        self.sheet_combo.show_option(self.sheet)
        self.Error.not_read.clear()
        self.Warning.noted(for_message_bar(details), shown=bool(product and product.notes))
        self.label_box.setEnabled(bool(product and product.samples))
        self.label_combo.offer(self._label_texts())
        self.label_combo.show_option(self.label_from)
        self.file_list.clear()
        self.file_list.show()
        self.file_list.setColumnHidden(1, self.label_from is None)
        if product is not None:
            self.file_list.addTopLevelItems(self._items(product))

    def _label_texts(self) -> dict[str | None, str]:
        """A choice that these files do not offer stays, as new files may be of one class."""
        sources = dict(self.sources) if self.product else {}
        if self.label_from is not None and self.label_from not in sources:
            samples = self.product.samples.values() if self.product else ()
            sources[self.label_from] = sorted(
                {label_in_name(s, self.label_from) for s in samples} - {""}
            )
        texts: dict[str | None, str] = {None: NO_LABEL}
        for source, classes in sources.items():
            place = "The subfolder" if source == FOLDER else "The file's name"
            texts[source] = f"{place}: {listed(classes)}" if classes else place
        return texts

    def _items(self, product: Loaded) -> list[QTreeWidgetItem]:
        rows = [
            (name, label_in_name(sample, self.label_from) if self.label_from else "", size)
            for (name, sample), size in zip(product.samples.items(), product.sizes, strict=True)
        ]
        items = []
        for name, label, size in rows or [(Path(self.paths[0]).name, "", len(product.table))]:
            items.append(QTreeWidgetItem([name, label, f"{size:,}"]))
            items[-1].setToolTip(0, plain_tip(name))
            items[-1].setTextAlignment(2, Qt.AlignRight | Qt.AlignVCenter)
        return items

    def send_report(self) -> None:
        if self.product is None:
            self.report_paragraph(escape(f"{self.headline.text()}. {self.details.text()}"))
            return
        samples, options = self.product.samples, self._options()
        has_fcs = any(extension(sample.path) in CYTOMETRY for sample in samples.values())
        items = {
            "Source": self._source_text(),
            "Read": self.headline.text(),
            "Label from": self.label_from and self.label_combo.currentText(),
            "Compensation": has_fcs and ("each file's own matrix" if self.compensate else "none"),
            "Sheet": self.sheet,
            "Encoding": self.encoding and ENCODINGS[self.encoding],
            "Columns": "; ".join(f"{a}: {b or 'dropped'}" for a, b in self.columns.items()),
            "Arcsinh cofactor": options.arcsinh and f"{options.arcsinh:g}",
            "Rows from each file": options.max_rows and f"at most {options.max_rows:,}, seeded",
        }
        self.report_items([(key, escape(str(value))) for key, value in items.items() if value])
        for note in self.product.notes:
            self.report_paragraph(escape(note))

    def sizeHint(self) -> QSize:
        return QSize(520, 520)

    def onDeleteWidget(self) -> None:
        self.shutdown()
        super().onDeleteWidget()


def _headline(loaded: Loaded) -> str:
    files, table = counted(len(loaded.samples) or 1, "file"), loaded.table
    return f"{files}, {counted(len(table), 'row')}, {counted(table.X.shape[1], 'feature')}"


if __name__ == "__main__":
    from Orange.widgets.utils.widgetpreview import WidgetPreview

    WidgetPreview(OWMILFiles).run()
