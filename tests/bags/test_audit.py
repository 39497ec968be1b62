import warnings

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable

from orangecontrib.mil import MILWarning, audit_bags, load_dataset, make_bags
from tests.helpers import features_of, findings, quiet_bags, read_text, rows_of


def noise(sizes=(4,) * 20):
    """The first half of the bags are positive."""
    ids = np.repeat(np.arange(len(sizes)), sizes)
    return rows_of(ids, np.random.default_rng(0).random((len(ids), 2)), ids < len(sizes) / 2)


@pytest.mark.parametrize("name", ["musk1", "planted2d"])
def test_sound_data_has_no_findings(name):
    assert audit_bags(make_bags(load_dataset(name))) == ()


@pytest.mark.parametrize("sparse", [False, True])
def test_duplicates_are_found_whatever_the_order_of_their_rows(sparse):
    x = [[1, 2], [3, 0], [3, 0], [1, 2], [1, 0], [3, 2], [2, 1], [0, 3]]
    rows = rows_of("aabbccdd", x, [0, 0, 1, 1, 0, 0, 1, 1])
    finding = findings(quiet_bags(rows.to_sparse() if sparse else rows))["duplicate-bags"]
    assert finding.bags == ("a", "b")
    assert "labels differ" in finding.message


def test_bag_size_that_gives_the_class_away_is_found():
    assert findings(quiet_bags(noise())) == {}
    message = findings(quiet_bags(noise([9] * 10 + [3] * 10)))["size-gives-class"].message
    assert "AUC 1.00" in message


@pytest.mark.parametrize(
    ("var", "column", "found"),
    [
        (ContinuousVariable("z"), np.arange(80), True),
        (ContinuousVariable("z"), np.arange(80) // 4, True),
        (ContinuousVariable("z"), np.arange(80) // 40, True),
        (DiscreteVariable("z", "abcd"), np.arange(80) // 20, True),
        (ContinuousVariable("z"), np.arange(80) % 4, False),
        (ContinuousVariable("z"), np.arange(80) // 4 * 7 % 20, False),
        (DiscreteVariable("z", "abcd"), np.arange(80) // 4 % 4, False),
    ],
)
def test_a_serial_number_or_a_copy_of_the_label_is_set_aside(var, column, found):
    bags = quiet_bags(noise().add_column(var, column))
    assert ("set-aside" in findings(bags)) == found == (var not in features_of(bags))


def test_one_class_a_lone_positive_and_single_instances_are_told():
    bags = quiet_bags(noise([1] * 20))
    assert findings(bags).keys() == {"single-instances"}
    assert "one-class" in findings(bags[10:])
    assert findings(bags[9:])["rare-class"].bags == ("9",)


def test_idle_columns_times_and_lookalike_values_are_told(tmp_path):
    lines = [f"b{i // 3},{i}.5,7,,2024-01-{i + 10},{'Left' if i else 'left'}" for i in range(9)]
    found = findings(quiet_bags(read_text(tmp_path, "\n".join(["bag,x,k,e,t,site", *lines]))))
    assert '"k" and "e"' in found["constant-features"].message
    assert '"t"' in found["time-features"].message
    assert '"Left" and "left"' in found["similar-values"].message


def test_every_column_that_rules_cannot_use_is_listed_with_its_reason():
    rows = noise().add_column(ContinuousVariable("position"), np.ones(80))
    rows = rows.add_column(ContinuousVariable("depth"), np.arange(80.0), to_metas=True)
    for i in range(6):
        rows = rows.add_column(StringVariable(f"remark {i}"), [f"r{k}" for k in range(80)])
    with warnings.catch_warnings(action="error", category=MILWarning):
        bags = make_bags(rows, by="bag", ignore="position")
    bags = bags.transform(Domain(bags.domain[:3], bags.domain.class_var, bags.domain.metas))
    bags = bags.add_column(ContinuousVariable("PC1"), np.ones(20))
    messages = [found.message for found in audit_bags(bags) if found.kind == "unused-columns"]
    reasons = {"position": "asked", "depth": "metas", "remark 5": "text", "y": "no summary"}
    for name, reason in (reasons | {"PC1": "added to the bags"}).items():
        assert [reason in message for message in messages if f'"{name}"' in message] == [True]
    assert not any('"x"' in message or '"bag"' in message for message in messages)


def test_a_feature_that_varies_only_inside_one_bag_is_not_constant():
    column = np.zeros(80)
    assert "constant-features" in findings(
        quiet_bags(noise().add_column(ContinuousVariable("z"), column))
    )
    column[41] = 1
    assert findings(quiet_bags(noise().add_column(ContinuousVariable("z"), column))) == {}
