"""What a model says of instances when its rule fires on their absence."""

import pickle

import numpy as np
import pandas as pd
import pytest
from Orange.data import DiscreteVariable

from orangecontrib.mil import MILError, MILWarning
from tests.cases import bags_of
from tests.report.cases import model_of, scorecard_of
from tests.rules.stores import in_duckdb, in_sqlite

KINDS = ("T", "B", "NK")
ROWS = [[(9, 0), (8, 1), (1, 2)], [(9, 1), (1, 0)], [(1, 2), (np.nan, 0)], [(7, 2), (6, 2)]]
BAGS = bags_of(ROWS, [0, 1, 1, 0], ["x", DiscreteVariable("kind", KINDS)])
MODEL = model_of(BAGS, "AT MOST 1 instance: x > 5")


def scorecard(intercept, weights):
    return scorecard_of(BAGS, weights, intercept)


def test_matches_are_marked_and_add_up_but_score_low_and_are_no_witnesses():
    model = pickle.loads(pickle.dumps(MODEL))
    instances = model.describe_instances(BAGS)
    matches = instances.get_column("Match") == 1
    assert model(BAGS).tolist() == [0, 1, 1, 0]
    assert matches.tolist() == (instances.get_column("x") > 5).tolist()
    assert model.describe_bags(BAGS).get_column("Matches").tolist() == [2, 1, 0, 2]
    assert (instances.get_column("Score") < 0.5).tolist() == matches.tolist()
    assert len(model.witnesses(BAGS)) == 0


@pytest.mark.parametrize(
    ("quantifier", "counts"),
    [("AT MOST 1 instance", True), ("NO instance", False), ("AT MOST 10% of instances", False)],
)
def test_only_a_count_is_doubted_on_bags_of_another_size(quantifier, counts):
    large = bags_of([[(1, 0)] * 50], [1], list(MODEL.features))
    assert bool(MODEL.with_rule(f"{quantifier}: x > 5").size_note(large)) == counts


def test_a_list_is_checked_against_the_features_values():
    with pytest.warns(MILWarning, match='no value "t" and "DC" in the training data'):
        MODEL.with_rule('kind IN ("t", "B", "DC")')
    with pytest.raises(MILError, match="x is numeric"):
        MODEL.with_rule('x IN ("1")')


@pytest.mark.parametrize("weight", [2.0, -2.0])
def test_a_scorecard_says_the_same_with_a_rule_as_with_its_denial(weight):
    other = {'kind IN ("T", "B")': 1.0}
    absent = scorecard(-0.45, {"AT MOST 1 instance: x > 5": weight} | other)
    present = scorecard(-0.45 + weight, {"AT LEAST 2 instances: x > 5": -weight} | other)
    np.testing.assert_allclose(absent.totals(BAGS), present.totals(BAGS))
    np.testing.assert_allclose(absent.instance_scores(BAGS), present.instance_scores(BAGS))
    assert absent.instance_scores(BAGS)[-2:].tolist() == [-weight / 2] * 2
    assert list(absent.witnesses(BAGS).ids) == list(present.witnesses(BAGS).ids) != []


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb])
def test_a_scorecards_query_gives_points_to_a_bag_that_has_no_match(run):
    model = scorecard(
        -0.45, {"NO instance: x > 5": 2.0, 'AT MOST 50% of instances: kind NOT IN ("B")': 1.0}
    )
    rows = [(i, x, KINDS[kind]) for i, bag in enumerate(ROWS) for x, kind in bag]
    frame = pd.DataFrame(rows, columns=["bag", "x", "kind"])
    assert run(model, frame) == np.flatnonzero(model(BAGS)).tolist() == [1, 2]
