"""What a model remembers of how it was made, so that its figures can be told honestly."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from Orange.data import Table, Variable

from orangecontrib.mil.bags.copies import bag_digests
from orangecontrib.mil.bags.giveaways import telling_features
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.table import bag_sizes, instance_domains, rule_features
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.marks import GROUP, marked
from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.wording import counted, listed, span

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
    in `class_sizes`. The fields are a stored format."""

    release: str
    settings: dict[str, Any]
    prints: BagDigests
    class_sizes: dict[str, int]
    n_instances: int
    bag_sizes: tuple[int, int]  # the least and the greatest
    group: str
    telling: dict[str, str]
    recipe: Recipe
    stored_kind = "provenance"

    @classmethod
    def of(
        cls, bags: Table, features: Iterable[Variable], settings: dict[str, Any]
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
            group=next((var.name for var in marked(bags.domain, GROUP)), ""),
            telling=_telling(bags, features),
            recipe=Recipe.of(instance_domains(bags[:1])[0]),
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


@cache
def release() -> str:
    return metadata.version("Orange3-MIL")


def _telling(bags: Table, features: Iterable[Variable]) -> dict[str, str]:
    telling = telling_features(bags)
    own = set(rule_features(bags)) if telling else set()
    found = ((var.name, _origin(var, own, telling)) for var in features) if telling else ()
    return {name: origin for name, origin in found if origin in telling}


def _origin(var: Variable, own: Collection[Variable], telling: tuple[str, ...]) -> str:
    """A feature made of several, such as a principal component, rests on the telling ones too."""
    while var not in own and var.compute_value is not None:
        if (var := getattr(var.compute_value, "variable", None)) is None:
            return telling[0]
    return var.name
