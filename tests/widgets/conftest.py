import pytest


@pytest.fixture(autouse=True)
def _quick(brief_ensembles):
    """Widgets are tested for their wiring. `tests/learners` tests ensembles at full size."""
