"""What a model remembers of how it was made, so that its figures can be told honestly."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from itertools import compress
from typing import Any

import numpy as np
from Orange.data import Domain, Table, Variable

from orangecontrib.mil.bags.alignment import Landmarks, landmarks_of
from orangecontrib.mil.bags.copies import bag_digests
from orangecontrib.mil.bags.features import bags_lacking
from orangecontrib.mil.bags.folds import batch_column, declared_groups, group_column, group_names
from orangecontrib.mil.bags.giveaways import telling_features
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.table import (
    bag_cells,
    bag_sizes,
    instance_domains,
    instances_of,
    rule_features,
)
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import as_in_file, cofactor_of
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.metrics import independent_share
from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.wording import counted, listed, span

HIGHEST_ARCSINH = 15.0
SMALL_BAG = 3  # instances, which may all lack a value by chance
MANY_CELLS = 200_000
FEW_FEATURES = 4
FAR, SLACK = 1.5, 2  # a size is far from another by this factor, and this many instances more


@dataclass(frozen=True, eq=False)
class BagDigests(StoredRecord):
    """Tells bags again by their instances, of which it keeps nothing but a digest for each bag."""

    features: tuple[str, ...]
    digests: np.ndarray
    stored_kind = "bag prints"

    @classmethod
    def of(cls, bags: Table) -> "BagDigests":
        """In a large, dense table a few features do, if they tell all its bags apart."""
        names = tuple(var.name for var in rule_features(bags))
        is_large = bag_sizes(bags).sum() * len(names) > MANY_CELLS
        if len(names) > FEW_FEATURES and is_large and not bags.is_sparse():
            few = names[:: len(names) // FEW_FEATURES][:FEW_FEATURES]
            if len(digests := np.unique(bag_digests(bags, few))) == len(bags):
                return cls(few, digests)
        return cls(names, np.sort(bag_digests(bags, names)))

    @property
    def n_copies(self) -> int:
        """Of bags that repeat another."""
        return len(self.digests) - len(np.unique(self.digests))

    def known(self, bags: Table) -> np.ndarray:
        """A flag for each of these bags."""
        return np.isin(bag_digests(bags, self.features), self.digests)


@dataclass(frozen=True, eq=False)
class Provenance(StoredRecord):
    """`group` names the column whose bags stay in one fold. `telling` maps each feature that
    gives the label away to the instances' own column behind it. A numeric label is one class
    in `class_sizes`. `gaps` has each feature's share of the bags that lack it. The bags are worth
    so many `independent` ones each. `are_high` says that the files' own values were far above
    any on the arcsinh scale. `batch` names the column within whose values the labels were compared,
    and `is_paired` says that they were within groups. The fields are a stored format."""

    release: str
    settings: dict[str, Any]
    prints: BagDigests
    class_sizes: dict[str, int]
    n_instances: int
    bag_sizes: tuple[int, int]  # the least and the greatest
    group: str
    telling: dict[str, str]
    recipe: Recipe
    gaps: dict[str, float] = field(default_factory=dict)
    independent: float = 1.0
    are_high: bool = False
    batch: str = ""
    is_paired: bool = False
    landmarks: Landmarks = field(default_factory=dict)
    stored_kind = "provenance"
    format_version = 3  # 2 adds the fields from `gaps` on, and 3 those from `batch` on

    @classmethod
    def of(
        cls, bags: Table, features: Sequence[Variable], settings: dict[str, Any]
    ) -> "Provenance":
        """`bags` are labelled, and `features` are theirs after preprocessing."""
        sizes = bag_sizes(bags)
        return cls(
            release=release(),
            settings=settings,
            prints=BagDigests.of(bags),
            class_sizes=label_of(bags).sizes(),
            n_instances=int(sizes.sum()),
            bag_sizes=(int(sizes.min()), int(sizes.max())),
            group=group_column(bags),
            telling=_telling(bags, features),
            recipe=Recipe.of(instance_domains(bags[:1])[0]),
            gaps=_gaps(bags, features, sizes),
            are_high=bool(np.quantile(_marker_values(bags, features), 0.9) > 2 * HIGHEST_ARCSINH),
            independent=independent_share(declared_groups(bags)),
            batch=batch_column(bags),
            is_paired=label_of(bags).is_paired,
            landmarks=landmarks_of(bags, features),
        )

    def require_readable(self, bags: Table, features: Sequence[Variable]) -> None:
        """A CSV file forgets that its values are on the arcsinh scale."""
        domains = instance_domains(bags)
        self.recipe.require_compensation(domains)
        if self.are_high and domains and "arcsinh" not in Recipe.of(domains[0]).options:
            values = _marker_values(bags, features)
            if len(values) >= 50 and values.max() < HIGHEST_ARCSINH and (values % 1).any():
                raise MILError(
                    "These values are all far lower than those of the model's training files, so "
                    "they seem to be on the arcsinh scale already. Give the files as they were "
                    "measured: the model puts them on its own scale."
                )

    def giveaway_note(self, features: Iterable[str]) -> str:
        """Empty unless one of these features gives the label away."""
        names = dict.fromkeys(self.telling[name] for name in features if name in self.telling)
        if not names:
            return ""
        return (
            f"The label can be read from {listed(names)}, which a rule uses and which "
            f"{'has' if len(names) == 1 else 'have'} one value in each bag. Such a rule looks "
            "right even on held-out bags, and says nothing about the instances. Unless this is "
            "meant, keep the column from the rules in MIL Data."
        )

    def size_note(self, sizes: np.ndarray) -> str:
        """Empty unless some bags are far outside the training bags' sizes."""
        least, greatest = self.bag_sizes
        far = sizes[(FAR * sizes + SLACK < least) | (sizes > FAR * greatest + SLACK)]
        if not len(far):
            return ""
        return (
            f"{counted(len(far), 'bag')} of {span(far.min(), far.max())} instances may be judged "
            f"by size alone: a rule counts instances, and was learned on bags of "
            f"{span(least, greatest)}. Use bags of like size, or a rule with a share."
        )


def _marker_values(bags: Table, features: Sequence[Variable]) -> np.ndarray:
    """A sample of those that the model takes on the arcsinh scale, as in their files; and a 0."""
    values = [np.zeros(1)]
    if not bags.is_sparse() and (markers := [v.name for v in features if cofactor_of(v)]):
        instances = instances_of(bags[:: 1 + len(bags) // 20])
        domain, rows = instances.table.domain, instances.rows[:: 1 + len(instances.rows) // 1000]
        for var in (domain[name] for name in markers if name in domain):
            if var.is_continuous and (place := domain.index(var)) >= 0:
                values.append(as_in_file(var, instances.table.X[rows, place])[1])
    return np.nan_to_num(np.concatenate(values))


def _gaps(bags: Table, features: Sequence[Variable], sizes: np.ndarray) -> dict[str, float]:
    """Where small bags lack a feature, any bag may."""
    return {
        name: 1.0 if np.median(sizes[lacks]) <= SMALL_BAG else float(lacks.mean())
        for name, lacks in bags_lacking(bags, features).items()
    }


@dataclass(frozen=True, eq=False)
class Study:
    """Tells which bags were made together with a model's training bags. It is never saved."""

    domains: list[Domain]  # of the instances: each call of `make_bags` makes its own
    ids: frozenset[str]
    groups: frozenset[str | None]

    @classmethod
    def of(cls, bags: Table) -> "Study":
        groups = frozenset(group_names(bags)) - {None}
        return cls(instance_domains(bags), frozenset(map(str, bag_cells(bags))), groups)

    def held_out(self, bags: Table) -> np.ndarray:
        """Flags for its labelled bags, which are asked about to be scored."""
        own = {*map(id, self.domains)}
        is_own = [id(cell.origin.table.domain) in own for cell in bag_cells(bags)]
        return np.array(is_own, bool) & label_of(bags).known

    def require_whole_groups(self, bags: Table) -> None:
        """Orange deals Test and Score's folds, and only the model sees both sides of one."""
        if not self.groups or not (asked := self.held_out(bags)).any():
            return
        if not self.ids.isdisjoint(map(str, bag_cells(bags))):
            return
        shared = [
            name for name in compress(group_names(bags), asked) if name and name in self.groups
        ]
        if shared:
            raise MILError(
                f'The model learned from other bags of "{group_column(bags)}" '
                f"{listed(dict.fromkeys(shared), 3)}, so its score on these would be too good. In "
                'Test and Score, choose "Cross validation by feature" and "fold". Elsewhere, split '
                'the bags by "fold", or use cross_validate_front.'
            )


@cache
def release() -> str:
    return metadata.version("Orange3-MIL")


def _telling(bags: Table, features: Iterable[Variable]) -> dict[str, str]:
    instances = instances_of(bags)
    telling = telling_features(instances, rule_features(bags, instances), label_of(bags).strata(2))
    own = set(rule_features(bags)) if telling else set()
    found = ((var.name, _origin(var, own, telling)) for var in features) if telling else ()
    return {name: origin for name, origin in found if origin in telling}


def _origin(var: Variable, own: Collection[Variable], telling: tuple[str, ...]) -> str:
    """A feature made of several, such as a principal component, rests on the telling ones too."""
    while var not in own and var.compute_value is not None:
        if (var := getattr(var.compute_value, "variable", None)) is None:
            return telling[0]
    return var.name
