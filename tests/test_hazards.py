"""The statistics of survival, against lifelines."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import logrank_test
from lifelines.utils import concordance_index

from orangecontrib.mil.hazards import (
    Lifetimes,
    concordance,
    concordance_interval,
    cox,
    kaplan_meier,
    log_rank,
)


def drawn(seed, n=70, n_strata=1):
    """With many ties, in the times and in the columns."""
    random = np.random.default_rng(seed)
    x = np.column_stack([random.integers(2, size=n), random.integers(0, 30, n), random.random(n)])
    times = np.ceil(random.exponential(6 * np.exp(-x @ [0.7, 0.03, 0])))
    return Lifetimes(times, random.random(n) < 0.7, random.integers(n_strata, size=n)), x


@pytest.mark.parametrize(("seed", "n_strata"), [(0, 1), (1, 1), (2, 3)])
def test_cox_coefficients(seed, n_strata):
    data, x = drawn(seed, n_strata=n_strata)
    frame = pd.DataFrame(x, columns=[*"abc"]).assign(**data._asdict())
    fit = CoxPHFitter().fit(frame, "times", "events", strata="strata")
    np.testing.assert_allclose(cox(data, x), fit.params_, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_concordance_log_rank_and_curves(seed):
    data, x = drawn(seed)
    (times, events, _), flags = data, x[:, 0] == 1
    for risks in x.T:
        assert concordance(data, risks) == pytest.approx(concordance_index(times, -risks, events))
    test = logrank_test(times[flags], times[~flags], events[flags], events[~flags])
    assert log_rank(data, flags) == pytest.approx(test.p_value)
    own, fit = kaplan_meier(times, events), KaplanMeierFitter().fit(times, events)
    np.testing.assert_allclose(own.survival, fit.predict(own.times), atol=1e-12)
    np.testing.assert_array_equal(own.at_risk(own.times), fit.event_table["at_risk"][1:])


def test_a_rule_that_orders_all_events_gets_a_finite_weight():
    data = Lifetimes(np.arange(20.0), np.arange(20) < 10, np.zeros(20, int))
    assert 2 < cox(data, 1.0 * data.events[:, None])[0] < 10


def test_the_interval_of_a_useless_score_holds_a_half_nineteen_times_in_twenty():
    ends = [concordance_interval(d, x[:, 2], np.arange(70)) for d, x in map(drawn, range(200))]
    assert 0.91 <= np.mean([low < 0.5 < high for low, high in ends]) <= 0.985
