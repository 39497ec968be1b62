import numpy as np
import pytest
from Orange.data import ContinuousVariable, Domain, Table

from orangecontrib.mil import MILError, MOG3PMILearner, make_bags
from tests.cases import table_b
from tests.report.cases import LOOSE, bags_b, model_b, planted_bags


def test_bags_have_their_matches_and_shares_also_where_the_rule_does_not_fire():
    model = model_b().with_rule("AT LEAST 2 instances: x > 1")
    described = model.describe_bags(bags_b())
    rows = zip(*map(described.get_column, ["bag", "Matches", "Share", "Prediction"]), strict=True)
    assert sorted(rows) == [
        ("N1", 1, 0.5, 0),
        ("N2", 1, 0.5, 0),
        ("P1", 1, 0.5, 0),
        ("P2", 2, 1, 1),
    ]


def test_a_match_is_a_match_in_any_bag_and_keeps_its_row():
    rows = table_b()
    described = model_b().with_rule(LOOSE).describe_instances(make_bags(rows, by="bag"))
    found = described[described.get_column("Match") == 1]
    assert sorted(found.ids) == list(rows.ids[rows.get_column("x") > 5])
    assert sorted(found.get_column("note")) == ["row 0", "row 2", "row 4"]
    assert described.domain.attributes == rows.domain.attributes


def test_what_is_known_of_bags_is_carried_along_and_keeps_its_name(tmp_path):
    bags = bags_b().add_column(ContinuousVariable("Score"), [7, 8, 9, 10], to_metas=True)
    model = model_b()
    model.describe_bags(bags).save(str(tmp_path / "bags.tab"))
    saved = Table(str(tmp_path / "bags.tab"))
    assert saved.get_column("Score").tolist() == [7, 8, 9, 10]
    np.testing.assert_allclose(saved.get_column("Score (1)"), model.bag_scores(bags))
    assert model.describe_instances(bags).get_column("Score")[::2].tolist() == [7, 8, 9, 10]


def test_bags_without_labels_and_no_bags_are_described_and_rows_are_refused():
    model, bags = model_b(), bags_b()
    unlabelled = bags.transform(Domain([], metas=bags.domain.metas))
    assert model.describe_bags(unlabelled).get_column("Prediction").tolist() == bags.Y.tolist()
    assert len(model.describe_instances(unlabelled)) == 8
    assert len(model.describe_bags(bags[:0])) == len(model.describe_instances(bags[:0])) == 0
    with pytest.raises(MILError, match="make_bags"):
        model.describe_bags(table_b())


def test_each_of_many_classes_has_its_own_shares():
    bags = planted_bags(3)
    model = MOG3PMILearner()(bags)
    described = model.describe_bags(bags)
    assert described.get_column("Prediction").tolist() == model(bags).tolist()
    assert described.get_column("Share (maybe)").tolist() == (0.2 * (bags.Y == 2)).tolist()
    assert model.describe_instances(bags).get_column("Match (yes)").sum() == 20
