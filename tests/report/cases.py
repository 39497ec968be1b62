"""Models with rules of our choosing, for the tests of the viewer and of what it computes."""

import numpy as np
from Orange.data import DiscreteVariable

from orangecontrib.mil import (
    MOG3PMILearner,
    MOG3PMIModel,
    Rule,
    RuleEnsembleLearner,
    RuleEnsembleModel,
    make_bags,
)
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.table import rule_features
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.provenance import Provenance
from orangecontrib.mil.learners.rule_based import rule_columns
from orangecontrib.mil.learners.weighing import Linear
from orangecontrib.mil.rules.stack import Stack, evidence
from orangecontrib.mil.search.problem import Found, Preference
from tests.cases import bags_of, rows_of, table_b

R = "ANY instance: x > 5 AND y > 5"
LOOSE = "ANY instance: x > 5"
STRICT = "ANY instance: x > 8.5 AND y > 8.5"


def model_of(bags, *texts):
    """A model whose front is these rules, counted on `bags` as if it had been trained on them."""
    features, learner = rule_features(bags), MOG3PMILearner()
    made = Provenance.of(bags[~np.isnan(bags.Y)], features, learner.settings)
    info = TrainingInfo(bags.domain.class_var, features, {}, learner, made)
    target = label_of(bags[~np.isnan(bags.Y)]).targets("yes")[0]

    def build(found):
        return MOG3PMIModel.of_search(info, target, found, (), Preference())

    entries = build([Found(Rule.parse(text), 0, 0, 0, 0) for text in texts]).evaluate(bags)
    return build([Found(e.rule, e.tp, e.fp, e.fn, e.fp) for e in entries])


def scorecard_of(bags, weights, intercept):
    """`weights` maps the text of each rule to its points."""
    rules, learner = [*map(Rule.parse, weights)], RuleEnsembleLearner(max_rules=len(weights))
    made = Provenance.of(bags, rule_features(bags), learner.settings)
    info = TrainingInfo(bags.domain.class_var, rule_features(bags), {}, learner, made)
    linear = Linear(np.outer([*weights.values()], [1, 0, 0, 0]), intercept)
    seen = evidence(Stack(rules, {}), rule_columns(info, bags, rules))
    return RuleEnsembleModel.of_fit(info, label_of(bags).targets("yes")[0], rules, linear, seen)


def bags_b():
    return make_bags(table_b(), by="bag")


def model_b():
    """R is right on all of table B, and so is the model's choice. The other two make one error."""
    return model_of(bags_b(), R, LOOSE, STRICT)


def other_bags():
    """R finds T1, misses T2 and clears T3."""
    bags = [[(7, 7), (0, 0)], [(1, 1), (6, 4.5), (4, 3)], [(2, 9)]]
    return make_bags(rows_of(bags, [1, 1, 0], ["x", "y"], ids=["T1", "T2", "T3"]), by="bag")


def marked_up_bags():
    features = ["a<b", "<b>x</b>", DiscreteVariable("size", ("<5", "big"))]
    bags = [[(9, 9, 0)], [(8, 1, 0), (7, 7, 1)], [(1, 1, 1)], [(1, 9, np.nan)]]
    rows = rows_of(bags, [1, 1, 0, 0], features, ids=["<i>1</i>", "a&amp;b", "{x}", "n"])
    return make_bags(rows, by="bag")


def planted_bags(n_classes=2, n_bags=60):
    """A bag of class k > 0 has an instance that is high in feature k - 1."""
    random = np.random.default_rng(0)
    bags, labels = random.random((n_bags, 5, 3)).round(2), np.arange(n_bags) % n_classes
    for bag, label in zip(bags, labels, strict=True):
        bag[2, label - 1] += 2 * (label > 0)
    return bags_of(bags, labels, classes=("no", "yes", "maybe")[:n_classes])


def potency_bags():
    """The label is pKi >= 7, and pKi has one value in each bag."""
    potencies = np.linspace(4, 10, 30)
    bags = np.random.default_rng(0).random((30, 4, 2))
    bags[..., 1] = potencies[:, None]
    return bags_of(bags, potencies >= 7, ["noise", "pKi"], target_class="yes", use="pKi")


def slides(n_bags=8, size=40):
    """Cells with two markers and a position. The odd bags have a corner of high cells."""
    x = np.random.default_rng(0).random((n_bags, size, 4)).round(3) * [8, 8, 100, 50]
    x[1::2, : size // 4, :2] += 10
    rows = rows_of(x, np.arange(n_bags) % 2, ["a", "b", "cell x", "cell y"])
    return make_bags(rows, by="bag", ignore=["cell x", "cell y"])
