import os

import pytest
from hypothesis import settings

from orangecontrib.mil import load_dataset, make_bags

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def musk():
    return make_bags(load_dataset("musk1"), by="molecule")
