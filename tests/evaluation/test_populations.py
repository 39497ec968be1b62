import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from orangecontrib.mil import MILWarning, MOG3PMILearner, find_populations, make_bags, unpack_bags
from tests.studies import bags_of, blood, changing


def test_two_populations_that_rise_are_both_listed_with_their_figures():
    frame, kinds = changing(B=2.5, CD8=2.5)
    found = find_populations(bags := bags_of(frame))
    assert len(found) <= 3
    for kind in ("B", "CD8"):
        (population,) = (p for p in found if f1_score(kinds == kind, p.matches(bags)) > 0.95)
        shares = (kinds == kind).reshape(16, -1).mean(axis=1)
        assert population.shares == pytest.approx(
            {"no": shares[::2].mean(), "yes": shares[1::2].mean()}, abs=0.005
        )
        low, high = population.interval
        assert 1 < low < population.fold_change < high and low < 2.5 / 1.33 < high
        assert population.p_value < 0.01 and population.mirrors is None
        assert np.mean(population.model(bags) == bags.Y) > 0.9
        assert str(pickle.loads(pickle.dumps(population))) == str(population)


def test_a_fall_that_only_makes_room_for_a_rise_is_said_to_mirror_it():
    first, *others = find_populations(bags_of(changing(B=4)[0]))
    assert "CD19 >=" in first.conditions
    assert [(each.fold_change < 1, each.mirrors) for each in others] == [(True, first.conditions)]


def test_a_population_that_falls_is_named_and_not_its_complement():
    bags = bags_of(changing(B=0.3)[0])
    first = find_populations(bags)[0]
    assert "CD19 >=" in first.conditions and first.fold_change < 0.5
    assert str(MOG3PMILearner()(bags).rule).startswith("AT MOST")


def test_matches_follow_the_rows_in_any_order():
    frame, _ = changing(B=3)
    bags = bags_of(frame.sample(frac=1, random_state=0))
    matches = find_populations(bags)[0].matches(bags)
    assert f1_score(unpack_bags(bags).get_column("CD19") > 3, matches) > 0.98


def test_few_studies_with_no_effect_list_anything():
    listed = [bool(find_populations(bags_of(changing(seed=s, size=100)[0]))) for s in range(20)]
    assert sum(listed) <= 3


def test_a_difference_between_centres_is_no_population():
    centre = np.arange(24) % 2 ^ (np.arange(24) >= 20)
    base = np.where(centre[:, None], [4, 1, 1, 1], 1)
    frame, _ = changing(24, base=base, columns={"centre": np.array(["A", "B"])[centre]})
    assert find_populations(bags_of(frame)) == []
    assert find_populations(bags_of(frame, batch=False, ignore="centre"))


def test_pairs_show_a_rise_that_the_donors_differences_hide():
    base = np.random.default_rng(1).lognormal(0, 0.7, (12, 4)).repeat(2, axis=0)
    donors = {"donor": [f"D{i // 2}" for i in range(24)]}
    frame, kinds = changing(24, size=1000, base=base, columns=donors, B=1.7)
    bags = bags_of(frame)
    assert f1_score(kinds == "B", find_populations(bags)[0].matches(bags)) > 0.95
    assert MOG3PMILearner()(bags).rule.features == ("CD19",)
    assert find_populations(bags_of(frame.drop(columns="donor"))) == []


def test_bags_of_one_patient_are_no_further_evidence():
    frame, _ = changing(B=3, columns={"patient": [f"P{i % 4}" for i in range(16)]})
    with pytest.warns(MILWarning, match="only 6 ways"):
        assert find_populations(bags_of(frame)) == []


def test_within_a_parent_a_share_is_one_of_that_parent():
    t_cells = np.random.default_rng(2).lognormal(0, 0.9, (16, 1)) ** [0, 1, 1, 0]
    frame, kinds = changing(size=1500, base=t_cells, CD8=2.5)
    bags = bags_of(frame)
    first = next(p for p in find_populations(bags, within="CD3 >= 3") if p.fold_change > 1)
    assert first.shares["no"] == pytest.approx(12 / 37, abs=0.04)
    assert f1_score(kinds == "CD8", first.matches(bags)) > 0.95
    for learner in MOG3PMILearner(within="CD3 >= 3"), MOG3PMILearner():
        model = learner(bags)
        assert "WITHIN CD3 >= " in str(model.rule) and np.mean(model(bags) == bags.Y) == 1


def test_a_population_goes_with_a_number():
    dose = np.linspace(0, 3, 16)
    frame, _ = blood(np.array([[5 * 2**d, 25, 12, 53] for d in dose]), dose=dose)
    bags = bags_of(frame, label="dose", numeric=True)
    first = find_populations(bags)[0]
    assert "CD19 >=" in first.conditions and first.fold_change > 1.4
    assert list(first.shares) == ["low dose", "high dose"]
    assert np.corrcoef(first.model(bags), dose)[0, 1] > 0.85


def test_of_three_classes_each_population_names_its_own():
    kind = np.arange(24) % 3
    weights = np.array([[10, 25, 12, 53], [40, 25, 12, 53], [10, 25, 45, 53]])[kind]
    found = find_populations(bags_of(blood(weights, ill=np.array([*"xyz"])[kind])[0]))
    assert {p.target: p.rule.features[-1] for p in found[:2]} == {"y": "CD19", "z": "CD8"}


def test_a_sharp_gate_with_many_matches_does_not_give_way_to_a_broad_population():
    rng = np.random.default_rng(0)
    x, bag = rng.random((40 * 3000, 8)), np.arange(40 * 3000) // 3000
    is_rare = (bag % 2 == 1) & (rng.random(len(x)) < 0.008)
    x[is_rare, :6] *= 0.35
    rows = pd.DataFrame(x).add_prefix("m").assign(bag=bag, sick=bag % 2)
    model = MOG3PMILearner()(bags := make_bags(rows, by="bag", label="sick"))
    matches = model.describe_instances(bags).get_column("Match") > 0
    assert is_rare[matches & (bag % 2 == 1)].mean() > 0.6
