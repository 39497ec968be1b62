"""The base of our widgets, which refuses settings that a newer release saved."""

from typing import Any

from AnyQt.QtGui import QPalette
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, OWWidget

from orangecontrib.mil.storage import newer_release_error
from orangecontrib.mil.widgets.common.theme import GREY


class VersionedWidget(OWWidget, openclass=True):  # type: ignore[call-arg]
    """Base of our widgets. With newer settings it starts from its defaults, and says so.

    A widget that changes its settings raises `settings_version` and extends `migrate_settings`.
    """

    settings_version = 1
    settings_refused = Setting(False, schema_only=True)
    upgraded_from = Setting(0, schema_only=True)  # a version, until the user is told what changed

    class Error(OWWidget.Error):
        newer_settings = Msg(f"{newer_release_error('widget')} Its settings were not loaded.")

    class Information(OWWidget.Information):
        new_defaults = Msg(
            "A safer default may have changed this result since the workflow was saved: {} The "
            "changelog says how to bring the old one back."
        )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.Error.newer_settings(shown=self.settings_refused)
        self.settings_refused = False
        hints = QPalette()  # Orange's dark palette leaves them black
        hints.setColor(QPalette.PlaceholderText, GREY)
        self.setPalette(hints)

    def fit_to_screen(self) -> None:
        """Left to itself, Qt gives a new window no more than two thirds of the screen."""
        self.resize(self.sizeHint().boundedTo(self.screen().availableSize() * 0.92))

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int | None) -> None:
        if (version or 0) > cls.settings_version:
            settings.clear()
            settings["settings_refused"] = True
        elif (version or 0) < cls.settings_version:
            is_untold = settings.pop("is_upgraded", False)  # its name in format version 5
            settings["upgraded_from"] = (
                settings.get("upgraded_from") or 1 * is_untold or version or 1
            )

    def tell_of_new_defaults(self, changes: dict[int, str], *, is_final: bool = True) -> None:
        """Once. By the version of the settings from which it applies, each default that older
        settings cannot undo: a sentence, or nothing if the result is as it was."""
        own = (text for version, text in changes.items() if 0 < self.upgraded_from < version)
        change = next(filter(None, own), "")
        self.Information.new_defaults(change, shown=bool(change))
        self.upgraded_from *= not is_final
