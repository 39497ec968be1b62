"""A rule as a pandas expression over `df`, which needs no other name and no import."""

from collections.abc import Iterable, Mapping, Sequence

from orangecontrib.mil.rules.conditions import (
    And,
    Comparison,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Node,
    Within,
    named_categories,
)
from orangecontrib.mil.rules.export.common import (
    MISSING,
    bag_keys,
    is_met,
    number_of,
    on_scale,
    sheet_keys,
    spellings,
)
from orangecontrib.mil.rules.quantifiers import ANY, Quantifier, Share
from orangecontrib.mil.rules.text import Arcsinh, Time, number_text

_STRIPPED = "column.astype('string').str.strip()"
_KNOWN = rf"{_STRIPPED}.where(lambda s: s.str.match(r'[-+.]*\d|(?:True|False)$', na=False))"
_FINITE = "column.astype(float).where(lambda x: x.abs() < float('inf'))"

# Functions that read a column as a model does. The expression defines those that it uses.
_READERS = {
    "text": f"{_STRIPPED}.mask(lambda s: s.isin({list(MISSING)}))",
    "number": (
        f"{_FINITE} if column.dtype.kind in 'biuf'\n"
        "else column.dt.total_seconds() if column.dtype.kind == 'm'\n"
        f"else {_KNOWN}\n"
        ".replace({'True': '1', 'False': '0'}).astype(float)"
    ),
    "seconds": (
        f"{_FINITE} if column.dtype.kind in 'iuf'\n"
        f"else {_KNOWN}\n"
        ".str.replace(r'^(\\d\\d:)', r'1970-01-01 \\1', regex=True).astype('datetime64[us, UTC]')\n"
        ".pipe(lambda times: times.astype('int64').where(times.notna()) / 1e6)"
    ),
    "text_or_none": (
        f"{_STRIPPED}\n"
        "# read_csv takes the category None for missing, unless keep_default_na=False.\n"
        ".pipe(lambda s: s if s.isin(['None']).any() else s.fillna('None'))\n"
        f".mask(lambda s: s.isin({list(MISSING)}))"
    ),
}


def positive_ids(
    antecedent: Node,
    quantifier: Quantifier,
    bag: str | Sequence[str],
    required: Sequence[Node] = (),
) -> str:
    """Each of the `required` has to have a match in a bag too."""
    if required:
        having = (f"set({positive_ids(node, ANY, bag)})" for node in required)
        parts = ",\n".join([positive_ids(antecedent, quantifier, bag), *having])
        return (
            f"(lambda ids, *others: [i for i in ids if all(i in o for o in others)])(\n{parts}\n)"
        )
    if isinstance(antecedent, Within) and isinstance(quantifier, Share):
        sums = bag_sums("0", [(f"({is_met(quantifier, 'n', 'size')})", antecedent)], bag)
        return f"{sums}.loc[lambda fires: fires > 0].index.tolist()"
    writer = _Writer()
    matches = writer.holds(antecedent)
    keys, readers = writer.keys(bag), writer.definitions()
    fires = is_met(quantifier, "bags['sum']", "bags['size']")
    return (
        "(\n    df.reset_index(drop=True).pipe(\n"
        f"        lambda df, {', '.join(writer.readers)}: ({matches})\n"
        f"            .groupby([{keys}], observed=True),\n"
        f"{readers}    )\n"
        "    .agg(['sum', 'size'])\n"
        f"    .loc[lambda bags: {fires}]\n"
        "    .index.tolist()\n)"
    )


def bag_sums(start: str, addends: Sequence[tuple[str, Node]], bag: str | Sequence[str]) -> str:
    """Each addend is a formula in a bag's `size`, or its parent's, and its number `n` of the node's
    matches."""
    writer = _Writer()

    def line(formula: str, node: Node) -> str:
        if not isinstance(node, Within):
            return f"(lambda n: {formula})(count({writer.holds(node)}))"
        total = f"count({writer.holds(node.terms[0])}).clip(lower=1)"
        return f"(lambda n, size: {formula})(count({writer.holds(node)}), {total})"

    lines = "".join(f"                {line(*addend)},\n" for addend in addends)
    keys, readers = writer.keys(bag), writer.definitions()
    return (
        "(\n    df.reset_index(drop=True).pipe(\n"
        f"        lambda df, {', '.join(writer.readers)}: (\n"
        f"            lambda count: (lambda size: {start} + 0.0 * size + sum([\n{lines}"
        "            ]))(count(df.assign(constant=True)['constant']))\n"
        f"        )(lambda matches, keys=[{keys}]:\n"
        "            matches.fillna(False).astype(float).groupby(keys, observed=True).sum()),\n"
        f"{readers}    )\n"
        "    .rename('prediction')\n)"
    )


def with_sheet(code: str, bag: str | Sequence[str], covariates: Mapping[str, Sequence[str]]) -> str:
    """The `covariates` come from a frame `sheet`, unless `df` has them."""
    if not covariates:
        return code
    ids, names = _plain(bag_keys(bag)), _plain(covariates)
    keys = _plain(sheet_keys(covariates, ids))
    return (
        f"(lambda df: {code})(\n"
        f"    df if set({names}) <= set(df) else df.assign(**(\n"
        f"        sheet.set_index([{_ids('sheet', keys)}])[{names}]\n"
        f"        .groupby(level=list(range({len(keys)}))).first()\n"
        f"        .reindex(df.set_index([{_ids('df', ids)}]).index)\n"
        "        .set_axis(df.index)\n    ))\n)"
    )


def _ids(frame: str, names: Sequence[str]) -> str:
    return ", ".join(f"{frame}[{name!r}].astype(str).str.strip()" for name in names)


def _plain(texts: Iterable[str]) -> list[str]:
    """NumPy's own kind of text is written as a call of NumPy."""
    return [str(text) for text in texts]


class _Writer:
    def __init__(self) -> None:
        self.readers: list[str] = []

    def keys(self, bag: str | Sequence[str]) -> str:
        ids = (
            f"df[{name!r}].where({self.read('text', name)}.notna())"
            for name in _plain(bag_keys(bag))
        )
        return ", ".join(ids)

    def definitions(self) -> str:
        """Of the readers that have been used so far, as keyword arguments."""
        bodies = {name: _READERS[name].replace("\n", "\n" + " " * 12) for name in self.readers}
        return "".join(f"        {name}=lambda column: {body},\n" for name, body in bodies.items())

    def read(self, reader: str, feature: str, frame: str = "df") -> str:
        if reader not in self.readers:
            self.readers.append(reader)
        return f"{reader}({frame}[{str(feature)!r}])"

    def holds(self, node: Node) -> str:
        match node:
            case Junction(terms):
                sign = " & " if isinstance(node, And) else " | "
                return sign.join(f"({self.holds(term)})" for term in terms)
            case Comparison(feature, operator, threshold):
                return f"{self._values(feature, threshold)} {operator} {_number(threshold)}"
            case Equality(feature, str(), negated) | Membership(feature, _, negated):
                return self._is_among(feature, named_categories(node), negated, node.categories)
            case Equality(feature, value, negated):
                return _equal(self._values(feature, value), _number(value), negated)
            case Contains(feature, negated):
                frame = f"df.reindex(columns=[{str(feature)!r}], fill_value=0)"
                return _equal(self.read("number", feature, frame), "0", not negated)
            case Constant(truth):
                return f"df.assign(constant={truth})['constant']"

    def _values(self, feature: str, number: float | str) -> str:
        return self.read("seconds" if isinstance(number, Time) else "number", feature)

    def _is_among(
        self, feature: str, named: Sequence[str], negated: bool, categories: Sequence[str]
    ) -> str:
        text = self.read("text_or_none" if "None" in (*named, *categories) else "text", feature)
        same = (
            f"{text}.isin({_plain(each for name in named for each in spellings(name, categories))})"
        )
        numbers = [n for name in named if (n := number_of(name, categories)) is not None]
        if numbers:  # True and 1 are equal in Python
            same = f"({same} | df[{str(feature)!r}].astype(object).isin({numbers}))"
        return f"{text}.notna() & ~{same}" if negated else same


def _equal(values: str, number: str, negated: bool) -> str:
    return f"{values}.notna() & ({values} != {number})" if negated else f"{values} == {number}"


def _number(number: float | str) -> str:
    if isinstance(number, Arcsinh):
        return f"{number_text(number.in_files)}  # {on_scale(number)}\n{' ' * 12}"
    remark = f"  # {number}\n{' ' * 12}" if isinstance(number, Time) else ""
    return number_text(float(number)) + remark
