"""What a column's name says of it. Names alone decide little: `bags.building.roles` also looks at
the values."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

_SUBJECT = (
    "patient|pat|pt|subject|subj|usubj|donor|participant|volunteer|person|individual|mouse|rat|"
    "animal|litter|family|machine|engine|device|turbine|vehicle|customer|user|speaker|proband|"
    "paciente"
)
_THING = (
    "object|cell|nucleus|nuclei|row|event|image|record|sample|serial|seq|sequence|line|obs|"
    "instance|spot|tile|patch|roi|track|particle|conformer|atom|trans|transaction|order|invoice|"
    "slide|file|case|well"
)
_ID = "id|ids|uid|uuid|idx|barcode|identifier|key|code|name"
_NUMBER = "number|num|no|nr|index|label"
_AXIS = "[xyz]"
_PLACE = (
    "centroid|center|centre|location|loc|position|pos|coord|coords|coordinate|spatial|global|local|"
    "stage|bbox|bounding|cell|nucleus|spot|tile|px|pixel|pixels|um|µm|micron|microns"
)
_ACQUISITION = r"time( .*)?|hdr t|t[lm]sw|timestamp|event( number| count| index| id)?|cell index"
_SCATTER = r"([a-z]{1,2} ?)?(fsc|ssc)( .*)?|(fs|ss)( .*)?"


_NO_MARKER = re.compile(r"(?i)(?<![a-z])(fsc?|ssc?|time|event)(?![a-z])")


@lru_cache(256)  # each name is asked about many times in a row
def spaced(name: str) -> str:
    """Its words in lower case, without digits: "patientID_2" gives "patient id"."""
    words = re.findall(r"[A-Z]?[a-zµμ]+|[A-Z]+(?![a-z])", name)
    return " ".join(words).lower().replace("μ", "µ")


def _is(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, spaced(name)))


def names_subject(name: str) -> bool:
    """As "Patient" and "donor_id" do, and "patient age" and "machine type" do not."""
    before, after = "(study|internal|unique|original) ", f"{_ID}|{_NUMBER}"
    return _is(f"({before})?({_SUBJECT}) ?({after})?|pid|mrn|(case|unit) ?({after})?", name)


def names_batch(name: str) -> bool:
    """As "Centre" and "plate_id" do, and "binding site" and "run time" do not."""
    kinds = (
        "batch|centre|center|site|plate|run|hospital|clinic|lab|laboratory|plant|factory|zentrum"
    )
    before = "study|clinical|trial|recruiting|staining|acquisition|sequencing|processing|metadata"
    return _is(f"(({before}) )?({kinds}) ?({_ID}|{_NUMBER})?", name)


def names_duration(name: str) -> bool:
    """As "OS_months" and "Time to failure" do, and "Age in years" and "start time" do not."""
    words = (
        "survival|surv|time|futime|days?|weeks?|months?|years?|hours?|cycles|duration|lifetime|"
        "life|tenure|follow ?up|os|pfs|dfs|rfs|dss|efs|tte|ttf|aval"
    )
    return _is(f"(.* )?({words})( .*)?", name) and not _is("(.* )?(age|start|birth)( .*)?", name)


def subject_in(text: str) -> str | None:
    """The "patient 3" of an id such as "Patient03_visit2.fcs"."""
    found = re.search(rf"(?i)(?<![a-z])({_SUBJECT}|sub|p)[ _-]?0*(\d+)", text)
    return found and f"{found[1].lower()} {found[2]}"


def names_id(name: str) -> bool:
    last = "id|uid|uuid|idx|barcode|identifier|object number|parent .*"
    return _is(f"(.* )?({last})|id .*|({_THING})(id|idx)", name)


def names_number(name: str) -> bool:
    """Of things that are numbered, as in "ObjectNumber", and unlike "atomic_number"."""
    return _is(f"(.* )?({_THING}) ?({_NUMBER})|{_NUMBER}|unnamed|row|event", name)


def names_label(name: str) -> bool:
    return "label" in spaced(name).split()


def names_time(name: str) -> bool:
    words = "t|time|timestamp|date|cycle|step|frame|day|week|month|year|hour|visit|second|seconds"
    return _is(f"(.* )?({words})( .*)?", name)


def names_acquisition(name: str) -> bool:
    """What a cytometer records of when an event came."""
    return _is(_ACQUISITION, name)


def are_cytometry(names: Collection[str]) -> bool:
    return any(_is(r"([a-z]{1,2} ?)?(fsc|ssc)( .*)?|event length|[a-z]{1,2} di", n) for n in names)


def positions_among(names: Collection[str]) -> set[str]:
    """Bare x and y are places only among the measurements of cells, and without a z."""
    bare = {name: name.strip().lower() for name in names if len(name.strip()) == 1}
    is_tissue = any(re.match(r"(?i)cd\d|ki-?67|dapi|(cell.?)?area$|phenotype", n) for n in names)
    found = {name for name, axis in bare.items() if axis in "xy"}
    if not is_tissue or len(found) < 2 or "z" in bare.values():
        found = set()
    pattern = (
        f"(.* )?(({_PLACE}) (.* )?{_AXIS}|{_AXIS} (.* )?({_PLACE}))( .*)?|({_PLACE}){_AXIS}|"
        f"{_AXIS}({_PLACE})|(.* )?(centroid|bbox)( weighted)?|[xy] ?(min|max)|[xy]m|c[xy]|"
        "(array|pxl) (row|col)( .*)?"
    )
    moving = "acc|accel|acceleration|velocity|speed|force|gyro|error|size|width|drift|shift|score"
    return found | {n for n in names if _is(pattern, n) and not _is(f"(.* )?({moving})( .*)?", n)}


def is_marker(name: str) -> bool:
    """Scatter, time and event numbers are none, and stay on their linear scales."""
    return not _NO_MARKER.search(name)


def markers_among(names: Collection[str]) -> set[str]:
    """Those that arcsinh is for: not scatter, times, places, ids or labels."""
    others = names_acquisition, names_subject, names_id, names_number, names_label
    plain = {name for name in names if _is(_SCATTER, name) or any(test(name) for test in others)}
    return set(names) - plain - positions_among(names)


def bare_name(name: str) -> str:
    """The same for "HLA-DR" and "HLAdr", but not for "CD4+" and "CD4-", or "x1.5" and "x15"."""
    name = unicodedata.normalize("NFKC", name).strip()
    name = re.sub(
        r"(?<=[^\W_])[\s_.-]+(?=[^\W\d_])|(?<=[^\W\d_])[\s_.-]+(?=\d)|\s+(?=\W)", "", name
    )
    return name.casefold()
