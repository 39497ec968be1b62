"""A study's files: which there are, which of them are samples, and the labels in their names."""

import glob
import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Contents, as_cells
from orangecontrib.mil.files.formats import EXTENSIONS
from orangecontrib.mil.files.names import bare_name
from orangecontrib.mil.files.opening import encoding_of, extension, naming, unpacked
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.texts import common_ends, natural_key
from orangecontrib.mil.wording import named

MOST_FILES = 20_000
# What Windows, macOS and file servers keep beside the user's folders.
_SYSTEM = {
    "$recycle.bin",
    "recycler",
    "system volume information",
    "__macosx",
    "@eadir",
    "#recycle",
}
Where: TypeAlias = str | os.PathLike | Iterable[str | os.PathLike]


class Sample(NamedTuple):
    """`folder` is the first subfolder on the way to the file, or "" if there is none."""

    path: Path
    folder: str


def is_one_file(where: Where) -> bool:
    """A path that exists is never a pattern, whatever signs it has."""
    if not isinstance(where, str | os.PathLike) or os.path.isdir(where):
        return False
    return os.path.exists(where) or not set("*?[") & set(os.fspath(where))


def list_samples(where: Where, progress: Progress) -> dict[str, Sample]:
    """By the file's name; or, if two have the same, by the path from their common folder."""
    entries = [where] if isinstance(where, str | os.PathLike) else list(where)
    paths: set[Path] = set()
    for entry in entries:
        if not isinstance(entry, str | os.PathLike):
            raise MILError(f"Files are given by their paths, not by a {type(entry).__name__}.")
        found = False
        for path in _files(os.fspath(entry), progress):
            found = True
            paths.add(Path(os.path.abspath(path)))
            if len(paths) > MOST_FILES:
                raise MILError(
                    f"There are more than {MOST_FILES:,} files, which is the limit. Choose a "
                    "smaller folder, or join the files into one table with a column of bag ids."
                )
        if not found and not is_one_file(entry):
            raise MILError(
                f'"{entry}" has no files of instances. Those end in {", ".join(EXTENSIONS)}.'
            )
    if not paths:
        raise MILError("No files are given, or only hidden ones. Choose a folder or some files.")
    folders = [os.path.abspath(entry) for entry in entries if os.path.isdir(entry)]
    inner = _below_common_folder(paths, folders)
    unique = len({path.name for path in paths}) == len(paths)
    samples = {
        as_text(path.name if unique else part.as_posix()): Sample(
            path, as_text("".join(part.parts[:-1][:1]))
        )
        for path, part in inner.items()
    }
    return {name: samples[name] for name in sorted(samples, key=natural_key)}


def _below_common_folder(paths: set[Path], folders: list[str]) -> dict[Path, Path]:
    try:
        root = os.path.commonpath([*folders, *(path.parent for path in paths)])
    except ValueError:  # they are on several drives
        return {path: path for path in paths}
    return {path: path.relative_to(root) for path in paths}


def _files(entry: str, progress: Progress) -> Iterator[Path]:
    if is_one_file(entry):
        yield from [] if _has_hidden_name(Path(entry)) else [Path(entry)]
        return
    for match in [entry] if os.path.isdir(entry) else glob.iglob(entry, recursive=True):
        is_folder = os.path.isdir(match)
        if match != entry and _SYSTEM.intersection(map(str.lower, Path(match).parts)):
            continue
        if not is_folder or "**" not in entry or match == entry:  # "**" goes down by itself
            for path in _walk(match, progress) if is_folder else [Path(match)]:
                is_pipe = os.path.exists(path) and not os.path.isfile(path)
                if extension(path) in EXTENSIONS and not _is_hidden(path) and not is_pipe:
                    yield path


def _walk(top: str, progress: Progress) -> Iterator[Path]:
    """Follows links, but into no folder twice."""
    seen = set()

    def refuse(error: OSError) -> None:
        with naming(top):
            raise error

    for folder, inner, names in os.walk(top, onerror=refuse, followlinks=True):
        progress(0)
        is_new = os.path.realpath(folder) not in seen
        seen.add(os.path.realpath(folder))
        inner[:] = sorted(name for name in inner if is_new and not _is_hidden(Path(folder, name)))
        yield from (Path(folder, name) for name in names if is_new)


def _is_hidden(path: Path) -> bool:
    """Windows hides by an attribute, and not by the name."""
    with suppress(OSError):
        if getattr(os.stat(path), "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN:
            return True
    return _has_hidden_name(path)


def _has_hidden_name(path: Path) -> bool:
    """Also the lock that Excel lays beside an open file."""
    return path.name.startswith((".", "~$")) or path.name.lower() in _SYSTEM


def as_text(name: str) -> str:
    """A name from an old archive may not be UTF-8, and Python then holds bytes in it."""
    if not re.search("[\udc80-\udcff]", name):
        return name
    raw = name.encode(errors="surrogateescape")
    return raw.decode(encoding_of(raw), "replace")


# --- Labels that stand in the names of files or of their subfolders

FOLDER = "folder"
_PART, _GAP = r"[^\s_.-]+", r"[\s_.-]+"
_MOST_PARTS = 12


def parts_of(name: str) -> list[str]:
    return re.findall(_PART, unpacked(Path(name)).stem)


def check_source(label_from: str) -> None:
    try:
        re.compile(label_from)
    except (re.error, TypeError) as error:
        raise MILError(
            f'label_from must be "{FOLDER}" or a regular expression, such as "sick|well" ({error}).'
        ) from error


def label_in_name(sample: Sample, label_from: str) -> str:
    """The subfolder; or what the pattern, or its first group, finds in the name. "" is no label."""
    if label_from == FOLDER:
        return sample.folder
    found = re.search(label_from, as_text(unpacked(sample.path).stem))
    return (found and found[min(1, found.re.groups)]) or ""


def label_sources(samples: Mapping[str, Sample]) -> dict[str, list[str]]:
    """The values of `label_from` that put all files into a few classes, and those classes."""
    sources = [FOLDER]
    for part in (f"({_PART})", r"([^\W\d_]+)\d+"):  # the second finds "case" in "case12"
        for n in range(_MOST_PARTS):
            sources.append(f"^(?:{_PART}{_GAP}){{{n}}}{part}(?:{_GAP}|$)")
        for n in range(_MOST_PARTS):
            sources.append(f"(?:^|{_GAP}){part}(?:{_GAP}{_PART}){{{n}}}$")
    offers: dict[tuple[int, ...], tuple[str, list[str]]] = {}  # one for each way to split the files
    for source in sources:
        labels = [label_in_name(sample, source) for sample in samples.values()]
        codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        if all(labels) and 2 <= len(codes) <= max(2, len(labels) // 2):
            split = tuple(codes[label] for label in labels)
            offers.setdefault(split, (source, sorted(codes, key=natural_key)))
    return dict(sorted(offers.values(), key=lambda offer: len(offer[1])))


# --- Which of a folder's files are samples

_MOST_SHEET_ROWS = 50_000


def without_sheets(files: Mapping[str, Contents], notes: list[str]) -> dict[str, Contents]:
    """A sheet has other columns than the samples, and names them or is of another format."""
    if summaries := [name for name in files if _is_summary(name, files)]:
        notes.append(f"Left out {named(summaries)}, with a summary of another file.")
    files = {name: file for name, file in files.items() if name not in summaries}
    uses = Counter(frozenset(file.names) for file in files.values())
    if len(uses) < 2:
        return dict(files)
    commonest = [
        name for name, f in files.items() if uses[frozenset(f.names)] == max(uses.values())
    ]
    leads = list({frozenset(files[name].names): name for name in commonest}.values())
    if len(leads) > 1:
        leads.sort(key=lambda name: (_names_samples(name, files), -files[name].n_rows))
    usual, ending = set(files[leads[0]].names), extension(Path(leads[0]))
    spelt = set(map(bare_name, usual))
    odd = [
        name
        for name, file in files.items()
        if not usual.issuperset(file.names)
        and 2 * len(spelt.intersection(map(bare_name, file.names))) <= len(usual)
        and not file.channels
    ]
    beside = _accompanying({name: files[name] for name in odd}, files.keys() - odd)
    sheets = [
        name
        for name in odd
        if extension(Path(name)) != ending or name in beside or _names_samples(name, files)
    ]
    if sheets:
        notes.append(f"Left out {named(sheets)}, whose columns are not those of a sample.")
    return {name: file for name, file in files.items() if name not in sheets}


def _is_summary(name: str, files: Collection[str]) -> bool:
    """As inForm's "a_cell_seg_data_summary.txt" is of "a_cell_seg_data.txt"."""
    whole = re.sub(r"(?i)[ _.-](summary|stats|statistics)(?=\.)", "", name)
    return whole != name and whole in files


def _accompanying(odd: Mapping[str, Contents], samples: Collection[str]) -> set[str]:
    """Those that a program writes beside each sample, as "a_score.txt" by "a_cells.txt"."""
    kinds = defaultdict(list)
    for name, file in odd.items():
        kinds[frozenset(file.names)].append(name)

    def cores(names: Collection[str]) -> set[tuple[str, ...]]:
        parts = [parts_of(name) for name in names]
        start, end = common_ends(parts)
        return {tuple(each[start : len(each) - end]) for each in parts}

    own = cores(samples)
    return {n for names in kinds.values() if names[1:] and cores(names) <= own for n in names}


def _names_samples(name: str, files: Mapping[str, Contents]) -> bool:
    """Whether a column tells its rows apart by the other files' names, or by parts of those."""
    file = files[name]
    if file.n_rows > _MOST_SHEET_ROWS:
        return False
    others = [Path(other) for other in files if other != name]
    known = {part.casefold() for path in others for part in (_stem(path), *parts_of(path.name))}
    known |= {part.casefold() for path in others for part in path.parts[:-1]}
    with naming(name):
        columns = file.read().values()
    for column in columns:
        cells = pd.unique(column if column.dtype == object else as_cells(column))
        paths = [Path(str(cell).strip().casefold().replace("\\", "/")) for cell in cells]
        named = sum(
            path.name in known or (bool(path.name) and _stem(path) in known) for path in paths
        )
        if 2 * len(cells) > len(column) and named and 2 * named >= min(len(others), len(cells)):
            return True
    return False


def _stem(path: Path) -> str:
    return unpacked(path).stem if extension(path)[1:].isalpha() else path.name
