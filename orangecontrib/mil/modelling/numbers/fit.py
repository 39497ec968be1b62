"""Fitting a sum of rules to a numeric label.

A scorecard is searched for. The full ensemble weighs a great many rules that were made without the
labels, and mixes in a scorecard as far as the held-out bags bear it out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.data.amounts import label_codes
from orangecontrib.mil.data.folds import deal_folds, groups_of
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.ensemble.absences import searched
from orangecontrib.mil.modelling.ensemble.parts import require_room
from orangecontrib.mil.modelling.ensemble.ridge import Labels, ridge
from orangecontrib.mil.modelling.ensemble.shared import runs
from orangecontrib.mil.modelling.mixing import shares_by_error
from orangecontrib.mil.modelling.numbers.labels import Errors
from orangecontrib.mil.modelling.numbers.model import RuleRegressionModel
from orangecontrib.mil.modelling.numbers.tuning import Tuner, weighed
from orangecontrib.mil.modelling.rule_based import rule_columns
from orangecontrib.mil.modelling.running.blas import one_blas_thread
from orangecontrib.mil.modelling.running.jobs import call, is_light, run_jobs, stage
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.tree import conditions_of
from orangecontrib.mil.rules.weighted.stack import Stack
from orangecontrib.mil.rules.weighted.sums import COUNT, FIRES, SHARE, Term, amounts_of
from orangecontrib.mil.search import settings
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.refined.blind import neighbourhoods, word_rules
from orangecontrib.mil.search.sums.cards import Card, search_card

FOLDS = 5
MIXED_TERMS = 8
MOST_BLIND = 1_800  # SQLite takes 2,000 sums in one query
SURPLUS, FEW_BAGS, FEW_INSTANCES = 3, 2_000, 50_000  # small data gets more rules to choose among
BLIND_FORMS = (("any", FIRES), ("count", COUNT), ("any", FIRES), ("share", SHARE))
LEAST_SPREAD = {FIRES: 1.0, COUNT: 0.05, SHARE: 0.2}  # added to each amount's own, for its scale
SEARCHED_BAGS, SEARCHED_INSTANCES = (500, 4_000), 200_000  # of large data, a sample is searched
ROUNDING = 0.03  # a scorecard's weights are rounded to this share of the labels' spread, or finer
DIGITS = 4  # of the weights of a full ensemble


class Sum(NamedTuple):
    """On the scale of the aims."""

    terms: list[Term]
    amounts: np.ndarray  # (bags, terms)
    weights: np.ndarray
    intercept: float


def fit_sum(
    index: Index, training: Training, frame: Frame, seeds: tuple[int, int], report: Checkpoint
) -> RuleRegressionModel:
    fitter = _Fitter(index, training, frame, seeds)
    with one_blas_thread():
        if frame.learner.max_rules is None:
            return _model(fitter.full(report), training, frame)
        card = fitter.card(frame.learner.max_rules, settings.CARD_SEARCH, 0)
        terms = fitter.search(card, stage(report, 0, 0.9))
        return _model(fitter.finished(terms, card.seen, stage(report, 0.9, 1)), training, frame)


class _Fitter:
    def __init__(
        self, index: Index, training: Training, frame: Frame, seeds: tuple[int, int]
    ) -> None:
        self.index, self.training, self.frame, self.seeds = index, training, frame, seeds
        self.aims, self.quantifiers = training.numbers.aims, searched(frame.learner.allowed)
        n = len(self.aims)
        enough = np.clip(n * SEARCHED_INSTANCES // len(index.problem.rows), *SEARCHED_BAGS)
        self.sample = np.random.default_rng(seeds).permutation(n) < enough

    def card(
        self, n_terms: int, how: settings.CardSettings, number: int, seen: np.ndarray | bool = True
    ) -> Card:
        seeds = (*self.seeds, number)
        return Card(self.aims, self.sample & seen, n_terms, self.quantifiers, how, seeds)

    def finished(self, terms: list[Term], seen: np.ndarray, report: Checkpoint) -> Sum:
        within = self.index.problem.steering.within
        n_fixed = len([*conditions_of(within)]) if within else 0
        instances = rule_columns(self.frame, self.training.bags[seen], [t.rule for t in terms])
        terms = Tuner(instances, self.aims[seen], n_fixed, lambda: report(0)).finished(terms)
        amounts = self.amounts(terms, report)
        return Sum(terms, amounts, *weighed(terms, amounts, self.aims))

    def full(self, report: Checkpoint) -> Sum:
        bags, aims = self.training.bags, self.aims
        fold_of = deal_folds(groups_of(bags, FOLDS), label_codes(bags), FOLDS, self.seeds[0])
        hidden = [fold_of == k for k in np.unique(fold_of) if fold_of.any()]
        cards = [
            self.card(MIXED_TERMS, settings.MIXED_CARD_SEARCH, number, seen)
            for number, seen in enumerate([True, *(~fold for fold in hidden)])
        ]
        n_jobs = self.frame.learner.n_jobs
        jobs: list[Callable] = [
            partial(_Fitter.blind, hidden=hidden, plan=settings.SUM_NEIGHBOURHOODS)
        ]
        jobs += [partial(_Fitter.search, card=card) for card in cards]
        (many, of_many), whole, *of_folds = run_jobs(
            call, self, jobs, n_jobs, stage(report, 0, 0.9), light=is_light(bags)
        )
        few = self.finished(whole, self.sample, stage(report, 0.9, 0.95))
        if not hidden:  # one group has all the bags
            return few
        of_few = np.empty(len(aims))
        for fold, terms in zip(hidden, of_folds, strict=True):
            amounts = self.amounts(terms, stage(report, 0.95, 0.95))
            weights, intercept = weighed(terms, amounts[~fold], aims[~fold])
            of_few[fold] = amounts[fold] @ weights + intercept
        held_out = np.column_stack([of_few, of_many])
        shares = shares_by_error(held_out, aims)
        numbers, name = self.training.numbers, bags.domain.class_var.name
        self.training.held_out[name] = numbers.centre + numbers.spread * (held_out @ shares)
        parts = [(share, part) for share, part in zip(shares, (few, many), strict=True) if share]
        return Sum(
            [term for _, part in parts for term in part.terms],
            np.hstack([part.amounts for _, part in parts]),
            np.concatenate([share * part.weights for share, part in parts]),
            sum(share * part.intercept for share, part in parts),
        )

    def search(self, card: Card, report: Checkpoint) -> list[Term]:
        return search_card(self.index, card, report)

    def blind(
        self, hidden: list[np.ndarray], plan: settings.Neighbourhoods, report: Checkpoint
    ) -> tuple[Sum, np.ndarray]:
        """With its held-out answers."""
        rng = np.random.default_rng((*self.seeds, 1))
        words = [rule for tier in word_rules(self.index, rng)[:1] for rule in tier]
        n_instances = len(self.index.problem.rows)
        if len(self.aims) <= FEW_BAGS and n_instances <= FEW_INSTANCES:
            plan = replace(plan, n=SURPLUS * plan.n)
        boxes = neighbourhoods(self.index, rng, plan)
        forms = cycle(form for needed, form in BLIND_FORMS if needed in self.quantifiers)
        terms = [*dict.fromkeys(map(Term, [*words, *boxes], forms))][: max(plan.n, MOST_BLIND)]
        amounts = self.amounts(terms, stage(report, 0, 0.6))
        form_of, centres = np.array([term.form for term in terms], str), amounts.mean(axis=0)
        factors, spreads = np.zeros(len(terms)), amounts.std(axis=0)
        for form, least in LEAST_SPREAD.items():  # each form has a say by its number of terms
            own = (form_of == form) & (spreads > 0)
            factors[own] = 1 / (spreads[own] * (form != FIRES) + least)
            factors[own] *= np.sqrt(own.mean() / (np.sum((factors * spreads)[own] ** 2) + 1e-12))
        inputs = ((amounts - centres) * factors).astype(np.float32)
        labels = Labels(self.aims, np.ones(len(inputs)), hidden)
        weights, held_out = ridge(inputs, labels, lambda: report(0.6))
        kept = np.argsort(-np.abs(weights) * factors * spreads, kind="stable")[:MOST_BLIND]
        if len(kept) < len(terms):  # the weightiest learn to give the answers of all
            answers = Labels(inputs @ weights, labels.weights, [])
            weights[kept] = ridge(inputs[:, kept], answers, lambda: report(0.9))[0]
        weights = (weights * factors)[kept]
        whole = Sum([terms[i] for i in kept], amounts[:, kept], weights, -centres[kept] @ weights)
        return whole, held_out

    def amounts(self, terms: Sequence[Term], report: Checkpoint) -> np.ndarray:
        rules, forms = [term.rule for term in terms], [term.form for term in terms]
        require_room(len(self.aims), len(terms))
        stack, parts = Stack(rules, self.frame.scales), runs(self.index.problem, rules)
        return np.vstack([amounts_of(stack, forms, own, lambda: report(0)) for _, own in parts])


def _model(fitted: Sum, training: Training, frame: Frame) -> RuleRegressionModel:
    """In the label's unit, and rounded: the model predicts with the numbers that it prints."""
    numbers, amounts = training.numbers, fitted.amounts
    exact, spreads = fitted.weights * numbers.spread, amounts.std(axis=0)
    if frame.learner.max_rules is None:
        steps = np.abs(exact) * 10.0 ** (1 - DIGITS)
    else:
        steps = np.minimum(ROUNDING * numbers.spread / (spreads + 1e-9), np.abs(exact) / 10)
    weights = np.array([*map(_rounded, exact, steps)]) * (spreads > 0)
    intercept = numbers.centre + fitted.intercept * numbers.spread
    intercept += (exact - weights) @ amounts.mean(axis=0)
    intercept = _rounded(
        intercept, ROUNDING * numbers.spread / (1 if frame.learner.max_rules else 100)
    )
    spreads *= np.abs(weights)
    kept = np.argsort(-spreads, kind="stable")[: np.count_nonzero(spreads)]
    learned = {
        "rules": tuple(fitted.terms[i].rule for i in kept),
        "forms": tuple(fitted.terms[i].form for i in kept),
        "weights": weights[kept],
        "spreads": spreads[kept],
        "intercept": intercept,
        "middle": numbers.middle,
        "errors": Errors.of(amounts @ weights + intercept, training.bags.Y),
    }
    return RuleRegressionModel(frame, frame.class_var.name, learned)


def _rounded(value: float, step: float) -> float:
    """To the power of ten at or below the step."""
    return round(float(value), -int(np.floor(np.log10(step)))) if step > 0 else 0.0
