"""Short, readable rules from multiple-instance data. What is not named here is private."""

from orangecontrib.mil.errors import MILError, MILWarning

__all__ = ["MILError", "MILWarning"]
