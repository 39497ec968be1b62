"""Held-out figures on pure noise are at chance, whatever traps the study has."""

import numpy as np
import pytest
from Orange.evaluation import CrossValidation, CrossValidationFeature, TestOnTrainingData

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleRegressionLearner,
    cross_validate_front,
    methods,
)
from tests import cases
from tests.studies import bags_of, is_ill, noise, number, windows, with_patients

QUICK = MOG3PMILearner(population_size=30, generations=3)


def in_bag(frame):
    return frame.groupby("bag").cumcount().to_numpy()


def cytometer(frame, random):
    return frame.assign(**{"SSC-A": random.random(len(frame))})


def more_events(frame, random):
    kept = is_ill(frame) | (in_bag(frame) < 10)
    return cytometer(frame[kept], random)


TRAPS = [
    lambda f, r: with_patients(f, r.choice(["Patient", "donor", "Machine ID"])),
    lambda f, r: cytometer(f, r).assign(Time=r.random(len(f)) * (60 + 30 * is_ill(f))),
    lambda f, r: f.assign(cell_id=np.arange(len(f))),
    lambda f, r: f.assign(cellx=r.random(len(f)) * (800 + 400 * is_ill(f))),
    lambda f, r: f.assign(IC50=10 ** (r.random(40)[number(f)] - 2 * is_ill(f))),
    lambda f, r: f.assign(CD25=np.where(is_ill(f), r.normal(size=len(f)), np.nan)),
    lambda f, r: f.assign(status=np.where(is_ill(f), "case", "control")),
    more_events,
]


def test_studies_of_noise_with_random_traps_are_at_chance():
    random, aucs = np.random.default_rng(0), []
    for seed in range(16):
        frame = noise(40, 20, seed) if seed % 4 else windows(10, 4, 20, 2, seed)
        # Each trap is drawn twice at least. Windows have groups of their own.
        for trap in sorted({seed % 8, *random.integers(8, size=2)} - {0 if seed % 4 == 0 else -1}):
            frame = TRAPS[trap](frame, random)
        aucs.append(cross_validate_front(QUICK, bags_of(frame), folds=4).auc)
    assert 0.35 < np.mean(aucs) < 0.6 and max(aucs) < 0.9


def test_the_traps_would_flatter_if_the_guesses_were_taken_back():
    frame = with_patients(noise(40))
    for bags in (
        bags_of(frame, group=False, ignore="Patient"),
        bags_of(TRAPS[3](noise(40), np.random.default_rng(0)), use="cellx"),
    ):
        assert cross_validate_front(QUICK, bags, folds=4).auc > 0.8


def test_intervals_count_groups_and_so_cover_chance():
    learner, n_missed = methods.DissimilarityLearner(), 0
    for seed in range(12):
        frame = noise(60, 3, seed)
        frame = with_patients(frame, n_samples=5)
        frame[["a", "b"]] += np.random.default_rng(seed).normal(0, 9, (12, 2))[number(frame) // 5]
        result = cross_validate_front(learner, bags_of(frame), folds=2)
        low, high = result.intervals["accuracy"]
        assert high - low > 0.3 and low <= result.chosen.accuracy <= high
        n_missed += not low < 0.5 < high
    assert n_missed <= 2
    assert result.intervals.keys() == {"accuracy", "sensitivity", "specificity", "auc"}


@pytest.mark.usefixtures("brief_ensembles")
def test_the_interval_of_a_number_widens_with_groups():
    frame = with_patients(noise(40, 3))
    frame["ill"] = frame.groupby("bag")["a"].transform("sum") + number(frame) // 5 % 3 * 4
    learner = RuleRegressionLearner(max_rules=1)
    results = [
        cross_validate_front(learner, bags_of(frame, numeric=True, group=group), folds=2)
        for group in (None, False)
    ]
    grouped, apart = (np.ptp(np.log1p(-np.array(each.intervals["r2"]))) for each in results)
    assert grouped > apart and all(
        r.intervals["r2"][0] < r.r2 < r.intervals["r2"][1] for r in results
    )


def test_oranges_folds_cannot_part_a_group_unnoticed():
    frame = with_patients(noise(30, 4))
    bags = bags_of(frame, folds=3)
    with pytest.raises(MILError, match=r'"Patient".*by feature" and "fold"'):
        CrossValidation(k=3)(bags, [QUICK], suppresses_exceptions=False)
    for validation in CrossValidationFeature(feature=bags.domain["fold"]), TestOnTrainingData():
        assert not any(validation(bags, [QUICK]).failed)
    new_samples = bags_of(frame.assign(bag="later " + frame["bag"]))
    assert np.isfinite(QUICK(bags)(new_samples)).all()


def test_of_equally_accurate_rules_the_one_that_finds_a_rare_class_is_chosen():
    random = np.random.default_rng(2)
    x, is_high = random.random((1000, 3, 3)), random.random(1000) < 0.14
    x[is_high, 0, 0] += 1.2
    bags = cases.bags_of(x, is_high & (random.random(1000) < 0.5))
    counts = cross_validate_front(MOG3PMILearner(), bags, folds=5).chosen
    assert counts.sensitivity > 0.8 and counts.accuracy > 0.9
