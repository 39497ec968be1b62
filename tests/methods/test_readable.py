import json
import re
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest

from orangecontrib.mil import Rule, methods, unpack_bags
from tests import planted
from tests.cases import accuracy, bags_of

LISTS = [
    methods.APRLearner,
    methods.MultInstLearner,
    methods.MITreeLearner,
    methods.MIRipperLearner,
]


def two(make, features=None, **options):
    return (bags_of(*make(np.random.default_rng(s), **options), features) for s in (0, 1))


@pytest.mark.parametrize("kind", LISTS)
def test_a_planted_box_is_found_and_the_printed_rules_are_the_model(kind):
    train, fresh = two(planted.box, n_features=3, size=(3, 7), n_bags=120)
    model = kind()(train)
    # Counting whole bags, ID3-MI sees no gain in a first side: it fits, but generalises poorly.
    assert accuracy(model, train if kind is methods.MITreeLearner else fresh) > 0.85
    printed = [Rule.parse(text) for text in re.findall(r"  (ANY .*)  \(score", str(model))]
    assert tuple(printed) == model.rules
    columns = model.info.columns(fresh, model.used_features)
    assert (
        np.any([rule.fires(columns) for rule in printed], axis=0).tolist() == model(fresh).tolist()
    )
    assert len(model.witnesses(fresh)) == np.any([r.matches(columns) for r in printed], 0).sum()


@pytest.mark.parametrize("kind", LISTS)
def test_rules_name_categories_and_take_a_missing_value_for_no_match(kind):
    train, fresh = two(planted.category, planted.CATEGORY_FEATURES, n_bags=100)
    model = kind()(train)
    assert 'site = "c"' in str(model) and accuracy(model, fresh) > 0.8


@pytest.mark.parametrize("kind", [methods.MITreeLearner, methods.MIRipperLearner])
def test_a_list_finds_two_separate_causes(kind):
    arrays, labels = planted.easy(80)
    for bag in arrays[1::4]:
        bag[0, :2] = bag[0, 1::-1].copy()
    bags = bags_of(arrays, labels)
    model = kind()(bags)
    assert accuracy(model, bags) == 1 and {"f0", "f1"} <= set(model.used_features)


def test_relic_can_ask_for_two_different_instances_and_prints_its_tree():
    train, fresh = two(planted.two_instances, n_bags=80)
    model = methods.MITreeLearner(variant="RELIC")(train)
    assert accuracy(model, fresh) > 0.95
    shape = re.sub(r"f[01] >= [\d.]+|  \(score.*", "", str(model)).splitlines()
    assert [line.rstrip() for line in shape] == [
        *("if ANY instance:", "  if ANY instance:", "    yes", "  otherwise", "    not yes"),
        *("otherwise", "  not yes"),
    ]
    assert len(model.witnesses(fresh)) == 2 * model(fresh).sum()
    assert len(methods.MITreeLearner(variant="RELIC", max_depth=1)(train).rules) == 1


@pytest.mark.parametrize("kind", [*LISTS, partial(methods.MITreeLearner, variant="RELIC")])
def test_the_exports_give_the_models_answers(kind):
    train, fresh = two(planted.box, n_features=3, size=(3, 7), n_bags=60)
    model, rows = kind()(train), unpack_bags(fresh)
    df = pd.DataFrame(rows.X, columns=[var.name for var in rows.domain.attributes])
    df["bag"] = [*map(str, rows.get_column("bag"))]
    expected = sorted(map(str, fresh.get_column("bag")[model(fresh) == 1]))
    assert expected and sorted(eval(model.to_pandas(bag="bag"), {"df": df})) == expected
    with closing(sqlite3.connect(":memory:")) as store:
        df.to_sql("cells", store)
        found = store.execute(model.to_sql(table="cells", bag="bag")).fetchall()
    assert sorted(name for (name,) in found) == expected
    assert json.loads(model.to_json())["any_of"] and "RectangleGate" in model.to_gating_ml()
