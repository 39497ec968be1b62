import numpy as np
import pytest
from Orange.data import DiscreteVariable, Domain
from Orange.preprocess import Discretize, EntropyMDL, Normalize, RemoveNaNRows
from Orange.projection import PCA

from orangecontrib.mil import MILError, MILWarning, MOG3PMILearner, Rule, make_bags
from tests import planted
from tests.cases import R, accuracy, bags_of, rows_of, table_b


@pytest.fixture(scope="module")
def model():
    return MOG3PMILearner()(make_bags(table_b(), by="bag")).with_rule(Rule.parse(R))


def test_a_rule_fires_only_where_one_instance_meets_all_of_it(model):
    bags = make_bags(table_b(), by="bag")
    assert dict(zip(bags.get_column("bag"), model(bags), strict=True)) == {
        "P1": 1,
        "P2": 1,
        "N1": 0,
        "N2": 0,
    }
    assert [model(bag) for bag in bags] == model(bags).tolist()
    assert model(bags[:0], model.Probs).shape == (0, 2)


def test_witnesses_keep_their_metas_and_row_ids(model):
    rows = table_b()
    witnesses = model.witnesses(make_bags(rows, by="bag"))
    assert witnesses.X.tolist() == [[9, 9], [8, 8]]
    assert witnesses.get_column("note").tolist() == ["row 0", "row 2"]
    assert witnesses.ids.tolist() == rows.ids[[0, 2]].tolist()


def test_matches_that_fall_short_of_a_count_are_no_witnesses(model):
    bags = bags_of([[[9, 9], [9, 9], [0, 0]], [[9, 9], [0, 0]]], [1, 0], ["x", "y"])
    witnesses = model.with_rule(f"AT LEAST 2 instances: {R}").witnesses(bags)
    assert witnesses.get_column("note").tolist() == ["row 0", "row 1"]


def test_a_typed_rule_has_no_counts_until_it_is_evaluated(model):
    assert (model.chosen.tp, model.chosen.sensitivity, model.n_conditions) == (None, None, 2)
    [entry] = model.evaluate(make_bags(table_b(), by="bag"))
    assert (entry.rule, entry.tp, entry.fp, entry.tn, entry.fn) == (Rule.parse(R), 2, 0, 2, 0)


def test_a_rule_of_the_front_keeps_the_front_and_leaves_the_first_model_alone(musk):
    model = MOG3PMILearner()(musk)
    rule, other = model.rule, model.with_rule(model.front[0].rule)
    assert (other.front, other.chosen, model.rule) == (model.front, model.front[0], rule)
    assert accuracy(other, musk) == model.front[0].accuracy


@pytest.mark.parametrize(
    ("text", "cause"), [("z > 5", "no feature z"), ('x = "a"', "x is numeric")]
)
def test_a_typed_rule_must_suit_the_features(model, text, cause):
    with pytest.raises(MILError, match=cause):
        model.with_rule(Rule.parse(text))


def test_categories_go_by_name_and_a_bag_without_any_has_no_answer():
    train = bags_of([[[0]], [[1]]], [0, 1], [DiscreteVariable("site", ("A", "B"))])
    model = MOG3PMILearner()(train).with_rule('site != "A"')
    site = DiscreteVariable("site", ("C", "B", "A"))
    new = bags_of([[[0]], [[1]], [[2]], [[np.nan]], [[np.nan], [2]]], [0, 1, 0, 1, 0], [site])
    np.testing.assert_equal(model(new), [1, 1, 0, np.nan, 0])
    with pytest.warns(MILWarning, match='no value "a"'):
        model.with_rule('site = "a"')


def test_bags_that_lack_a_feature_are_refused_by_its_name(model):
    rows = table_b()
    without_y = rows.transform(
        Domain(rows.domain.attributes[:1], rows.domain.class_var, rows.domain.metas)
    )
    with pytest.raises(MILError, match='"y"'):
        model(make_bags(without_y, by="bag"))
    assert model.with_rule("x > 8.5")(make_bags(without_y, by="bag")).sum() == 2


def test_labels_that_the_model_does_not_know_are_refused(model):
    bags = bags_of([[[9, 9]], [[0, 0]]], [1, 0], ["x", "y"], classes=("0", "1"))
    with pytest.raises(MILError, match='"0" and "1"'):
        model.evaluate(bags)


def test_scores_rise_with_the_margin_of_the_deciding_instance(model):
    bags = bags_of([[[0, 0], [9, y]] for y in (1, 4, 5, 5.001, 6, 8)], [0, 1] * 3, ["x", "y"])
    scores = model(bags, model.Probs)[:, 1]
    assert (np.diff(scores) > 0).all()
    assert scores[2] < 0.5 < scores[3]


def pca(rows):
    projected = PCA(n_components=3)(rows)(rows)
    return rows.transform(
        Domain(projected.domain.attributes, rows.domain.class_var, rows.domain.metas)
    )


@pytest.mark.parametrize("transform", [Normalize(), Discretize(EntropyMDL()), pca])
def test_a_model_of_derived_features_gives_the_same_answers_on_raw_rows(transform):
    rows = rows_of(*planted.easy())
    raw, derived = make_bags(rows, by="bag"), make_bags(transform(rows), by="bag")
    for model in MOG3PMILearner()(derived), MOG3PMILearner(preprocessors=[transform])(raw):
        assert set(model.rule.features) <= set(model.derived_features)
        assert accuracy(model, raw) == 1
    model = MOG3PMILearner()(derived)
    np.testing.assert_allclose(model(raw, model.Probs), model(derived, model.Probs))


def test_preprocessors_see_the_training_instances_only():
    seen, bags = [], bags_of(*planted.easy())
    MOG3PMILearner(preprocessors=[lambda rows: seen.append(rows) or rows])(bags[:10])
    assert set(seen[0].get_column("bag")) == set(bags[:10].get_column("bag"))


def test_a_preprocessor_that_drops_instances_is_refused():
    arrays, labels = planted.easy()
    arrays[0][1, 1] = np.nan
    with pytest.raises(MILError, match="before MIL Data"):
        MOG3PMILearner(preprocessors=[RemoveNaNRows()])(bags_of(arrays, labels))
