"""The add-on is imported only within functions, so that the process that hands out the tests, and
has the others wait for it, need not import Orange."""

import gc
import os
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import settings

# Test processes share the cores, so that a library's own threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or the garbage collector walks again and again through all that Orange and Qt hold."""
    gc.freeze()
    gc.set_threshold(100_000, 50, 100)


@pytest.fixture(scope="module", autouse=True)
def _forget_earlier_modules():
    """Or each full collection, as when a workflow is closed, walks through all that they left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _no_warm_up():
    """A rehearsal in the background would see what a test has patched."""
    from orangecontrib.mil.widgets.learning import warm_up

    (done := Future()).set_result(None)
    warm_up.really_started, warm_up.started = warm_up.started, lambda: done


@pytest.fixture(scope="session")
def musk():
    from orangecontrib.mil import load_dataset, make_bags

    return make_bags(load_dataset("musk1"), by="molecule")


@pytest.fixture
def brief_ensembles(monkeypatch):
    """Fewer and shorter searches, to test what is done with an ensemble and not its skill."""
    from orangecontrib.mil.learners import ensemble_fit, regression_fit
    from orangecontrib.mil.search.refined.pool import PoolSettings
    from orangecontrib.mil.search.refined.terms import SumSettings

    brief = PoolSettings(n_searches=1, population_size=40, generations=2, feature_share=1.0)
    for name in "FULL_BATCHES", "SCORECARD_BATCHES":
        monkeypatch.setattr(ensemble_fit, name, (brief, replace(brief, side=-1)))
    for name in "SUM_SEARCH", "MIXED_SUM_SEARCH":
        monkeypatch.setattr(
            regression_fit, name, SumSettings(population_size=30, generations=2, revisions=0)
        )
    monkeypatch.setattr(
        regression_fit, "SUM_NEIGHBOURHOODS", replace(regression_fit.SUM_NEIGHBOURHOODS, n=50)
    )


@pytest.fixture
def brief_methods(monkeypatch):
    """The same for the methods that take many steps, and the blend of them."""
    from orangecontrib.mil.methods import bag_kernel, blend, diverse_density, miles, summary_forest

    monkeypatch.setattr(
        blend, "InstanceForestLearner", partial(blend.InstanceForestLearner, trees=5)
    )
    monkeypatch.setattr(bag_kernel, "TREES", 4)
    monkeypatch.setattr(summary_forest, "TREES", 20)
    monkeypatch.setattr(miles, "STEPS", 40)
    monkeypatch.setattr(diverse_density, "STEPS", 30)
    monkeypatch.setattr(diverse_density, "ROUNDS", 12)
