"""Finding each bag's row in a table of labels, such as a sample sheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from Orange.data import Variable

from orangecontrib.mil.bags.building.ids import AS_TEXT, are_numbers
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.folders import MOST_FILES
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.texts import SEPARATOR, Texts, common_ends, folded, is_plain_number
from orangecontrib.mil.wording import counted, listed

# Only known endings: in "P1.left" and "P1.right", what follows the point is part of the id.
_PACKED = re.compile(r"(?i)\.(gz|bz2|xz|zip|zst)$")
_EXTENSION = re.compile(
    r"(?i)\.(csv|tsv|tab|txt|fcs|lmd|parquet|pq|xlsx?|arff|dat|data|mat|svm|pkl|pickle|h5|h5ad"
    r"|(ome\.)?tiff?|png|jpe?g|svs|ndpi|czi|nd2|wav|sdf|mol2?)$"
)
_MOST_LISTED = 10


class Keyed(NamedTuple):
    """The columns of a table that name its rows' bags, and those names."""

    keys: tuple[Variable, ...]
    ids: Texts

    @property
    def name(self) -> str:
        return SEPARATOR.join(var.name for var in self.keys)


def choose_key(candidates: Sequence[Keyed], bags: Keyed) -> Keyed | None:
    """The column of a sheet that holds the bags' ids, if one clearly does."""
    fitting, loosest = [], _by_spelling(bags.ids.values, _loosest).keys()
    cores = _cores(bags.ids.values)
    for sheet in candidates:
        n_rows = int((sheet.ids.codes >= 0).sum())
        if 2 * len(sheet.ids.values) <= n_rows:
            continue
        half = min(len(bags.ids.values), n_rows) / 2
        # Of a column that fits, some hundred of these ids do.
        sample = sheet.ids.values[:: max(1, int(half) // 100)]
        may_fit = not loosest.isdisjoint(_by_spelling(sample, _loosest))
        may_fit = may_fit or not cores.keys().isdisjoint(map(_words, sample))
        if may_fit and len(pairs := _pairs(sheet, bags)) > half:
            fitting.append((sheet, _owners(sheet, bags, pairs).codes.tolist(), len(pairs)))
    whole = [fit for fit in fitting if fit[2] == len(bags.ids.values)] or fitting
    return whole[0][0] if whole and all(fit[1] == whole[0][1] for fit in whole) else None


def could_be_chance(sheet: Keyed) -> bool:
    """Whether a column might fit the bags' ids without being them, as the rows' numbers might."""
    return 2 * sum(map(is_plain_number, sheet.ids.values)) > len(sheet.ids.values)


def match_sheet(sheet: Keyed, bags: Keyed) -> tuple[Texts, list[Finding]]:
    """The bag of each row of the sheet, with notes on the ids that only one side has."""
    _check_numbers(sheet, bags, "table of labels")
    _check_numbers(bags, sheet, "data")
    pairs = _pairs(sheet, bags)
    spare = tuple(name for name in sheet.ids.values if name not in pairs)
    if not pairs:
        raise MILError(
            f"No id in the table of labels ({listed(spare, 2) or 'it has none'}) is the id of a "
            f"bag ({listed(bags.ids.values, 2)}). Write the ids in the same way in both tables, "
            f'or choose another column than "{sheet.name}".'
        )
    return _owners(sheet, bags, pairs), list(_match_notes(pairs, spare, bags.ids.values))


def _owners(sheet: Keyed, bags: Keyed, pairs: dict[str, str]) -> Texts:
    return sheet.ids.renamed(map(pairs.get, sheet.ids.values), bags.ids.values)


def _pairs(sheet: Keyed, bags: Keyed) -> dict[str, str]:
    """The bag's id for each id of the sheet that has one.

    Ever looser spellings are tried, and each pairs two ids only if no third is spelt like them.
    """
    names, ids = sheet.ids.values, bags.ids.values
    pairs = {name: name for name in set(names) & set(ids)}
    spellings = [_unpacked, _stem, _file_stem, _folded_stem]
    if are_numbers(sheet.keys + bags.keys):
        spellings.append(_as_number)
    for spelling in spellings:
        if len(pairs) == min(len(names), len(ids)):
            break
        taken, spelt_ids = set(pairs.values()), _by_spelling(ids, spelling)
        for key, (name, *rivals) in _by_spelling(names, spelling).items():
            if name in pairs or rivals or len(spelt_ids.get(key, ())) != 1:
                continue
            (bag_id,) = spelt_ids[key]
            if bag_id not in taken and _folders_agree(name, bag_id):
                pairs[name] = bag_id
    return pairs or _pairs_by_core(names, ids)


def _pairs_by_core(names: Sequence[str], ids: Sequence[str]) -> dict[str, str]:
    cores = _cores(ids)
    found = (
        {name: cores[words] for name in names if (words := _words(name)) in cores} if cores else {}
    )
    uses = Counter(found.values())
    return {name: bag_id for name, bag_id in found.items() if uses[bag_id] == 1}


def _cores(ids: Sequence[str]) -> dict[tuple[str, ...], str]:
    """The files' names without any of the words that all begin or end with, as an exporter adds
    them: "d1" for "export_D1_Viable.fcs"."""
    if len(ids) > MOST_FILES or any(_stem(name) == name for name in ids):
        return {}
    words = [_words(name) for name in ids]
    start, end = common_ends(words)
    if len(ids) == 1:
        end = start
    cores = defaultdict(set)
    for name, own in zip(ids, words, strict=True):
        for first, last in product(range(start + 1), range(end + 1)):
            cores[own[first : max(len(own) - last, 0)]].add(name)
    return {core: names.pop() for core, names in cores.items() if core and len(names) == 1}


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s_.-]+", _folded_stem(text)))


def _by_spelling(ids: Iterable[str], spelling: Callable[[str], str]) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for text in ids:
        alike[SEPARATOR.join(map(spelling, text.split(SEPARATOR)))].append(text)
    return alike


def _unpacked(text: str) -> str:
    return _PACKED.sub("", text)


def _stem(text: str) -> str:
    return _EXTENSION.sub("", _unpacked(text))


def _path(text: str) -> list[str]:
    """Only a file's name has folders: "2023/1" is an id as it stands."""
    stem = _stem(text)
    return [text] if stem == text else re.split(r"[/\\]", stem)


def _file_stem(text: str) -> str:
    return _path(text)[-1]


def _folded_stem(text: str) -> str:
    return folded(_file_stem(text))


def _as_number(text: str) -> str:
    stem = _folded_stem(text)
    return number_text(float(stem)) if is_plain_number(stem) and "_" not in stem else stem


def _loosest(text: str) -> str:
    """The same for any two ids that can be paired."""
    return _as_number(re.split(r"[/\\]", text)[-1])


def _folders_agree(first: str, second: str) -> bool:
    folders = (reversed(_path(text.split(SEPARATOR)[0])[:-1]) for text in (first, second))
    return all(folded(a) == folded(b) for a, b in zip(*folders, strict=False))


def _check_numbers(numeric: Keyed, other: Keyed, where: str) -> None:
    """One table may have kept 17.1 and 17.10 apart, and the other made one number of them."""
    if not are_numbers(numeric.keys) or all(var.is_continuous for var in other.keys):
        return
    known = _by_spelling(numeric.ids.values, _as_number)
    for key, alike in _by_spelling(other.ids.values, _as_number).items():
        if key in known and len(_by_spelling(alike, _folded_stem)) > 1:
            raise MILError(
                f'"{numeric.name}" was read as numbers in the {where}, where the ids '
                f"{listed(alike)} cannot be told apart. {AS_TEXT}"
            )


def _match_notes(
    pairs: dict[str, str], spare: tuple[str, ...], ids: Sequence[str]
) -> Iterator[Finding]:
    recased = {
        pairs[name]: name
        for name in sorted(name for name, bag_id in pairs.items() if name != bag_id)
        if _by_spelling([name], _file_stem).keys() != _by_spelling([pairs[name]], _file_stem).keys()
        and len(_by_spelling([name, pairs[name]], _folded_stem)) == 1
    }
    if recased:
        bag_id, name = next(iter(recased.items()))
        yield Finding(
            "similar-ids",
            f"The table of labels writes {counted(len(recased), 'id')} in another case or spacing: "
            f'"{name}" is taken for the bag "{bag_id}". If they are not the same, rename one.',
            tuple(recased),
        )
    name, bag_id = min(pairs.items())
    if len(_words(name)) < len(_words(bag_id)) and _loosest(name) != _loosest(bag_id):
        message = f'What all the files\' names share is passed over: "{name}" is "{bag_id}".'
        yield Finding("repaired", message)
    if spare:
        message = (
            f"No bag for {counted(len(spare), 'id')} in the table of labels: "
            f"{listed(spare, _MOST_LISTED)}."
        )
        spelt_ids = _by_spelling(ids, _folded_stem)
        for key, names in _by_spelling(spare, _folded_stem).items():
            if key in spelt_ids:
                message += f' For "{names[0]}", write {listed(spelt_ids[key])} in full, once.'
                break
        yield Finding("unused-labels", message, spare)
    paired = set(pairs.values())
    if absent := tuple(bag_id for bag_id in ids if bag_id not in paired):
        message = f"No row in the table of labels for {counted(len(absent), 'bag')}"
        yield Finding("unlisted-bags", f"{message}: {listed(absent, _MOST_LISTED)}.", absent)
