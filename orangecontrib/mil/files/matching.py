"""Which columns of a study's files are the same, though their names differ a little."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from itertools import islice
from statistics import median
from typing import NamedTuple, TypeAlias

from Orange.data import Domain

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.names import bare_name
from orangecontrib.mil.texts import common_ends
from orangecontrib.mil.wording import listed, named

_CHAIN = r"(?<=\d)(a|e|α|ε|alpha)$"  # CD8 is CD8a, and CD3 is CD3e
_WORDS = r"[^\s_:/()\[\]]+"
MOST_UNEVEN = 200  # columns that are offered for matching by hand
_MOST_NOTES = 5
Renaming: TypeAlias = Mapping[str, str | None]  # None drops a column


class ColumnsError(MILError):
    """The files have too few columns in common. `uneven` is as in `Matched`."""

    def __init__(self, message: str, uneven: dict[str, list[str]]) -> None:
        super().__init__(message, uneven)
        self.uneven = uneven

    def __str__(self) -> str:
        return self.args[0]


class Matched(NamedTuple):
    """`names` are the columns that all `files` have, now that `joined` has renamed some. `uneven`
    has each column that only some files had, with those that it might be: none is in its files."""

    files: dict[str, Contents]
    names: list[str]
    joined: dict[str, str]
    uneven: dict[str, list[str]]


def match_columns(files: Mapping[str, Contents], chosen: Renaming, notes: list[str]) -> Matched:
    """The user has `chosen` what becomes of some. A file without rows has no say."""
    owners, n_files = _owners(files), len(_with_rows(files))
    partial_names = [name for name, own in owners.items() if len(own) < n_files]
    uneven = {
        name: [other for other in partial_names if owners[name].isdisjoint(owners[other])]
        for name in (partial_names if len(partial_names) <= MOST_UNEVEN else [])
    }
    files = {title: renamed(title, file, chosen) for title, file in files.items()}
    joined = _spellings(files, {name for name in chosen if chosen[name] == name})
    files = {title: renamed(title, file, joined) for title, file in files.items()}
    if joined:
        pairs = [f'"{old}" as "{new}"' for old, new in joined.items()]
        more = f", and {len(pairs) - 8:,} more" * (len(pairs) > 8)
        notes.append(f"Joined columns that differ in spelling: read {', '.join(pairs[:8])}{more}.")
    return Matched(files, _shared(files, uneven, notes), joined, uneven)


def renamed(title: str, file: Contents, renaming: Renaming) -> Contents:
    new = {old: name for old in file.names if (name := renaming.get(old, old)) is not None}
    if all(new.get(old) == old for old in file.names):
        return file
    if twice := [name for name, count in Counter(new.values()).items() if count > 1]:
        raise MILError(f'"{title}" would have {listed(twice)} twice. Drop or rename one of them.')
    if not new:
        raise MILError(f'No column of "{title}" is left. Drop fewer.')

    def read() -> Columns:
        return {new[old]: column for old, column in file.read().items() if old in new}

    roles = file.declared.attributes, file.declared.class_vars, file.declared.metas
    declared = ([v.copy(name=new[v.name]) for v in part if v.name in new] for part in roles)
    channels = {new[old]: channel for old, channel in file.channels.items() if old in new}
    return replace(
        file, names=[*new.values()], read=read, declared=Domain(*declared), channels=channels
    )


def _with_rows(files: Mapping[str, Contents]) -> set[str]:
    return {title for title, file in files.items() if file.n_rows} or set(files)


def _owners(files: Mapping[str, Contents]) -> dict[str, set[str]]:
    owners: dict[str, set[str]] = defaultdict(set)
    for title in filter(_with_rows(files).__contains__, files):
        for name in files[title].names:
            if name not in files[title].numbering:
                owners[name].add(title)
    return owners


def _spellings(files: Mapping[str, Contents], apart: Collection[str]) -> dict[str, str]:
    """The commonest name for each of the others that mean the same, and share no file with it."""
    owners, n_files = _owners(files), len(_with_rows(files))
    names = [name for name, own in owners.items() if len(own) < n_files and name not in apart]
    keys: dict[str, list[Hashable]] = {name: [bare_name(name)] for name in names}
    for file in {tuple(file.names): file for file in files.values()}.values():
        prefix = re.sub(r"[^\s_.:-]*$", "", file.names[0][: common_ends(file.names)[0]])
        for name in filter(keys.__contains__, file.names):
            if len(file.names) > 2 and not name[len(prefix) :].isdigit():
                keys[name].append(bare_name(name[len(prefix) :]))
            if channel := file.channels.get(name):
                keys[name] += [(bare_name(channel), word) for word in _marker_words(name, channel)]

    joined, leads = {}, dict[Hashable, str]()
    for name in sorted(names, key=lambda name: -len(owners[name])):
        lead = next((leads[key] for key in keys[name] if key in leads), name)
        if lead != name and owners[lead].isdisjoint(owners[name]):
            joined[name] = lead
            owners[lead] |= owners[name]
        for key in keys[name]:
            leads.setdefault(key, joined.get(name, name))
    return joined


def _marker_words(name: str, channel: str) -> list[str]:
    """The marker alone: without its chain, or the dye or the metal that the channel names."""
    own = set(re.findall(r"[a-z]+|\d+", channel.lower()))
    words = [
        word
        for word in re.findall(_WORDS, name.lower())
        if not set(re.findall(r"[a-z]+|\d+", word)) <= own
    ]
    return [re.sub(_CHAIN, "", bare_name(" ".join(words)))] if words else []


def _shared(
    files: Mapping[str, Contents], uneven: dict[str, list[str]], notes: list[str]
) -> list[str]:
    """In the order of the first file."""
    owners, titles = _owners(files), [*filter(_with_rows(files).__contains__, files)]
    shared = [name for name, own in owners.items() if len(own) == len(titles)]
    usual = [name for name, own in owners.items() if 2 * len(own) > len(titles)] or list(owners)
    if 2 * len(shared) < min(len(usual), median(len(files[t].names) for t in titles)):
        lacking = {title: [name for name in usual if title not in owners[name]] for title in titles}
        title = max(lacking, key=lambda title: len(lacking[title]))
        own = [name for name in files[title].names if name not in shared]
        raise ColumnsError(
            f'"{title}" lacks {listed(lacking[title])}, which other files have.'
            f"{f' It has {listed(own)}.' if own else ''} If it is no sample, move it out of the "
            "folder. Else say which columns are the same in MIL Files, or name them in columns.",
            uneven,
        )
    rest = defaultdict(list)
    for name in (name for name in owners if name not in shared):
        rest[frozenset(owners[name])].append(name)
    for own_files, names in islice(rest.items(), _MOST_NOTES):
        is_rare = 2 * len(own_files) <= len(titles)
        which = named([title for title in titles if (title in own_files) == is_rare])
        notes.append(
            f"Left out {listed(names, 20)}, {'found only' if is_rare else 'missing'} in {which}."
        )
    if later := [name for names in [*rest.values()][_MOST_NOTES:] for name in names]:
        notes.append(f"Left out {listed(later, 20)} too, which some files lack.")
    return shared
