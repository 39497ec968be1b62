import re

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable

from tests.helpers import features_of, findings, quiet_bags, rows_of

PKI = np.random.default_rng(0).uniform(4, 10, 60).round(2)
EVERY = np.arange(60)


def bags_with(values, labels, size=4, var=None, sparse=False):
    """Noise, and a feature "z" that has one of `values` in each bag."""
    ids = np.arange(len(labels)).repeat(size)
    x = np.random.default_rng(1).random((len(ids), 2))
    rows = rows_of(ids, x, np.asarray(labels, float)[ids], classes="abcdef")
    rows = rows.add_column(var or ContinuousVariable("z"), np.asarray(values, float)[ids])
    return quiet_bags(rows.to_sparse() if sparse else rows)


TELLING = {
    "a threshold": (PKI, PKI >= 7),
    "a threshold, in twelve bags": (EVERY[:12] * 0.3, EVERY[:12] >= 6),
    "a rare class": (PKI, PKI >= 9.2),
    "a range": (PKI, abs(PKI - 7) < 1.5),
    "many classes": (PKI, PKI.astype(int) % 6),
    "exceptions": (PKI, (PKI >= 7) ^ (EVERY % 15 == 0)),
    "missing values": (np.where(EVERY % 4, PKI, np.nan), PKI >= 7),
    "missing labels": (PKI, np.where(EVERY % 4, PKI >= 7, np.nan)),
    "a dose": (EVERY % 4 * 2.5, EVERY % 4 > 0),
    "a dose of the treated only": (np.where(EVERY % 3, np.nan, PKI), EVERY % 3 == 0),
    "numbered batches": (EVERY // 3, EVERY // 3 % 2),
}


def telling_features(bags):
    """Those that are set aside for having one value in each bag, which tells the label."""
    finding = findings(bags).get("set-aside")
    named, is_said, _ = (finding.message if finding else "").partition(
        " It has one value in each bag"
    )
    return tuple(re.findall('"(.*?)"', named)) if is_said else ()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("case", TELLING)
def test_a_feature_of_whole_bags_that_decides_the_label_is_set_aside(case, sparse):
    bags = bags_with(*TELLING[case], sparse=sparse)
    assert telling_features(bags) == ("z",)
    assert [var.name for var in features_of(bags)] == ["x", "y"]


def test_named_batches_with_an_exception_are_found_but_names_of_bags_are_not():
    var, labels = DiscreteVariable("z", [f"run {i}" for i in EVERY]), (EVERY % 6 < 3) ^ (EVERY == 7)
    assert telling_features(bags_with(EVERY % 6, labels, var=var)) == ("z",)
    assert telling_features(bags_with(EVERY, EVERY < 30, var=var)) == ()


def test_noise_in_features_of_whole_bags_seldom_raises_the_alarm():
    random, alarms = np.random.default_rng(0), 0
    for n_bags in [4, 8, 12, 20, 60] * 12:
        x = np.column_stack([random.random((n_bags, 3)), random.integers(0, 3, (n_bags, 3))])
        ids = np.arange(n_bags).repeat(2)
        alarms += bool(telling_features(quiet_bags(rows_of(ids, x[ids], ids % 2, "abcdef"))))
    assert alarms <= 1


def test_what_instances_tell_is_no_giveaway():
    assert telling_features(bags_with(PKI, PKI >= 7, size=1)) == ()
    ids, positive = EVERY.repeat(3), (EVERY % 10 == 0).repeat(3)
    for marker in ([0, 1, 0], [1, 0, 1]):
        x = (np.tile(marker, 60) * positive)[:, None] * 1.0
        assert telling_features(quiet_bags(rows_of(ids, x, positive))) == ()
