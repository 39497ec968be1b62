"""A rule as a pandas expression over `df`, which needs no other name and no import."""

from collections.abc import Iterable, Sequence
from typing import cast

from orangecontrib.mil.rules.conditions import (
    And,
    Comparison,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Missing,
    Node,
    named_categories,
)
from orangecontrib.mil.rules.derived import FROM_END, NEAR, NEIGHBOURS, WINDOW, Derived
from orangecontrib.mil.rules.export.common import (
    MISSING,
    SheetUse,
    bag_keys,
    is_met,
    number_of,
    on_scale,
    spellings,
)
from orangecontrib.mil.rules.quantifiers import SUM, Aggregate
from orangecontrib.mil.rules.statement import Statement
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


_LAST = f"x.rolling({WINDOW}, min_periods=1)"
# Of one bag's values `x`, in their order.
_DERIVED = {
    "change": "x.diff()",
    "trend": f"x.diff({WINDOW})",
    "rise": f"({_LAST}.mean() - x.iloc[:{WINDOW}].mean()) * (x.notna().cumsum() > {WINDOW})",
    "rolling_mean": f"{_LAST}.mean()",
    "rolling_spread": f"{_LAST}.max() - {_LAST}.min()",
    "from_end": "x.rank(method='min', ascending=False) - 1",
    "near": f"[x[(d <= d[d.argsort()[:{NEIGHBOURS + 1}][-1]]) & (x.index != row)].mean()"
    " for p in [w.loc[x.index, PLACES].to_numpy()] for row, own in zip(x.index, p)"
    " for d in [((p - own) ** 2).sum(axis=1)]]",
}
HAS_ROW = "has a row"
ABOVE_ZERO = ".loc[lambda total: total > 0].index.tolist()"


def _ids(frame: str, names: Sequence[str]) -> str:
    return ", ".join(f"{frame}[{name!r}].astype(str).str.strip()" for name in names)


def _plain(texts: Iterable[str]) -> list[str]:
    """NumPy's own kind of text is written as a call of NumPy."""
    return [str(text) for text in texts]


class Expression:
    """Ask it for each rule's part, which is a Series by bag, and then for the `sums` of those."""

    def __init__(self, bag: str | Sequence[str], use: SheetUse) -> None:
        self._bag, self._use = _plain(bag_keys(bag)), use
        self.readers: list[str] = []

    def positive_ids(self, rule: Statement, required: Sequence[Node]) -> str:
        return self.sums("0", [self.fires(rule)], required) + ABOVE_ZERO

    def sums(self, start: str, addends: Sequence[str], required: Sequence[Node]) -> str:
        """A bag in which one of the `required` has no match gets none."""
        empty = f" | ({self.matches(Constant(True))} == 0)" if self._use.ids else ""
        checks = (f"0 * size.where(({self.matches(node)} > 0){empty})" for node in required)
        lines = "".join(f"                {each},\n" for each in (*addends, *checks))
        keys = ", ".join(self._keys())
        bodies = {name: _READERS[name].replace("\n", "\n" + " " * 12) for name in self.readers}
        readers = "".join(
            f"        {name}=lambda column: {body},\n" for name, body in bodies.items()
        )
        return self._with_sheet(
            "(\n    df.reset_index(drop=True).pipe(\n"
            f"        lambda df, {', '.join(self.readers)}: (\n"
            f"            lambda count: (lambda size: {start} + 0.0 * size + sum([\n{lines}"
            "            ]))(count(df.assign(constant=True)['constant']))\n"
            f"        )(lambda values, keys=[{keys}]:\n"
            "            values.astype(float).groupby(keys, observed=True).sum()),\n"
            f"{readers}    )\n"
            "    .rename('prediction')\n)"
        )

    def fires(self, rule: Statement) -> str:
        own = self.value(rule) if rule.aggregate else self.matches(rule.antecedent)
        met = f"({is_met(rule.quantifier, own, self.total(rule))})"
        if rule.outside is None:
            return met
        sign = "&" if rule.outside.joint == And.keyword else "|"
        return f"((count(({self.holds(rule.outside.node)}).fillna(False)) > 0) {sign} {met})"

    def matches(self, node: Node) -> str:
        return f"count({self._is_match(node)})"

    def total(self, rule: Statement) -> str:
        return f"{self.matches(rule.parent)}.clip(lower=1)" if rule.parent else "size"

    def value(self, rule: Statement) -> str:
        """The rule's sum or mean."""
        test = cast(Aggregate, rule.quantifier)
        own = (
            f"{self._scaled(test.feature, test.cofactor)}.where({self._is_match(rule.antecedent)})"
        )
        return f"count({own})" + f" / count({own}.notna())" * (test.function != SUM)

    def _is_match(self, node: Node) -> str:
        holds = f"({self.holds(node)}).fillna(False).astype(bool)"
        return f"df[{HAS_ROW!r}].notna() & {holds}" if self._use.ids else holds

    def _keys(self) -> list[str]:
        return [f"df[{name!r}].where({self.read('text', name)}.notna())" for name in self._bag]

    def _with_sheet(self, code: str) -> str:
        """The covariates come from a frame `sheet`, unless `df` has them. So do any empty bags."""
        ids, names = self._bag, _plain(self._use.covariates)
        keys = _plain(self._use.keys(ids))
        if names:
            code = (
                f"(lambda df: {code})(\n"
                f"    df if set({names}) <= set(df) else df.assign(**(\n"
                f"        sheet.set_index([{_ids('sheet', keys)}])[{names}]\n"
                f"        .groupby(level=list(range({len(keys)}))).first()\n"
                f"        .reindex(df.set_index([{_ids('df', ids)}]).index)\n"
                "        .set_axis(df.index)\n    ))\n)"
            )
        if not self._use.ids:
            return code
        listed = f"sheet[{keys}].drop_duplicates().set_axis({ids}, axis=1)"
        whole = f"df.assign(**{{{HAS_ROW!r}: 1}}).merge({listed}, how='outer')"
        return f"(lambda df: {code})(\n    {whole}\n)"

    def _scaled(self, feature: str, cofactor: float) -> str:
        """On the model's scale."""
        values = self._values(feature, 0.0)
        return f"({values} / {cofactor:g}).map(__import__('math').asinh)" if cofactor else values

    def _derived(self, name: Derived) -> str:
        """Of a frame `w` with the bag's id in b0, b1, the order or the position in p0, p1, and
        x."""
        along = [self.read("seconds" if name.by_time else "number", each) for each in name.columns]
        if name.value is not None:
            is_it = self._is_among(name.source, [name.value], False, ())
            x = f"(100.0 * ({is_it})).where({self.read('text', name.source)}.notna()).astype(float)"
        else:
            x = along[0] if name.function == FROM_END else self._scaled(name.source, name.cofactor)
        keys = {f"b{i}": key for i, key in enumerate(self._keys())}
        places = {f"p{i}": each for i, each in enumerate(along)}
        columns = ", ".join(f"{key}={code}" for key, code in (keys | places | {"x": x}).items())
        rows = (
            f".dropna(subset={[*places]})"
            if name.function == NEAR
            else ".dropna().sort_values(['p0', 'x'])"
        )
        own = _DERIVED[name.function].replace("PLACES", str([*places]))
        return (
            f"df[[]].assign({columns}){rows}.pipe(\n{' ' * 20}lambda w: w.groupby({[*keys]}, "
            f"observed=True)['x'].transform(lambda x: {own})).reindex(df.index)"
        )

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
            case Missing(feature, negated, like):
                is_text = isinstance(like, str) and not isinstance(feature, Derived)
                own = self.read("text", feature) if is_text else self._values(feature, like)
                return f"{own}.{'notna' if negated else 'isna'}()"
            case Constant(truth):
                return f"df.assign(constant={truth})['constant']"

    def _values(self, feature: str, number: float | str) -> str:
        if isinstance(feature, Derived):
            return self._derived(feature)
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
