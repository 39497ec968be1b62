"""Fitting a sum of rules to a number, or to the martingale residuals of a time to an event.

A scorecard is searched for. The full ensemble weighs a great many rules that were made without the
labels, and mixes in a scorecard as far as the held-out bags bear it out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, cast

import numpy as np

from orangecontrib.mil.bags.folds import deal_folds, groups_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.bags.labels.survival import Survival
from orangecontrib.mil.hazards import cox
from orangecontrib.mil.jobs import call, one_blas_thread, run_jobs
from orangecontrib.mil.learners.mixing import shares_by_error
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.naming import terms_of_populations
from orangecontrib.mil.learners.ridge import RidgeData, ridge
from orangecontrib.mil.learners.rule_based import rule_columns
from orangecontrib.mil.learners.steering import restater_for
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.learners.weighing import without_twins
from orangecontrib.mil.learners.weighted import require_room, training_chunks
from orangecontrib.mil.metrics import centred_within
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import conditions_of
from orangecontrib.mil.rules.stack import Stack
from orangecontrib.mil.rules.sums import COUNT, FIRES, SHARE, VALUE, Term, values_of_terms
from orangecontrib.mil.search.finishing.terms import LUCK, TermTuner, weighed
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import searched_kinds
from orangecontrib.mil.search.refined.blind import Neighbourhoods, neighbourhoods, word_rules
from orangecontrib.mil.search.refined.terms import SumRequest, SumSettings, search_sum

FOLDS = 5
MIXED_TERMS = 8
MOST_BLIND = 1_800  # SQLite takes 2,000 sums in one query
SURPLUS, FEW_BAGS, FEW_INSTANCES = 3, 2_000, 50_000  # small data gets more rules to choose among
BLIND_FORMS = (("any", FIRES), ("count", COUNT), ("any", FIRES), ("share", SHARE))
# Added to each term's own, for its scale.
LEAST_SPREAD = {FIRES: 1.0, COUNT: 0.05, SHARE: 0.2, VALUE: 0.0}
SEARCHED_BAGS, SEARCHED_INSTANCES = (500, 4_000), 200_000  # of large data, a sample is searched
ROUNDING = 0.03  # a scorecard's weights are rounded to this share of the labels' spread, or finer
STEPS = 0.15, 0.4, 0.6, 0.85  # the quantiles at which sums and means get a step
DIGITS = 4  # of the weights of a full ensemble

SUM_NEIGHBOURHOODS = Neighbourhoods(1_800, (2, 5, 8, 10), (0.3, 0.6))
SUM_SEARCH = SumSettings(population_size=150, generations=10, revisions=1)
MIXED_SUM_SEARCH = SumSettings(population_size=60, generations=4, revisions=0)


class Sum(NamedTuple):
    """On the scale of the label's response."""

    terms: list[Term]
    term_values: np.ndarray  # (bags, terms)
    weights: np.ndarray
    intercept: float


def fit_sum(
    index: Index, training: Training, info: TrainingInfo, seeds: tuple[int, int], progress: Progress
) -> tuple[dict[str, Any], np.ndarray | None]:
    """What the model keeps and, of a full ensemble, the training bags' held-out predictions."""
    label, n_rules = training.label, info.learner.max_rules
    fitter, held_out = _Fitter(index, training, info, seeds), None
    with one_blas_thread():
        if n_rules is None:
            fitted, held_out = fitter.full(progress)
        else:
            fitted = fitter.scorecard(n_rules, progress)
            if named := terms_of_populations(training, fitter.quantifiers, fitted.terms):
                fitted = fitter.weighed(named[:n_rules], progress.at(1))
                fitted = fitter.restated(fitted, progress.at(1))
        if not isinstance(label, Numbers):
            return _as_hazards(fitted, cast(Survival, label), held_out), None
        learned = _in_own_unit(fitted, label, is_scorecard=n_rules is not None)
    return learned, None if held_out is None else label.centre + label.spread * held_out


class _Fitter:
    def __init__(
        self, index: Index, training: Training, info: TrainingInfo, seeds: tuple[int, int]
    ) -> None:
        self.index, self.training, self.info, self.seeds = index, training, info, seeds
        self.y = training.label.residuals
        self.quantifiers = searched_kinds(index.problem.steering.allowed(info.learner.allowed))
        n = len(self.y)
        enough = np.clip(n * SEARCHED_INSTANCES // len(index.problem.rows), *SEARCHED_BAGS)
        self.sample = np.random.default_rng(seeds).permutation(n) < enough

    def request(
        self, n_terms: int, how: SumSettings, number: int, seen: np.ndarray | bool = True
    ) -> SumRequest:
        seeds = (*self.seeds, number)
        return SumRequest(self.y, self.sample & seen, n_terms, self.quantifiers, how, seeds)

    def scorecard(self, n_terms: int, progress: Progress) -> Sum:
        """A mean that was taken first can hide the steps or counts that it only follows. So one
        with sums or means has to beat one that was sought without them."""
        request, found = self.request(n_terms, SUM_SEARCH, 0), list[Sum]()
        for measures in (self.training.measures, None):
            step = progress.at(1) if found else progress
            terms = search_sum(self.index, measures, request, step.part(0, 0.9))
            fitted = self.finished(terms, request.seen, step.part(0.9, 1))
            found.append(self.restated(fitted, progress.at(1)))
            if all(term.form != VALUE for term in terms):
                break
        return min(found, key=self._loss)

    def _loss(self, fitted: Sum) -> float:
        """In units of χ²."""
        left = self.y - self.within_batches(fitted.term_values) @ fitted.weights
        n_choices = sum(1 + rule.n_conditions + (form == VALUE) for rule, form in fitted.terms)
        return len(left) * np.log(left.var() + 1e-12) + LUCK * n_choices

    def finished(self, terms: list[Term], seen: np.ndarray, progress: Progress) -> Sum:
        within = self.index.problem.steering.within
        n_fixed = len([*conditions_of(within)]) if within else 0
        instances = rule_columns(self.info, self.training.bags[seen], [t.rule for t in terms])
        terms = TermTuner(instances, self.y[seen], n_fixed, progress).finished(terms)
        return self.weighed(terms, progress)

    def weighed(self, terms: list[Term], progress: Progress) -> Sum:
        term_values = self.term_values(terms, progress)
        weights, _ = weighed(terms, self.within_batches(term_values), self.y)
        return Sum(terms, term_values, weights, float(-term_values.mean(axis=0) @ weights))

    def restated(self, fitted: Sum, progress: Progress) -> Sum:
        """An attribute outside has a say in empty bags too, so the terms are weighed anew."""
        restate = restater_for(self.training, self.index.problem)
        kept = without_twins([term.rule for term in fitted.terms], fitted.term_values)
        terms = [
            Term(restate(rule) if form == FIRES else restate.inside(rule), form)
            for rule, form in (fitted.terms[i] for i in kept)
        ]
        return self.weighed(terms, progress)

    def within_batches(self, term_values: np.ndarray) -> np.ndarray:
        """As if all batches had the same means."""
        if not (batches := self.training.label.batches).any():
            return term_values
        return centred_within(term_values, batches) + term_values.mean(axis=0)

    def full(self, progress: Progress) -> tuple[Sum, np.ndarray | None]:
        """With its held-out answers."""
        bags, y = self.training.bags, self.y
        fold_of = deal_folds(
            groups_of(bags, FOLDS), self.training.label.strata(), FOLDS, self.seeds[0]
        )
        hidden = [fold_of == k for k in np.unique(fold_of) if fold_of.any()]
        requests = [
            self.request(MIXED_TERMS, MIXED_SUM_SEARCH, number, seen)
            for number, seen in enumerate([True, *(~fold for fold in hidden)])
        ]
        n_jobs = self.info.learner.n_jobs
        jobs: list[Callable] = [partial(_Fitter.blind, hidden=hidden, plan=SUM_NEIGHBOURHOODS)]
        jobs += [partial(_Fitter.search, request=request) for request in requests]
        (many, of_many), whole, *of_folds = run_jobs(
            call, self, jobs, n_jobs, progress.part(0, 0.9)
        )
        few = self.finished(whole, self.sample, progress.part(0.9, 0.95))
        if not hidden:  # one group has all the bags
            return few, None
        of_few = np.empty(len(y))
        for fold, terms in zip(hidden, of_folds, strict=True):
            term_values = self.within_batches(self.term_values(terms, progress.at(0.95)))
            weights, intercept = weighed(terms, term_values[~fold], y[~fold])
            of_few[fold] = term_values[fold] @ weights + intercept
        held_out = np.column_stack([of_few, of_many])
        shares = shares_by_error(held_out, y)
        parts = [(share, part) for share, part in zip(shares, (few, many), strict=True) if share]
        whole = Sum(
            [term for _, part in parts for term in part.terms],
            np.hstack([part.term_values for _, part in parts]),
            np.concatenate([share * part.weights for share, part in parts]),
            sum(share * part.intercept for share, part in parts),
        )
        return whole, held_out @ shares

    def search(self, request: SumRequest, progress: Progress) -> list[Term]:
        """For a full ensemble, whose sums and means are among its blind terms."""
        return search_sum(self.index, None, request, progress)

    def blind(
        self, hidden: list[np.ndarray], plan: Neighbourhoods, progress: Progress
    ) -> tuple[Sum, np.ndarray]:
        """With its held-out answers."""
        rng = np.random.default_rng((*self.seeds, 1))
        words = [rule for tier in word_rules(self.index, rng)[:1] for rule in tier]
        n_instances = len(self.index.problem.rows)
        if len(self.y) <= FEW_BAGS and n_instances <= FEW_INSTANCES:
            plan = replace(plan, n=SURPLUS * plan.n)
        boxes = neighbourhoods(self.index, rng, plan)
        forms = cycle(form for needed, form in BLIND_FORMS if needed in self.quantifiers)
        terms = [*dict.fromkeys(map(Term, [*words, *boxes], forms))][: max(plan.n, MOST_BLIND)]
        summed = self.training.measures.blind_rules
        terms += [Term(rule, VALUE) for rule in summed()]
        terms += [Term(rule, FIRES) for rule in summed(STEPS) if "any" in self.quantifiers]
        term_values = self.term_values(terms, progress.part(0, 0.6))
        form_of, centres = np.array([term.form for term in terms], str), term_values.mean(axis=0)
        factors, spreads = np.zeros(len(terms)), term_values.std(axis=0)
        for form, least in LEAST_SPREAD.items():  # each form has a say by its number of terms
            own = (form_of == form) & (spreads > 0)
            factors[own] = 1 / (spreads[own] * (form != FIRES) + least)
            factors[own] *= np.sqrt(own.mean() / (np.sum((factors * spreads)[own] ** 2) + 1e-12))
        inputs = ((self.within_batches(term_values) - centres) * factors).astype(np.float32)
        labels = RidgeData(self.y, np.ones(len(inputs)), hidden)
        weights, held_out = ridge(inputs, labels, progress.at(0.6))
        kept = np.argsort(-np.abs(weights) * factors * spreads, kind="stable")[:MOST_BLIND]
        if len(kept) < len(terms):  # the weightiest learn to give the answers of all
            answers = RidgeData(inputs @ weights, labels.weights, [])
            weights[kept] = ridge(inputs[:, kept], answers, progress.at(0.9))[0]
        weights = (weights * factors)[kept]
        whole = Sum(
            [terms[i] for i in kept], term_values[:, kept], weights, -centres[kept] @ weights
        )
        return whole, held_out

    def term_values(self, terms: Sequence[Term], progress: Progress) -> np.ndarray:
        rules, forms = [term.rule for term in terms], [term.form for term in terms]
        require_room(len(self.y), len(terms))
        stack, parts = Stack(rules, self.info.scales), training_chunks(self.index.problem, rules)
        if any(rule.outside for rule in rules):  # the search has no attributes of empty bags
            parts = iter([(slice(None), rule_columns(self.info, self.training.bags, rules))])
        return np.vstack([values_of_terms(stack, forms, own, progress) for _, own in parts])


def one_line(term: Term, values: np.ndarray, label: Label) -> dict[str, Any]:
    """What the model of one term keeps."""
    centred = centred_within(values, label.batches)
    weight = np.array([centred @ label.residuals / (centred @ centred or 1.0)])
    fitted = Sum([term], values[:, None], weight, float(-values.mean() * weight[0]))
    if isinstance(label, Numbers):
        return _in_own_unit(fitted, label, is_scorecard=True)
    return _as_hazards(fitted, cast(Survival, label), None)


def _as_hazards(fitted: Sum, label: Survival, held_out: np.ndarray | None) -> dict[str, Any]:
    """A scorecard's terms are weighed anew, by Cox. A full ensemble is only scaled."""
    if held_out is None:
        weights = cox(label.lifetimes, fitted.term_values)
        steps = np.minimum(np.abs(weights) / 1000, 1e-4)
    else:
        weights = fitted.weights * label.calibration(held_out)[0]
        steps = np.abs(weights) * 10.0 ** (1 - DIGITS)
    weights = np.array([*map(_rounded, weights, steps)])
    totals = np.unique(fitted.term_values @ weights, return_counts=True)
    cuts, below = (totals[0][1:] + totals[0][:-1]) / 2, np.cumsum(totals[1])[:-1]
    middle = cuts[np.abs(below - len(label.y) / 2).argmin()] if len(cuts) else totals[0][0]
    return _kept(fitted, label, weights, round(-float(middle), 4) + 0.0)


def _in_own_unit(fitted: Sum, label: Numbers, *, is_scorecard: bool) -> dict[str, Any]:
    """Rounded too: the model predicts with the numbers that it prints."""
    term_values = fitted.term_values
    exact, spreads = fitted.weights * label.spread, term_values.std(axis=0)
    if not is_scorecard:
        steps = np.abs(exact) * 10.0 ** (1 - DIGITS)
    else:
        steps = np.minimum(ROUNDING * label.spread / (spreads + 1e-9), np.abs(exact) / 10)
    weights = np.array([*map(_rounded, exact, steps)]) * (spreads > 0)
    intercept = label.centre + fitted.intercept * label.spread
    intercept += (exact - weights) @ term_values.mean(axis=0)
    intercept = _rounded(intercept, ROUNDING * label.spread / (1 if is_scorecard else 100))
    return _kept(fitted, label, weights, intercept)


def _kept(fitted: Sum, label: Label, weights: np.ndarray, intercept: float) -> dict[str, Any]:
    term_values = fitted.term_values
    spreads = term_values.std(axis=0) * np.abs(weights)
    kept = np.argsort(-spreads, kind="stable")[: np.count_nonzero(spreads)]
    terms = [fitted.terms[i] for i in kept]
    return label.kept | {
        "rules": tuple(t.rule if t.form == SHARE else t.rule.plainest() for t in terms),
        "forms": tuple(term.form for term in terms),
        "weights": weights[kept],
        "spreads": spreads[kept],
        "intercept": intercept,
        "errors": label.figures(term_values @ weights + intercept),
    }


def _rounded(value: float, step: float) -> float:
    """To the power of ten at or below the step."""
    return round(float(value), -int(np.floor(np.log10(step)))) if step > 0 else 0.0
