"""`find_populations`: the distinct gates whose shares go with the label, with honest p-values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, Table
from scipy.special import stdtrit

from orangecontrib.mil.bags.annotating import bag_table
from orangecontrib.mil.bags.folds import groups_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import instances_of
from orangecontrib.mil.display import Shown, ShownItems
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.folders import Where
from orangecontrib.mil.files.frames import table_of_frame
from orangecontrib.mil.files.reading import Options
from orangecontrib.mil.learners.front import MOG3PMILearner, MOG3PMIModel
from orangecontrib.mil.learners.model import BagModel, TrainingInfo
from orangecontrib.mil.learners.naming import (
    MOST_LISTED,
    SIGNIFICANT,
    Candidate,
    antecedent_of,
    gates_for,
    listed_in,
    share_rule,
    shuffle_test,
)
from orangecontrib.mil.learners.provenance import Provenance
from orangecontrib.mil.learners.regression import RuleRegressionLearner, share_model
from orangecontrib.mil.learners.rule_based import rule_columns, rule_counts
from orangecontrib.mil.learners.steering import restater_for, steered
from orangecontrib.mil.learners.training import training_of
from orangecontrib.mil.learners.whole_files import WholeFiles
from orangecontrib.mil.metrics import Counts, Interval, overlap
from orangecontrib.mil.progress import Progress, ProgressCallback, watched
from orangecontrib.mil.rules.conditions import BagColumns, Within
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.finishing.refitting import scales_of
from orangecontrib.mil.search.finishing.thresholds import Goal
from orangecontrib.mil.search.problem import ACCURACY, Breeding, Found, Preference, problem_columns
from orangecontrib.mil.storage import StoredRecord

SHUFFLES = 1999


@dataclass(frozen=True, eq=False, repr=False)
class Population(Shown, StoredRecord):
    """A gate, as the text of its `conditions`, and as a `model` that predicts from its share.

    `shares` has its mean share in each class or, for a number, in the lower and the upper half.
    `fold_change` is that of its share in `target`, against the other bags of the same batch or
    pair; for a number, it is that for a standard deviation more, and for survival that with an
    early event. Its 95% `interval` does not allow for the search, as the `p_value` does. `mirrors`
    has the conditions of a population whose opposite change would account for this one's.
    """

    conditions: str
    p_value: float
    fold_change: float
    interval: Interval
    shares: dict[str, float]
    target: str
    mirrors: str | None
    model: Any = field(repr=False)
    rule: Rule = field(repr=False)

    stored_kind = "population"

    @property
    def name(self) -> str:
        """Its own conditions, and then its parent's."""
        node = self.rule.antecedent
        return "{1}, within {0}".format(*node.terms) if isinstance(node, Within) else str(node)

    def matches(self, bags: Table) -> np.ndarray:
        """A flag for each row of `unpack_bags(bags)`."""
        flags = self.rule.matches(self.columns(bags))
        instances = instances_of(bags)
        order = np.argsort(instances.rows, kind="stable")
        return flags[order][instances.table.ids[instances.rows[order]] >= 0]

    def bag_shares(self, bags: Table) -> np.ndarray:
        """For each bag, from 0 to 1; NaN if it has no instance of the parent."""
        _, matches, totals = Candidate.of(self.rule.antecedent, self.columns(bags))
        return shares_of(matches, totals)

    def describe_files(self, path: Where, **options: Any) -> Table:
        return Populations([self]).describe_files(path, **options)

    def columns(self, bags: Table) -> BagColumns:
        return rule_columns(self.model.info, bags, [self.rule])

    def to_gating_ml(self) -> str:
        return self.model.to_gating_ml()

    def to_frame(self) -> pd.DataFrame:
        return Populations([self]).to_frame()

    def __str__(self) -> str:
        shares = ", ".join(f"{share:.2%} in {name}" for name, share in self.shares.items())
        change = "{:.3g}-fold ({:.3g} to {:.3g})".format(self.fold_change, *self.interval)
        mirror = f"; may only mirror {self.mirrors}" if self.mirrors else ""
        return f"{self.name}: {shares}; {change}, p = {self.p_value:.2g}{mirror}"


class Populations(ShownItems, list[Population]):
    columns = "conditions", "target", "fold_change", "p_value", "mirrors"
    if_empty = "No population differs by more than chance."
    within: str | None = None

    def describe_files(
        self,
        path: Where,
        *,
        labels: Table | pd.DataFrame | None = None,
        n_jobs: int | None = None,
        progress_callback: ProgressCallback | None = None,
    ) -> Table:
        """A row for each file, with each population's share of all its rows. The options are those
        of a model's `describe_files`."""
        if not self:
            raise MILError("There is no population to count.")
        sheet = table_of_frame(labels) if isinstance(labels, pd.DataFrame) else labels
        covariates = {name: None for each in self for name in each.model.covariates_from(sheet)}
        options = Options.of_recipe(self[0].model.recipe)
        with watched(progress_callback, "Counting") as progress:
            files = WholeFiles.at(
                path, options, progress.part(0, 0.1), labels=sheet, covariates=[*covariates]
            )
            counts = whole_counts(self, files, n_jobs, progress.part(0.1, 1))
        warn(files.found.notes)
        shares = {
            ContinuousVariable(e.name): shares_of(*own) for e, own in zip(self, counts, strict=True)
        }
        return bag_table(files.bags, shares, has_prediction=False)

    def to_frame(self) -> pd.DataFrame:
        ends = pd.DataFrame([each.interval for each in self], columns=["low", "high"])
        shares = pd.DataFrame([each.shares for each in self]).add_prefix("share in ")
        own = super().to_frame()
        return pd.concat([own.iloc[:, :3], ends, own.iloc[:, 3:], shares], axis=1)


def shares_of(matches: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return matches / np.where(totals, totals, np.nan)


def whole_counts(
    found: Sequence[Population], files: WholeFiles, n_jobs: int | None, progress: Progress
) -> np.ndarray:
    """(populations, 2, bags): the matches, and the instances that they are a share of."""
    return rule_counts(found[0].model.info, [each.rule for each in found], files, n_jobs, progress)


def find_populations(
    bags: Table, *, within: str | None = None, progress_callback: ProgressCallback | None = None
) -> Populations:
    """Those that differ between the classes or go with a number, the most important first.

    The list is empty where nothing does. The p-values allow for the search, and for the batches,
    pairs and groups. With `within`, such as "CD3 >= 3", gates and shares are of those instances.
    """
    with watched(progress_callback, "Looking for populations") as progress:
        found, notes = populations_in(bags, within, progress)
    warn(notes)
    result = Populations(found)
    result.within = within
    return result


def populations_in(
    bags: Table, within: str | None, progress: Progress
) -> tuple[list[Population], list[str]]:
    """With the notes for the user."""
    training = training_of(bags, [], (Label,))
    label, groups = training.label, groups_of(training.bags)
    learner: Any = MOG3PMILearner(within=within)
    if not label.classes:
        learner = RuleRegressionLearner(max_rules=1, within=within)
    problem = steered(training, learner.params)
    n_shuffles = label.n_shuffles(groups)
    notes = [*filter(None, [*training.notes, *label.target_notes(None), _too_few(n_shuffles)])]
    if (gates := gates_for(problem, label, Breeding.max_conditions, progress.part(0, 0.8))) is None:
        return [], notes

    instances = problem_columns(problem, problem.rows, np.diff(problem.offsets))
    made = Provenance.of(training.bags, training.features, learner.settings)
    known = TrainingInfo(label.var, training.features, {}, learner, made).known
    targets, found = [target for target in label.targets() if target.varies], list[Population]()
    for target in targets:
        progress(0.9)
        test = shuffle_test(gates, target, groups, SHUFFLES)
        # Each class is set against the rest, and each is one more chance.
        test = test._replace(p_values=test.p_values.clip(1 / n_shuffles) * len(targets))
        picks = listed_in(gates, test, target, SIGNIFICANT)
        nodes = [antecedent_of(gates, gate, problem.steering.within) for gate, _ in picks]
        plain = restater_for(training, problem).inside
        nodes = [plain(Rule(node)).knowing(known).antecedent for node in nodes]
        for node, (gate, mirrors) in zip(nodes, picks, strict=True):
            candidate = Candidate.of(node, instances)
            scales = scales_of(Rule(node), instances)
            info = TrainingInfo(label.var, training.features, scales, learner, made)
            model = _model(info, target, candidate)
            population = Population(
                str(node),
                float(test.p_values[gate]),
                *_fold_change(candidate, target, groups),
                _mean_shares(candidate, label),
                target.name,
                None if mirrors is None else str(nodes[mirrors]),
                model,
                Rule(node).knowing(info.known),
            )
            found.append(population)
    if len(targets) > 1:  # a rise in one class is a fall in the others
        found.sort(key=lambda each: (each.mirrors is not None, each.fold_change < 1, each.p_value))
        found = _distinct(found, instances)
    return found[:MOST_LISTED], notes


def _distinct(found: list[Population], instances: BagColumns) -> list[Population]:
    flags = [each.rule.matches(instances) for each in found]
    return [e for i, e in enumerate(found) if all(overlap(flags[i], f) < 0.5 for f in flags[:i])]


def _model(info: TrainingInfo, target: Label, candidate: Candidate) -> BagModel:
    if not target.classes:
        return share_model(info, target, *candidate)
    positive = target.values
    goal = Goal(positive, Preference(True), not candidate.rises(target), target.weights)
    rule = share_rule(candidate, goal)
    counts = Counts.of(rule.quantifier.is_met(candidate.matches, candidate.totals), positive)
    front = [Found(rule, counts.tp, counts.fp, counts.fn, counts.fp)]
    return MOG3PMIModel.of_search(info, target, front, (), ACCURACY)


def _fold_change(candidate: Candidate, target: Label, groups: np.ndarray) -> tuple[float, Interval]:
    """By least squares within the design. Its standard error counts groups."""
    x, logs = target.centred(target.contrast[0]), candidate.logs(target)
    slope = x @ logs / (x @ x)
    n = len(np.unique(groups))
    free = max(n - (1 if target.is_paired else target.blocks.max() + 2), 1)
    error = np.sqrt(np.sum(np.bincount(groups, x * (logs - slope * x)) ** 2) * n / free) / (x @ x)
    fold, low, high = np.exp(slope + stdtrit(free, 0.975) * error * np.array([0, -1, 1])).tolist()
    return fold, (low, high)


def _mean_shares(candidate: Candidate, label: Label) -> dict[str, float]:
    shares, codes = candidate.matches / candidate.totals.clip(1), label.strata(2)
    names = label.classes or label.halves
    return {names[code]: float(shares[codes == code].mean()) for code in np.unique(codes)}


def _too_few(n_shuffles: int) -> str:
    """With classes of one size, each way has a mirror image that fits as well."""
    return (
        f"These bags can be labelled in only {n_shuffles} ways, too few for any population to be "
        "told from chance. More bags, or more groups, are needed."
    ) * (n_shuffles * SIGNIFICANT < 2)
