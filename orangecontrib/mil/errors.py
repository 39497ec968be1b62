"""The one error and the one warning that the add-on raises, both worded for its users."""


class MILError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class MILWarning(UserWarning):
    """Input that was used, but perhaps not as its owner meant."""
