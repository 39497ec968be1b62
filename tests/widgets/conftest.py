import inspect
from functools import cache
from unittest.mock import patch

import pytest


@pytest.fixture(autouse=True)
def _quick(brief_ensembles):
    """Widgets are tested for their wiring. `tests/learners` tests ensembles at full size."""


@pytest.fixture(autouse=True, scope="session")
def _quick_inspection():
    """Each new widget has all its members inspected. Python caches this part from 3.12 on."""
    with patch("inspect._shadowed_dict", cache(inspect._shadowed_dict)):
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_unasked_validation():
    """A test of the viewer asks for it, or raises the limit again."""
    with patch("orangecontrib.mil.report.checks.QUICK_BAGS", 0):
        yield
