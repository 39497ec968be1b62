import pickle

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.mil import MILError, MOG3PMILearner, cross_validate_front
from orangecontrib.mil.bags.copies import bag_digests
from orangecontrib.mil.bags.folds import group_names, groups_of
from tests.helpers import findings, folds_of, four_bags, quiet_bags, read_text, rows_of

TABLE = "bag,x,site,flag\na,1.5,l,0\na,0,r,1\nb,,r,0\nb,-2,,0\n"


def noise(picks):
    """Bag i has the instances and the label of the random bag `picks[i]`."""
    random = np.random.default_rng(0)
    x, y = random.random((60, 4, 6)), random.permutation(60) % 2
    ids = np.arange(len(picks)).repeat(4)
    return rows_of(ids, x[picks].reshape(-1, 6), y[picks].repeat(4), names="abcdef")


def is_split(folds, picks):
    return len(set(zip(folds, picks, strict=True))) > len(set(picks))


def test_a_digest_goes_by_the_values_of_the_instances_alone(tmp_path):
    rows = read_text(tmp_path, TABLE)
    digests = bag_digests(quiet_bags(rows)).tolist()
    other = read_text(
        tmp_path,
        "flag,site,bag,x\n1,r,u,-0.0\n0,l,u,1.5\n0,,v,-2\n0,r,v,\n2,a,w,3\n2,a,w,4\n2,a,w,5\n2,a,w,6\n2,a,w,7\n",
    )
    assert bag_digests(quiet_bags(other)).tolist()[:2] == digests
    assert bag_digests(quiet_bags(rows.to_sparse())).tolist() == digests
    assert bag_digests(pickle.loads(pickle.dumps(quiet_bags(rows)))[::-1]).tolist() == digests[::-1]


def test_digests_are_those_that_saved_models_hold(tmp_path):
    assert bag_digests(quiet_bags(read_text(tmp_path, TABLE))).tolist() == [
        1470974137849622427,
        17445944868076520378,
    ]


def test_a_digest_forgives_the_last_digit_that_another_processor_gives_but_not_a_second():
    def digest(x):
        return bag_digests(quiet_bags(rows_of([0, 0, 1, 1], x)))[0]

    x = np.arcsinh([[1.0, 20], [-300, 4000], [1, 2], [3, 4]])
    assert digest(np.nextafter(x, 0)) == digest(x) == digest(np.nextafter(x, np.inf))
    assert digest(x + 1e-5) != digest(x)
    assert digest(x + 1.7e9) != digest(x + 1.7e9 + 1)


def test_bags_that_differ_in_any_way_have_different_digests():
    bags = [[[1, 2], [3, 4]], [[1, 4], [3, 2]], [[2, 1], [4, 3]], [[-1, -2], [3, 4]]]
    bags += [[[1, 2], [3, 4], [0, 0]], [[1, 2], [3, 4], [3, 4]], [[0, 0]], [[0, np.nan]]]
    ids = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
    assert len(set(bag_digests(quiet_bags(rows_of(ids, np.vstack(bags)))))) == len(bags)


def test_digests_can_go_by_a_models_features_in_bags_of_several_tables():
    bags = quiet_bags(four_bags())
    wider = quiet_bags(four_bags().add_column(ContinuousVariable("z"), np.arange(1, 9)))
    both = Table.concatenate([bags, wider.transform(bags.domain)])[[4, 0, 5, 1]]
    assert len(set(bag_digests(both))) == 4
    assert bag_digests(both, ["y", "x"]).tolist() == bag_digests(bags)[[0, 0, 1, 1]].tolist()


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize(
    "picks", [np.tile(np.arange(60), 2), np.random.default_rng(1).integers(0, 60, 180)]
)
def test_copied_noise_is_cross_validated_near_chance(picks, before):
    bags = quiet_bags(noise(picks)) if before else quiet_bags(noise(np.arange(60)))[picks]
    assert not is_split(folds_of(bags, 5), picks)
    assert not is_split(groups_of(bags), picks)
    counts = cross_validate_front(MOG3PMILearner(), bags, folds=3).chosen
    assert (counts.tp + counts.tn) / len(bags) < 0.66


def test_copies_join_their_groups_in_the_fold_column():
    picks = np.r_[np.arange(40), 0, 2, 4, 6]
    patients = np.arange(44) // 2
    rows = noise(picks).add_column(ContinuousVariable("patient"), patients.repeat(4))
    bags = quiet_bags(rows, group="patient")
    for folds in (bags.get_column("fold"), folds_of(bags, 10, 3)):
        assert not is_split(folds, picks) and not is_split(folds, patients)
        assert len(set(folds)) == 10


def test_the_finding_on_copies_names_a_cure_that_works():
    picks = np.tile(np.arange(30), 2)
    message = findings(quiet_bags(noise(picks)))["duplicate-bags"].message
    assert "the bag id" in message and "Cross validation by feature" in message
    assert not is_split(quiet_bags(noise(picks), group="bag").get_column("fold"), picks)


def test_too_few_different_bags_are_refused_unless_they_are_alike_by_chance():
    with pytest.raises(MILError, match=r"4 labelled bags\. Bags that have the same instances"):
        folds_of(quiet_bags(noise(np.arange(40) % 4)), 5)
    coins = rows_of(range(20), np.arange(20)[:, None] % 2.0, np.arange(20) % 2)
    assert np.bincount(folds_of(quiet_bags(coins), 5)).tolist() == [4] * 5


def test_each_bag_has_the_name_of_its_declared_group():
    who = DiscreteVariable("who", ["u", "v"])
    rows = four_bags().add_column(who, [0, 0, 1, 1, 0, 0, np.nan, np.nan])
    bags = quiet_bags(rows, group="who")
    assert group_names(bags) == ["u", None, "u", "v"]
    assert group_names(bags.transform(Domain([], metas=bags.domain.metas[:1]))) == [None] * 4
