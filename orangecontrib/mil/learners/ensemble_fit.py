"""Fitting an ensemble for classes: searching, reading the evidence, weighing and calibrating.

The bags are dealt into folds, and each search is blind to one. That makes the searches differ, and
it leaves for each fold some rules that have never seen it, on which the odds are calibrated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.design import matched_weights
from orangecontrib.mil.bags.folds import deal_folds, groups_of
from orangecontrib.mil.jobs import MOST_FOR_TURNS, call, one_blas_thread, run_jobs
from orangecontrib.mil.learners.mixing import weights_by_auc
from orangecontrib.mil.learners.ridge import RidgeData, weigh_by_tier, weigh_evenly
from orangecontrib.mil.learners.weighing import (
    Linear,
    bag_weights,
    pick_rules,
    weigh_all,
    weigh_few,
    weigh_fired,
    without_twins,
)
from orangecontrib.mil.learners.weighted import require_room, training_chunks
from orangecontrib.mil.metrics import auc_within, calibration, platt_loss
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import OPPOSITE
from orangecontrib.mil.rules.quantifiers import (
    SHARE_DECIMALS,
    Aggregate,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Quantifier,
)
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.stack import EVIDENCE_KINDS, Stack, evidence
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import AT_MOST, searched_kinds
from orangecontrib.mil.search.refined.blind import Neighbourhoods, neighbourhoods, word_rules
from orangecontrib.mil.search.refined.pool import Pool, PoolSettings, SearchRun, search_batches
from orangecontrib.mil.search.refined.votes import feature_odds

FOLDS = 5
BLIND_PLACE = 1  # among the jobs: it needs the GIL, and the first fold soon does not
FEW_BAGS = 500  # with more, weighing the rules takes long calls too
LEAST_POINTS = 0.2  # of a scorecard's first rule, so that rounding never leaves it empty
BLENDS = (0.0, 0.5, 0.9)  # the scorecard's share of a full ensemble
BLEND_COST = 4.0  # the held-out log-loss that a whole scorecard has to save

MAX_SLOPE = 5.0  # of the calibration


BLENDED_RULES = 5


NEIGHBOURHOODS = Neighbourhoods(300, (1, 3, 8, 12, 12), (0.8, 1.2))
# A concept of several features is seldom within one sample of them.
_ALL_FEATURES = PoolSettings(n_searches=1, population_size=200, generations=25, feature_share=1.0)
# The searches of each fold.
FULL_BATCHES = (
    PoolSettings(n_searches=1, population_size=150, generations=16, feature_share=1.0),
    PoolSettings(n_searches=2, population_size=200, generations=8),
    PoolSettings(n_searches=3, population_size=60, generations=4),
    PoolSettings(n_searches=3, population_size=60, generations=4, side=-1),
)
SCORECARD_BATCHES = (
    _ALL_FEATURES,
    PoolSettings(n_searches=5, population_size=200, generations=10),
    PoolSettings(n_searches=2, population_size=200, generations=10, side=-1),
)


@dataclass(frozen=True, eq=False)
class Context:
    """What all the jobs of one fit read. It may go to other processes, so it holds no table."""

    index: Index
    allowed: tuple[str, ...]  # the names of the quantifiers
    max_rules: int | None
    balanced: bool  # whether the two classes weigh the same
    blocks: np.ndarray  # (bags,) within which the classes are compared

    def weights(self, positive: np.ndarray, bags: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Of some of the bags, from the flags of all."""
        return bag_weights(positive[bags], self.balanced, self.blocks[bags])

    @property
    def n_few(self) -> int:
        """The rules of the scorecard, of which a full ensemble blends one in too."""
        return self.max_rules or BLENDED_RULES


class Component(NamedTuple):
    """Rules that were weighed together."""

    rules: list[Rule]
    linear: Linear
    evidence: np.ndarray  # (bags, rules, kinds)
    held_out: np.ndarray  # (bags,): by rules and weights that never saw the bag, or else NaN

    def rescaled(self, slope: float, intercept: float) -> "Component":
        linear = Linear(self.linear.coefficients * slope, self.linear.intercept * slope + intercept)
        return self._replace(linear=linear, held_out=self.held_out * slope + intercept)


@dataclass(frozen=True, eq=False)
class FoldSearch:
    positive: np.ndarray  # (bags,)
    hidden: np.ndarray  # (bags,)
    batches: tuple[PoolSettings, ...]
    seeds: tuple[int, ...]


class FoldResult(NamedTuple):
    """Only a full ensemble has `rules`, `evidence` and `of_all`, in the order of the pool."""

    batches: list[np.ndarray]  # the chains of each
    of_few: np.ndarray  # (hidden bags,) log-odds, by a scorecard
    of_all: np.ndarray | None = None
    rules: list[Rule] | None = None
    evidence: np.ndarray | None = None


class Extras(NamedTuple):
    """What the rules of one target have beside the searches."""

    named: Callable[[list[Rule]], list[Rule]]  # those of populations, if they beat the given ones
    summed: list[Rule]  # of sums and means. Those of a full ensemble were made without the labels
    restate: Callable[[Rule], Rule]


class Plan(NamedTuple):
    """The searches for one class against the rest."""

    positive: np.ndarray
    extras: Extras
    hidden: list[np.ndarray]  # flags for the bags of each fold
    jobs: list[Callable]  # one for each fold, and perhaps one for the blind components

    @property
    def hidden_bags(self) -> np.ndarray:
        """Their numbers, fold after fold."""
        return np.concatenate([np.flatnonzero(fold) for fold in self.hidden])


def fit_ensembles(
    context: Context,
    bags: Table,
    targets: Sequence[tuple[np.ndarray, tuple[int, int], Extras]],
    n_jobs: int | None,
    progress: Progress,
) -> list[Component]:
    """For each target, which is the flags of its bags, its seeds, and its extras."""
    groups = groups_of(bags, FOLDS)
    plans = [_plan(context, groups, *target) for target in targets]
    jobs = [job for plan in plans for job in plan.jobs]
    in_turns = context.index.values.codes.size <= MOST_FOR_TURNS and len(groups) <= FEW_BAGS
    done = iter(run_jobs(call, context, jobs, n_jobs, progress.part(0, 0.9), in_turns=in_turns))
    weigh = _scorecard if context.max_rules else _full
    fits = []
    for i, plan in enumerate(plans):
        own = progress.part(0.9, 1).part(i / len(plans), (i + 1) / len(plans))
        with one_blas_thread():
            fits.append(weigh(plan, [next(done) for _ in plan.jobs], context, own))
    return fits


def _plan(
    context: Context,
    groups: np.ndarray,
    positive: np.ndarray,
    seeds: tuple[int, int],
    extras: Extras,
) -> Plan:
    fold_of = deal_folds(groups, positive.astype(int), FOLDS, seeds[0])
    # A fold that holds a whole class cannot be hidden.
    hidden = [(fold_of == k) & (len(np.unique(positive[fold_of != k])) == 2) for k in range(FOLDS)]
    batches = FULL_BATCHES if context.max_rules is None else SCORECARD_BATCHES
    jobs: list[Callable] = [
        partial(search_fold, fold=FoldSearch(positive, own, batches, (*seeds, k)))
        for k, own in enumerate(hidden)
    ]
    can_validate = np.any(hidden, axis=0).all()
    if context.max_rules is None and can_validate and "any" in searched_kinds(context.allowed):
        weights = context.weights(positive)
        data = RidgeData(np.where(positive, 1.0, -1.0), weights, hidden)
        blind = partial(
            blind_components, data=data, drawn=NEIGHBOURHOODS, seeds=seeds, summed=extras.summed
        )
        jobs.insert(BLIND_PLACE, blind)
    return Plan(positive, extras, hidden, jobs)


def _pool(context: Context, folds: list[FoldResult]) -> Pool:
    batches = [batch for fold in folds for batch in fold.batches]
    return Pool(context.index, batches, searched_kinds(context.allowed))


def _slope(log_odds: np.ndarray, positive: np.ndarray, context: Context) -> tuple[float, float]:
    """The factor that makes held-out log-odds honest, and their loss with it."""
    if len(set(positive)) < 2:
        return 1.0, 0.0
    weights = bag_weights(positive, context.balanced)
    slope = min(calibration(log_odds, positive, weights, intercept=False)[0], MAX_SLOPE)
    return slope, platt_loss(slope * log_odds, positive, weights)


def _full(plan: Plan, results: list[Any], context: Context, progress: Progress) -> Component:
    """The searched rules, the neighbourhoods and the words are each weighed by themselves, and then
    mixed by their held-out answers."""
    blind = results.pop(BLIND_PLACE) if len(results) > FOLDS else []
    components = [_searched(plan, results, context, progress)]
    if np.isnan(components[0].held_out).any():  # some bags could not be held out
        return components[0]
    weights = context.weights(plan.positive)
    for component in blind:
        components.append(
            component.rescaled(*calibration(component.held_out, plan.positive, weights))
        )
    aucs = np.array(
        [auc_within(each.held_out, plan.positive, context.blocks) for each in components]
    )
    whole = mixed(components, weights_by_auc(aucs, plan.positive))
    return whole.rescaled(_slope(whole.held_out, plan.positive, context)[0], 0.0)


def _searched(plan: Plan, folds: list[Any], context: Context, progress: Progress) -> Component:
    """All rules, blended with a scorecard if the held-out bags clearly ask for it: where a few
    crisp rules are the whole truth, hundreds of near misses only blur them."""
    pool, per_fold = _pool(context, folds), len(folds[0].batches)
    # Every pool has its chains in one order, so a fold's own places follow from the whole's.
    places = [
        np.unique(np.concatenate(pool.found_by[k * per_fold : (k + 1) * per_fold]))
        for k in range(FOLDS)
    ]
    rule_at: dict[int, Rule] = {}
    evidence = np.empty((len(plan.positive), len(pool.lengths), folds[0].evidence.shape[2]), "f4")
    for fold, own in zip(folds, places, strict=True):
        rule_at |= dict(zip(own.tolist(), fold.rules, strict=True))
        evidence[:, own] = fold.evidence
    hidden, of_all = plan.hidden_bags, np.concatenate([fold.of_all for fold in folds])
    of_few = np.concatenate([fold.of_few for fold in folds])
    fits = {
        share: _slope((1 - share) * of_all + share * of_few, plan.positive[hidden], context)
        for share in BLENDS
    }
    share = min(BLENDS, key=lambda share: fits[share][1] + BLEND_COST * share)
    held_out = np.full(len(plan.positive), np.nan)
    held_out[hidden] = (1 - share) * of_all + share * of_few
    linear = weigh_all(
        evidence, plan.positive, pool.times_found, progress, context.weights(plan.positive)
    ) * (1 - share)
    if share:
        few = weigh_few(
            evidence, plan.positive, pool.lengths, context.n_few, context.weights(plan.positive)
        )
        linear += few * share
    rules = [rule_at[place] for place in range(len(rule_at))]
    return Component(rules, linear, evidence, held_out).rescaled(fits[share][0], 0.0)


def _scorecard(plan: Plan, folds: list[Any], context: Context, progress: Progress) -> Component:
    pool = _pool(context, folds)
    require_room(len(plan.positive), len(pool.lengths))
    fired = pool.fired(progress.part(0, 0.5))
    summed, weights = plan.extras.summed, context.weights(plan.positive)
    fired = np.hstack([fired, training_evidence(summed, context, progress.at(0.5))[:, :, 0]])
    lengths = np.append(pool.lengths, [1 + rule.n_conditions for rule in summed])
    picked = pick_rules(fired, plan.positive, lengths, context.n_few, weights)
    matched = matched_weights(plan.positive, context.blocks)
    rules = [
        summed[i - len(pool.lengths)]
        if i >= len(pool.lengths)
        else pool.finished(i, plan.positive, matched, fired[:, i], progress.at(0.8))
        for i in picked
    ]
    rules = plan.extras.named(rules)[: context.n_few] or rules
    evidence = training_evidence(rules, context, progress.part(0.9, 1))
    unlike = without_twins(rules, evidence[:, :, 0])
    rules, evidence = [rules[i] for i in unlike], evidence[:, unlike]
    linear = weigh_fired(evidence, plan.positive, context.weights(plan.positive))
    if AT_MOST in context.allowed:
        against = linear.coefficients[:, 0] < 0
        rules = as_absences(rules, against, context, progress.at(1))
        evidence = training_evidence(rules, context, progress.at(1))
        linear = weigh_fired(evidence, plan.positive, context.weights(plan.positive))
    rules = [*map(plan.extras.restate, rules)]
    least = LEAST_POINTS / np.abs(linear.coefficients).max(initial=LEAST_POINTS)
    of_few = np.concatenate([fold.of_few for fold in folds])
    slope, _ = _slope(of_few, plan.positive[plan.hidden_bags], context)
    return Component(rules, linear * max(least, slope), evidence, np.full(len(evidence), np.nan))


# --- The work on one fold of an ensemble: searches that are blind to it, and their answers on it


def search_fold(context: Context, fold: FoldSearch, progress: Progress) -> FoldResult:
    index, seen, positive = context.index, ~fold.hidden, fold.positive
    quantifiers = searched_kinds(context.allowed)
    signs, weights = np.zeros(len(seen), np.float32), context.weights(positive, seen)
    signs[seen] = np.where(positive[seen], 1, -1) * matched_weights(
        positive[seen], context.blocks[seen]
    )
    odds, runs = feature_odds(index, signs, progress), []
    for i, batch in enumerate(fold.batches):
        settings = replace(batch, quantifiers=quantifiers)
        runs.append(SearchRun(batch.side * signs, odds[batch.side], settings, (*fold.seeds, i)))
    found = search_batches(index, runs, progress.part(0, 0.7))
    pool = Pool(index, found, quantifiers)

    def held_out(evidence: np.ndarray, weigh: Callable[[np.ndarray], Linear]) -> np.ndarray:
        return weigh(evidence[seen]).log_odds(evidence[~seen])

    def few(own: np.ndarray) -> Linear:
        return weigh_few(own, positive[seen], pool.lengths, context.n_few, weights)

    def every(own: np.ndarray) -> Linear:
        times = pool.times_found
        return weigh_all(own, positive[seen], times, progress.at(0.9), weights)

    if context.max_rules is not None:
        require_room(len(positive), len(pool.lengths))
        return FoldResult(found, held_out(pool.fired(progress.part(0.7, 1))[..., None], few))
    rules, evidence = worded(pool.rules(), positive, context, progress.part(0.7, 0.9))
    of_few, of_all = held_out(evidence, few), held_out(evidence, every)
    return FoldResult(found, of_few, of_all, rules, evidence)


# --- The components of a full ensemble: each is weighed by itself, and then they are mixed


def mixed(components: Sequence[Component], weights: np.ndarray) -> Component:
    """A component with no weight is left out."""
    kept = [
        component.rescaled(w, 0.0)
        for component, w in zip(components, weights.tolist(), strict=True)
        if w
    ]
    rules, linears, seen, held_out = zip(*kept, strict=True)
    return Component(
        [rule for some in rules for rule in some],
        Linear(np.vstack([e.coefficients for e in linears]), sum(e.intercept for e in linears)),
        np.hstack(seen) if len(seen) > 1 else seen[0],
        np.sum(held_out, axis=0),
    )


def blind_components(
    context: Context,
    data: RidgeData,
    drawn: Neighbourhoods,
    seeds: tuple[int, int],
    summed: list[Rule],
    progress: Progress,
) -> list[Component]:
    """Those whose rules were made without the labels."""
    rng, high, components = np.random.default_rng(seeds), data.y > 0, []
    if rules := neighbourhoods(context.index, rng, drawn):
        rules, seen = worded(rules, high, context, progress.part(0, 0.5))
        linear, held_out = weigh_evenly(seen, data, progress.at(0.5))
        components.append(Component(rules, linear, seen, held_out))
    if summed:
        seen = training_evidence(summed, context, progress.at(0.5))
        linear, held_out = weigh_evenly(seen, data, progress.at(0.5))
        components.append(Component(summed, linear, seen, held_out))
    if tiers := word_rules(context.index, rng):
        rules = [rule for tier in tiers for rule in tier]
        rules, seen = worded(rules, high, context, progress.part(0.5, 1))
        tier_of = np.repeat(np.arange(len(tiers)), [*map(len, tiers)])
        signs = np.array([rule.quantifier.sign for rule in rules])
        linear, held_out = weigh_by_tier(seen, tier_of, signs, data, progress.at(1))
        components.append(Component(rules, linear, seen, held_out))
    return components


def worded(
    rules: list[Rule], high: np.ndarray, context: Context, progress: Progress
) -> tuple[list[Rule], np.ndarray]:
    """The rules and their evidence. Where absences are allowed, a rule that fires less on the bags
    flagged as `high` is denied."""
    seen = training_evidence(rules, context, progress)
    if AT_MOST not in context.allowed:
        return rules, seen
    against = seen[high, :, 0].mean(axis=0) < seen[~high, :, 0].mean(axis=0)
    rules = as_absences(rules, against, context, progress.at(1))
    return rules, training_evidence(rules, context, progress.at(1))


def training_evidence(rules: list[Rule], context: Context, progress: Progress) -> np.ndarray:
    index = context.index
    n_bags, stack = len(index.layout.sizes), Stack(rules, index.scales)
    require_room(n_bags, len(rules))
    out = np.empty((n_bags, len(rules), len(EVIDENCE_KINDS)), np.float32)
    for some, instances in training_chunks(index.problem, rules):
        out[some] = evidence(stack, instances, progress.at(some.start / n_bags))
    return out


# --- Absences
# A rule that takes points away says just what its denial says by adding them. So no search looks
# for an absence: where "at most" is allowed, the rules that speak against the class are turned into
# them.


def as_absences(
    rules: Sequence[Rule], against: np.ndarray, context: Context, progress: Progress
) -> list[Rule]:
    """The rules, with those flagged in `against` denied; or all, if nothing else is allowed."""
    places = np.flatnonzero(against | (context.allowed == (AT_MOST,))).tolist()
    shares = {i: rules[i] for i in places if isinstance(rules[i].quantifier, AtLeastShare)}
    sizes = context.index.layout.totals
    n_matches = {i: np.empty(len(sizes), np.int64) for i in shares}
    for some, instances in (
        training_chunks(context.index.problem, [*shares.values()]) if shares else ()
    ):
        for i, rule in shares.items():
            progress(some.start / len(sizes))
            n_matches[i][some] = instances.count(rule.matches(instances))
    denied = list(rules)
    for i in places:
        quantifier = rules[i].quantifier
        if isinstance(quantifier, AtLeast):
            denied[i] = Rule(rules[i].antecedent, AtMost(quantifier.count - 1))
        elif isinstance(quantifier, Aggregate):
            below = replace(quantifier, operator=OPPOSITE[quantifier.operator])
            denied[i] = Rule(rules[i].antecedent, below)
        elif isinstance(quantifier, AtLeastShare):
            denied[i] = Rule(rules[i].antecedent, _share_below(quantifier, n_matches[i], sizes))
    return denied


def _share_below(share: AtLeastShare, n_matches: np.ndarray, sizes: np.ndarray) -> Quantifier:
    """The roundest share that just those bags keep to which fall short of this one."""
    short = ~share.is_met(n_matches, sizes)
    for step in (0.0, *10.0 ** -np.arange(SHARE_DECIMALS + 1)):
        below = (np.ceil(round(share.percent / step, 3)) - 1) * step if step else share.percent
        denial = AtMostShare(round(float(below), SHARE_DECIMALS)) if below < 100 else None
        if denial and np.array_equal(denial.is_met(n_matches, sizes), short):
            return denial
    return AtMostShare(round(share.percent - 10.0**-SHARE_DECIMALS, SHARE_DECIMALS))
