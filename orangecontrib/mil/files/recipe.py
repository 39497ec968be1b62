"""How a table of bags was made from its files, so that new files can be read in the same way."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from Orange.data import Domain

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.marks import BAG_ID, COVARIATE, FROM_FCS, LISTED_BY, READ_WITH, marked
from orangecontrib.mil.storage import StoredRecord


@dataclass(frozen=True)
class Recipe(StoredRecord):
    """`options` are those of `read_instances` that changed values or rows, and `by` names the
    columns of the bag id. The fields are a stored format."""

    options: dict[str, Any] = field(default_factory=dict)
    by: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    listed_by: tuple[str, ...] = ()  # the sheet's id columns, if its empty bags were kept

    stored_kind = "recipe"
    format_version = 2  # adds `listed_by`

    @classmethod
    def of(cls, domain: Domain) -> "Recipe":
        """From the marks on the columns of the instances."""
        by, covariates = (tuple(v.name for v in marked(domain, r)) for r in (BAG_ID, COVARIATE))
        listed_by = json.loads(domain[by[0]].attributes.get(LISTED_BY, "[]")) if by else ()
        return cls(_options_of(domain), by, covariates, tuple(listed_by))

    @property
    def scale(self) -> str:
        """How the values were changed on reading, in words."""
        return _scale(self.options)

    def require_compensation(self, domains: Iterable[Domain]) -> None:
        """Unlike the scale, a model cannot make up for it: the matrices stay in the files."""
        is_off = "compensate" in self.options
        for domain in domains:
            has_channels = any(FROM_FCS in var.attributes for var in domain.attributes[:1])
            if has_channels and ("compensate" in _options_of(domain)) != is_off:
                own, other = ("without", "with") if is_off else ("with", "without")
                raise MILError(
                    f"The model learned from files that were read {own} compensation, and these "
                    f"were read {other} it. Read them in the same way, under Advanced in MIL Files "
                    "or in read_instances."
                )


def _options_of(domain: Domain) -> dict[str, Any]:
    """The first column that has any has them all."""
    for var in domain.attributes:
        if keys := [key for key in var.attributes if str(key).startswith(READ_WITH)]:
            return {key.removeprefix(READ_WITH): var.attributes[key] for key in keys}
    return {}


def _scale(options: Mapping[str, Any]) -> str:
    steps = ["without compensation"] * ("compensate" in options)
    if "arcsinh" in options:
        steps.append(f"on the arcsinh scale with cofactor {float(options['arcsinh']):g}")
    return " and ".join(steps)


def require_unscaled(domain: Domain) -> None:
    if any(READ_WITH + "arcsinh" in var.attributes for var in domain):
        raise MILError(
            "These rows were saved on the arcsinh scale already, and would be scaled twice. "
            "Use the files that they were read from."
        )


def mark_options(domain: Domain, options: Mapping[str, Any]) -> None:
    """On every column, since any of them may be dropped or replaced on the way to a learner."""
    if "arcsinh" in options:
        require_unscaled(domain)
    for var in domain:
        var.attributes.update({READ_WITH + name: value for name, value in options.items()})
