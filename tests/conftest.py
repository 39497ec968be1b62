import gc
import os

# Test processes share the cores, so that a library's own threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import settings

from orangecontrib.mil import load_dataset, make_bags
from orangecontrib.mil.methods import InstanceForestLearner, blend
from orangecontrib.mil.methods.by_bag import kernels, miles
from orangecontrib.mil.methods.by_instance import diverse_density, emdd
from orangecontrib.mil.modelling.running import helpers
from orangecontrib.mil.search import settings as search
from orangecontrib.mil.widgets.learning import warm_up

helpers.PAYS_AFTER = float("inf")  # a helper process would not see what a test has patched
WARM = Future()  # and a rehearsal in the background would
WARM.set_result(None)
warm_up.really_started, warm_up.started = warm_up.started, lambda: WARM

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all that Orange and Qt have imported


@pytest.fixture(scope="session")
def musk():
    return make_bags(load_dataset("musk1"), by="molecule")


@pytest.fixture
def brief_ensembles(monkeypatch):
    """Fewer and shorter searches, to test what is done with an ensemble and not its skill."""
    brief = search.PoolSettings(n_searches=1, population_size=40, generations=2, feature_share=1.0)
    for name in "FULL_PLAN", "SCORECARD_PLAN":
        monkeypatch.setattr(search, name, (brief, replace(brief, side=-1)))
    for name in "CARD_SEARCH", "MIXED_CARD_SEARCH":
        monkeypatch.setattr(
            search, name, search.CardSettings(population_size=30, generations=2, revisions=0)
        )
    monkeypatch.setattr(search, "SUM_NEIGHBOURHOODS", replace(search.SUM_NEIGHBOURHOODS, n=50))


@pytest.fixture
def brief_methods(monkeypatch):
    """The same for the methods that take many steps, and the blend of them."""
    monkeypatch.setattr(blend, "InstanceForestLearner", partial(InstanceForestLearner, trees=5))
    monkeypatch.setattr(kernels, "TREES", 4)
    monkeypatch.setattr(miles, "STEPS", 40)
    monkeypatch.setattr(diverse_density, "STEPS", 30)
    monkeypatch.setattr(emdd, "ROUNDS", 12)
