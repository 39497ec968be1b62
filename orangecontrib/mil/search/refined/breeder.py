"""Making and scoring the offspring of refined searches."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    ONE_MATCH,
    QUANTIFIER,
    WHOLE,
    capacity,
    chain_key,
    copy_row,
    graft,
    insert_gene,
    is_share,
    joins_by_or,
    literal_in,
    new_chains,
    new_gene,
    remove_genes,
    thousandths_in,
    with_literal,
)
from orangecontrib.mil.search.compiled import by_address, kernel, large_part, part
from orangecontrib.mil.search.finishing.trials import Trial, new_trial, shorten
from orangecontrib.mil.search.grammar import (
    Grammar,
    feature_of,
    is_allowed,
    is_negated,
    is_numeric,
    is_set,
    level_of,
    literal_at,
    member,
    members_in,
    n_levels,
    n_set_levels,
    random_literal,
    set_literal,
)
from orangecontrib.mil.search.index.bitsets import Store, match, new_store
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import Breeding
from orangecontrib.mil.search.published.variation import Parents, tournament
from orangecontrib.mil.search.refined.scoring import (
    LOOKS,
    UNFITTED,
    Scorer,
    new_scorer,
    score,
    unfitted,
)
from orangecontrib.mil.search.refined.votes import (
    NO_LITERAL,
    POSITIVE,
    Ballot,
    Narrowing,
    best_narrowing,
    can_be_drawn,
    collect_votes,
    draw_feature,
    n_voters,
    new_ballot,
    tally_votes,
)
from orangecontrib.mil.search.streams import below, coin, memo_slot, new_memo, uniform

FIRST_SEEDS, LATER_SEEDS = 1 / 6, 1 / 20  # chains that are grown, as shares of the population
LENGTH_LOSS = 0.005  # what a condition costs a parent in a tournament
CHAINS_PER_REPORT = 10_000
PASSES_TO_GROW = 100  # over a bit set: about what one seed costs


class Scored(NamedTuple):
    chains: np.ndarray  # (n, chain)
    rates: np.ndarray  # (n, 2) the expected sensitivity and specificity


NO_PARENTS = Parents(new_chains(0, 0), np.empty(0))


class Breeder:
    """Serves searches on the same bags, one after another, from the same scratch space.

    `weights` is (bags,) float32: 1 for a bag to fire on, -1 for one not to, 0 for a hidden one.
    """

    def __init__(self, index: Index, weights: np.ndarray, settings: Breeding) -> None:
        self._index, self._weights, self._settings = index, weights, settings
        self._store = new_store(index, settings.max_conditions)
        self._ballot = new_ballot(index)
        self._scorer = new_scorer(index, weights, settings.max_conditions)
        self._quantifiers = np.array([UNFITTED[name] for name in settings.quantifiers])
        n_stages = self._n_seeds(FIRST_SEEDS) * settings.max_conditions * len(self._quantifiers)
        self._offspring = new_chains(settings.population_size + n_stages, settings.max_conditions)
        self._seeds = new_chains(self._n_seeds(LATER_SEEDS), settings.max_conditions)
        self._rates = np.empty((len(self._offspring), 2))
        n_passes = LOOKS * settings.population_size + PASSES_TO_GROW * len(self._seeds)
        self.generations_per_report = min(
            index.per_report(n_passes), CHAINS_PER_REPORT // settings.population_size
        )

    @property
    def most_offspring(self) -> int:
        return len(self._offspring)

    def new_brood(self, odds: np.ndarray, stream: np.ndarray) -> "Brood":
        """For a search that draws features by `odds`. One has to end before the next starts."""
        settings, cumulative_odds = self._settings, np.cumsum(odds)
        return Brood(
            store=self._store,
            variation=Variation(
                grammar=self._index.grammar,
                cumulative_odds=cumulative_odds,
                quantifiers=self._quantifiers,
                tried=new_memo(settings.population_size * settings.generations),
                crossover_rate=settings.crossover_rate,
                mutation_rate=settings.mutation_rate,
            ),
            growth=Growth(self._ballot, self._weights, cumulative_odds, self._quantifiers),
            scorer=self._scorer,
            population=self._offspring[: settings.population_size],
            first_seeds=new_chains(self._n_seeds(FIRST_SEEDS), settings.max_conditions),
            seeds=self._seeds,
            offspring=Scored(self._offspring, self._rates),
            stream=stream,
        )

    def offspring(self, brood: "Brood", parents: Parents, progress: Progress) -> Scored:
        """`next_generation` in portions, for a table on which one takes long."""
        chains = self.next_chains(brood, parents, progress)
        rates = np.empty((len(chains), 2))
        for some in self._index.portions(len(chains), LOOKS, progress):
            score(self._store, self._scorer, chains[some], brood.stream, rates[some])
        return Scored(chains, rates)

    def next_chains(self, brood: "Brood", parents: Parents, progress: Progress) -> np.ndarray:
        """As `offspring`, for a search that scores the chains in its own way."""
        n, seeds = _sow(brood, parents)
        for some in self._index.portions(len(seeds), PASSES_TO_GROW, progress):
            n += grow(self._store, brood.growth, seeds[some], self._offspring[n:], brood.stream)
        return self._offspring[:n]

    def prune(self, chains: np.ndarray, progress: Progress) -> None:
        """In place, as far as the bags that are not hidden can tell."""
        store, allows_any = self._store, self._settings.quantifiers != ("share",)
        slots, counts = store.slots, self._scorer.counts
        trial = new_trial(self._seeds[0], slots, store.bits, store.layout, self._weights, counts)
        for some in self._index.portions(len(chains), PASSES_TO_GROW, progress):
            _prune_each(store, trial, chains[some], allows_any)

    def _n_seeds(self, share: float) -> int:
        return max(1, round(share * self._settings.population_size))


@by_address
class Brood(NamedTuple):
    """All that one search works with."""

    store: Store
    variation: "Variation"
    growth: "Growth"
    scorer: Scorer
    population: np.ndarray  # (population_size, chain) the first of the offspring
    first_seeds: np.ndarray  # (n, chain) without conditions
    seeds: np.ndarray  # (n, chain) of the later generations
    offspring: Scored  # with room for the stages of the seeds' growth
    stream: np.ndarray


@large_part
def next_generation(brood: Brood, parents: Parents) -> Scored:
    """With no parents, the first. Its chains are overwritten by the one after."""
    (chains, rates), stream = brood.offspring, brood.stream
    n, seeds = _sow(brood, parents)
    n += grow(brood.store, brood.growth, seeds, chains[n:], stream)
    score(brood.store, brood.scorer, chains[:n], stream, rates[:n])
    return Scored(chains[:n], rates[:n])


@part
def _sow(brood: Brood, parents: Parents) -> tuple[int, np.ndarray]:
    """Make the offspring that are not grown. Returns their number, and the seeds of the rest."""
    if len(parents.chains):
        n = breed(brood.variation, parents, brood.population, brood.stream)
        cut_back(parents, brood.seeds, brood.stream)
        return n, brood.seeds
    n = 0  # chains without a condition, so that there is a parent if nothing can be grown
    for quantifier in brood.growth.quantifiers[: len(brood.population)]:
        copy_row(brood.first_seeds[0], brood.population[n])
        brood.population[n, QUANTIFIER] = quantifier
        n += 1
    return n, brood.first_seeds


@kernel
def _prune_each(store: Store, trial: Trial, chains: np.ndarray, allows_any: bool) -> None:
    for i in range(len(chains)):
        chain, totals = chains[i], store.layout.totals
        quantifier = chain[QUANTIFIER]
        for bag in range(len(totals)):
            in_share = (totals[bag] * thousandths_in(quantifier) + WHOLE - 1) // WHOLE
            trial.needed[bag] = in_share if is_share(quantifier) else quantifier
        match(store, chain)
        if shorten(chain, store.slots, trial, allows_any and quantifier != ONE_MATCH)[2]:
            chain[QUANTIFIER] = ONE_MATCH


# --- The refined search's variation: small steps from a parent, never to a chain already tried

ATTEMPTS = 8  # at a new chain, for each place in the population
ADD, REPLACE, MOVE, DROP = 0.25, 0.4, 0.75, 0.87  # cumulative; the rest change the quantifier
SAME_FEATURE_RATE = 0.2  # of a new condition: the way to an interval
OR_RATE = 0.15  # of an added condition
LONGEST_MOVE = 8  # in cuts
REFIT_RATE = 0.7  # of a count or a share


@by_address
class Variation(NamedTuple):
    grammar: Grammar
    cumulative_odds: np.ndarray  # (features,)
    quantifiers: np.ndarray  # (kinds,) those allowed, of ONE_MATCH, FIT_COUNT and FIT_SHARE
    tried: np.ndarray  # a memo of chains
    crossover_rate: float
    mutation_rate: float


@kernel
def breed(
    variation: Variation, parents: Parents, population: np.ndarray, stream: np.ndarray
) -> int:
    """Put new offspring at the start of `population`, (n, chain), and return their number."""
    n = 0
    for _ in range(len(population)):
        child = population[n]
        for _attempt in range(ATTEMPTS):
            copy_row(parents.chains[tournament(parents, stream)], child)
            if uniform(stream) < variation.crossover_rate:
                donor = parents.chains[tournament(parents, stream)]
                place = below(stream, child[N_GENES] + 1)
                graft(child, place, donor, below(stream, donor[N_GENES]))
            if uniform(stream) < variation.mutation_rate:
                _step(variation, child, stream)
            if child[QUANTIFIER] != ONE_MATCH and uniform(stream) < REFIT_RATE:
                child[QUANTIFIER] = unfitted(child[QUANTIFIER])
            key = chain_key(child)
            slot = memo_slot(variation.tried, key)
            if variation.tried[slot] != key:
                variation.tried[slot] = key
                n += 1
                break
    return n


@kernel
def cut_back(parents: Parents, seeds: np.ndarray, stream: np.ndarray) -> None:
    """Fill `seeds`, (n, chain), with parents that have lost some conditions, to be grown again."""
    for i in range(len(seeds)):
        seed = seeds[i]
        copy_row(parents.chains[tournament(parents, stream)], seed)
        for _ in range(below(stream, seed[N_GENES] + 1)):
            place = below(stream, seed[N_GENES])
            remove_genes(seed, place, place + 1)


@part
def _step(variation: Variation, chain: np.ndarray, stream: np.ndarray) -> None:
    grammar, length = variation.grammar, chain[N_GENES]
    place, kind = below(stream, length), uniform(stream)
    gene = chain[GENES + place]
    if length == 0 or kind < REPLACE:
        if length > 0 and uniform(stream) < SAME_FEATURE_RATE:
            feature = feature_of(grammar, literal_in(gene))
        else:
            feature = draw_feature(variation.cumulative_odds, stream)
        literal = random_literal(grammar, feature, stream)
        if length == 0 or (kind < ADD and length < capacity(chain)):
            _add_condition(chain, place, literal, stream)
        else:
            chain[GENES + place] = with_literal(gene, literal)
    elif kind < MOVE:
        chain[GENES + place] = with_literal(gene, _moved(grammar, literal_in(gene), stream))
    elif kind < DROP:
        remove_genes(chain, place, place + 1)
    else:
        chain[QUANTIFIER] = variation.quantifiers[below(stream, len(variation.quantifiers))]


@part
def _add_condition(chain: np.ndarray, place: int, literal: int, stream: np.ndarray) -> None:
    """An OR offers an alternative to all that follows it. To be the alternative to one condition,
    it has to go to the chain's end, and that condition with it."""
    length, is_or = chain[N_GENES], uniform(stream) < OR_RATE
    if is_or and length > 0 and coin(stream):
        gene, last = chain[GENES + place], length - 1
        remove_genes(chain, place, place + 1)
        if last > 0:
            chain[GENES + last - 1] = new_gene(literal_in(chain[GENES + last - 1]), is_or=False)
        insert_gene(chain, last, gene)
        place = last
    insert_gene(chain, place, new_gene(literal, is_or))


@part
def _moved(grammar: Grammar, literal: int, stream: np.ndarray) -> int:
    """The literal with a nearby cut of its feature, if there is one that way. Where there are
    sets, with one category more or less."""
    feature = feature_of(grammar, literal)
    if level_of(grammar, literal) <= n_set_levels(grammar, feature):
        members = members_in(literal) if is_set(literal) else member(level_of(grammar, literal))
        members ^= member(1 + below(stream, n_set_levels(grammar, feature)))
        return set_literal(grammar, feature, members, is_negated(literal)) if members else literal
    distance = 1 + int(LONGEST_MOVE * uniform(stream) * uniform(stream))  # mostly short
    level = level_of(grammar, literal) + (distance if coin(stream) else -distance)
    highest = n_levels(grammar, feature)
    level = 1 if level < 1 else highest if level > highest else level
    return literal_at(grammar, feature, level, is_negated(literal))


# --- Growing chains greedily, a condition or an interval at a time

FEATURES_TRIED = 8
VOTING_SHARE = 0.75  # of the bags, drawn anew for each step so that growths differ
VOTERS_WORD_RATE = 0.5  # of trying a word that a positive voter has, in place of a drawn feature
UNGUIDED_RATE = 0.5  # of starting from such a word untried: words of a pair give no sign alone
NO_WORD = -1


@by_address
class Growth(NamedTuple):
    ballot: Ballot
    weights: np.ndarray  # (bags,) signed
    cumulative_odds: np.ndarray  # (features,)
    quantifiers: np.ndarray  # (kinds,) those allowed, of ONE_MATCH, FIT_COUNT and FIT_SHARE


@kernel
def grow(
    store: Store,
    growth: Growth,
    seeds: np.ndarray,  # (n, chain) grown in place
    stages: np.ndarray,  # (n * max_conditions * quantifiers, chain) out
    stream: np.ndarray,
) -> int:
    """Put every stage of each seed's growth in `stages`, under each quantifier, and count them."""
    n = 0
    for i in range(len(seeds)):
        chain = seeds[i]
        for _ in range(capacity(chain)):
            if not _grow_once(store, growth, chain, stream):
                break
            for quantifier in growth.quantifiers:
                copy_row(chain, stages[n])
                stages[n, QUANTIFIER] = quantifier
                n += 1
    return n


@part
def _grow_once(store: Store, growth: Growth, chain: np.ndarray, stream: np.ndarray) -> bool:
    """Narrow the chain with the best of a few features. False if it cannot be narrowed."""
    if chain[N_GENES] == capacity(chain):
        return False
    ballot = growth.ballot
    match(store, chain)
    collect_votes(store, ballot, growth.weights, VOTING_SHARE, stream)
    if not 0 < ballot.ends[POSITIVE] < n_voters(ballot):
        return False
    best = Narrowing(0.0, NO_LITERAL, NO_LITERAL)
    unguided = len(ballot.words) > 0 and chain[N_GENES] == 0 and uniform(stream) < UNGUIDED_RATE
    for _ in range(FEATURES_TRIED):
        feature = draw_feature(growth.cumulative_odds, stream)
        word = _voters_word(ballot, len(store.values.codes), stream)
        if word != NO_WORD and can_be_drawn(growth.cumulative_odds, word):
            feature = word
            if unguided and is_allowed(store.grammar, word, False):
                best = Narrowing(1.0, literal_at(store.grammar, word, 1, negated=False), NO_LITERAL)
                break
        tally_votes(store, ballot, feature)
        split = best_narrowing(store.grammar, ballot, feature, POSITIVE)
        if split.score > best.score:
            best = split
    for literal in (best.literal, best.upper_bound):
        if literal != NO_LITERAL and chain[N_GENES] < capacity(chain):
            _narrow(store.grammar, chain, literal)
    return best.score > 0


@part
def _voters_word(ballot: Ballot, first_word: int, stream: np.ndarray) -> int:
    """Now and then, the feature of some word in some positive voter."""
    if len(ballot.words) == 0 or uniform(stream) >= VOTERS_WORD_RATE:
        return NO_WORD
    position = ballot.positions[below(stream, ballot.ends[POSITIVE])]
    start, end = ballot.word_starts[position], ballot.word_starts[position + 1]
    return first_word + ballot.words[start + below(stream, end - start)] if end > start else NO_WORD


@part
def _narrow(grammar: Grammar, chain: np.ndarray, literal: int) -> None:
    """AND the literal on in front, in place of a leading bound on the same side of its feature."""
    feature, gene = feature_of(grammar, literal), new_gene(literal, is_or=False)
    for i in range(chain[N_GENES] if is_numeric(grammar, feature) else 0):
        if joins_by_or(chain[GENES + i]) and i < chain[N_GENES] - 1:
            break
        other = literal_in(chain[GENES + i])
        if feature_of(grammar, other) == feature and is_negated(other) == is_negated(literal):
            chain[GENES + i] = gene
            return
    insert_gene(chain, 0, gene)
