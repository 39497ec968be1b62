"""Figures are called held out, or training figures, only on evidence."""

import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from Orange.data import StringVariable

from orangecontrib.mil import MOG3PMILearner, make_bags
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.report import wording
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.checks import cross_validate, kept_checks
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.exports import export
from orangecontrib.mil.report.html import methods_paragraph
from orangecontrib.mil.report.picks import Pick, choice_of
from orangecontrib.mil.report.review import review_of
from orangecontrib.mil.report.trust import fold_rules
from tests.cases import B, bags_of, rows_of
from tests.report.cases import LOOSE, bags_b, model_b, model_of, other_bags, potency_bags, slides


def notes(review, folds=None):
    figures = wording.figures(review, review.default_rule, folds, False)
    return {source: note for source, (_, note) in figures.items()}


def like_b(shift=0.0, ids="abcd"):
    labels, bags = zip(*B.values(), strict=True)
    rows = rows_of(np.add(bags, shift)[:, ::-1], labels, ["x", "y"], ids=list(ids))
    return make_bags(rows, by="bag")


def visits(patients, seed, **options):
    x = np.random.default_rng(seed).random((len(patients), 3, 1))
    rows = rows_of(x, np.arange(len(x)) % 2, ids=[f"{seed}-{i}" for i in range(len(x))])
    rows = rows.add_column(StringVariable("patient"), np.repeat(list(patients), 3), to_metas=True)
    return make_bags(rows, by="bag", **options)


def without_provenance(model):
    model.info = replace(model.info, provenance=None)
    return model


def fold_once(learner, bags):
    return cross_validate(learner, bags, 1, False, SILENT)


def kept_folds(kept, learner, bags):
    return kept_checks(kept, {}, learner, bags)[0]


def test_unseen_bags_that_give_the_training_counts_are_not_called_training():
    review = review_of(model_b(), data=like_b(0.1))
    counts = review.default_rule.counts
    assert counts[Source.DATA] == counts[Source.TRAINING]
    assert notes(review)[Source.DATA] == "Not the training bags."
    assert not review_of(model_b(), test=like_b(0.1)).overlap


def test_a_model_that_does_not_know_its_bags_only_voices_a_doubt():
    model = without_provenance(model_b())
    assert "May or may not" in notes(review_of(model, data=bags_b()))[Source.DATA]
    assert review_of(model, test=bags_b()).test_mirrors_training
    assert len(review_of(model, data=bags_b(), test=like_b()).overlap.bags) == 4


@pytest.mark.parametrize("data", [None, bags_b(), other_bags()])
def test_training_bags_under_new_ids_are_not_held_out(data):
    review = review_of(pickle.loads(pickle.dumps(model_b())), data=data, test=like_b()[1:])
    assert review.overlap.bags == ("b", "c", "d")
    assert "Optimistic" in notes(review)[Source.TEST]


def test_some_training_bags_on_data_are_counted():
    assert "from 3 of these" in notes(review_of(model_b(), data=like_b()[1:]))[Source.DATA]


@pytest.mark.parametrize("options", [{}, {"group": "patient", "folds": 2}])
def test_test_bags_from_training_patients_are_not_held_out(options):
    data = visits("AABBCCDD", 0, group="patient", folds=2)
    model = model_of(data, "f0 > 0.5")
    review = review_of(model, data=data, test=visits("DDEEFF", 1, **options))
    assert (
        '1 group with Data, so its figures may be optimistic.\nThey are "D"'
        in review.overlap.warning
    )
    assert "Optimistic" in notes(review)[Source.TEST]
    apart = visits("EEFFGG", 1, **options)
    assert notes(review_of(model, data=data, test=apart))[Source.TEST] == "Held-out bags."
    assert "if their groups are new" in notes(review_of(model, test=apart))[Source.TEST]


def test_equal_ids_on_other_instances_are_a_doubt_and_no_verdict():
    overlap = review_of(model_b(), data=bags_b(), test=like_b(0.1, B)).overlap
    assert not overlap
    assert overlap.doubt.startswith("4 bag ids")


def test_a_feature_that_gives_the_label_away_is_named_wherever_a_rule_uses_it():
    bags = potency_bags()
    review = review_of(model_of(bags, "pKi >= 7", "noise > 0.9"), data=bags)
    result = fold_once(MOG3PMILearner(generations=2), bags).result
    for form in description_of(review).export_formats:
        assert "label can be read from" in export(review, review.default_rule, form)
        assert "pKi" not in export(review, review.score_text("noise > 0.9"), form)
    assert "Not to be trusted" in notes(review, result)[Source.FOLDS]
    assert 'read from "pKi"' in wording.recurring_heading(review, result)


def test_kept_folds_are_taken_up_only_for_the_same_learner_and_bags():
    x, labels = np.random.default_rng(0).random((6, 3, 2)), [0, 1] * 3
    learner, bags = MOG3PMILearner(generations=1), bags_of(x, labels)
    folds = fold_once(learner, bags)
    kept = folds.literals()
    assert folds.number == 6
    assert kept_folds(kept, MOG3PMILearner(generations=1, n_jobs=2), bags_of(x, labels)) == folds
    assert kept_folds(kept, MOG3PMILearner(generations=1, random_state=1), bags) is None
    assert kept_folds(kept, MOG3PMILearner(generations=1, target_class="no"), bags) is None
    assert kept_folds(kept, learner, bags_of(x, labels[::-1])) is None
    x[5, 2, 1] += 1e-5
    assert kept_folds(kept, learner, bags_of(x, labels)) is None


def test_the_methods_give_data_settings_seed_folds_and_release():
    learner, bags = MOG3PMILearner(generations=2, random_state=5), slides()
    choice = choice_of(review_of(learner(bags), data=bags), Pick())
    text = methods_paragraph(choice, fold_once(learner, bags))
    for part in (
        '8 bags (4 "no", 4 "yes") of 40 instances each',
        "generations = 2, ",
        "random seed = 5",
        "automatically",
        "8-fold cross-validation",
        "accuracy was 100% (8 of 8, 68–100%)",
        "Orange3-MIL 0.",
    ):
        assert part in text
    assert "No held-out figures" in methods_paragraph(choice, None)


def test_the_methods_own_up_to_a_rule_that_was_chosen_by_hand():
    def methods(model, pick):
        return methods_paragraph(choice_of(review_of(model, data=bags_b()), pick), None)

    assert "picked from the front by hand" in methods(model_b(), Pick(LOOSE))
    assert "picked from the front by hand" in methods(model_b().with_rule(LOOSE), Pick())
    assert "written or edited by hand" in methods(model_b().with_rule("y > 1"), Pick())
    assert "an earlier release" in methods(without_provenance(model_b()), Pick())


def test_folds_that_order_the_same_conditions_otherwise_found_one_rule():
    texts = ["a > 1 AND b > 2", "a > 2 AND b > 1", "b > 2 AND a > 1", "a > 1 OR b > 2"]
    rules = tuple(f"ANY instance: {text}" for text in texts)
    listing = fold_rules(SimpleNamespace(rules=rules))
    assert list(listing.items) == [rules[0], rules[1], rules[3]]
    assert [listing.columns[0].text(rule) for rule in listing.items] == ["2", "1", "1"]
