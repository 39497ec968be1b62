"""Refusing widget settings that a newer release saved."""

from typing import Any

from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, OWWidget

from orangecontrib.mil.storage import newer_release_error


class VersionedWidget(OWWidget, openclass=True):  # type: ignore[call-arg]
    """Base of our widgets. With newer settings it starts from its defaults, and says so.

    A widget that changes its settings raises `settings_version` and extends `migrate_settings`.
    """

    settings_version = 1
    settings_refused = Setting(False, schema_only=True)
    new_defaults_since = 0  # the version from which defaults apply that older settings cannot undo
    is_upgraded = Setting(False, schema_only=True)  # from before it, and not yet told so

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

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int | None) -> None:
        if (version or 0) > cls.settings_version:
            settings.clear()
            settings["settings_refused"] = True
        elif (version or 0) < cls.new_defaults_since:
            settings["is_upgraded"] = True

    def tell_of_new_defaults(self, change: str, *, is_final: bool = True) -> None:
        """Once. `change` is a sentence, or empty if the result is as it was."""
        self.Information.new_defaults(change, shown=self.is_upgraded and bool(change))
        self.is_upgraded &= not is_final
