"""The syntax of Weka's ARFF, and of KEEL's dialect of it.

SciPy's reader refuses indented keywords, weights, strings and KEEL's ranges, all of which occur in
the published multiple-instance files.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from orangecontrib.mil.errors import MILError

_TOKEN = re.compile(
    r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"|%.*|[{}'"]|[^\0- ,{}%'"][^\0- ,{}%]*"""
)
_WORD = re.compile(r"[^\0- ,]+")  # to Weka, a no-break space is a letter
_SPECIAL = re.compile(r"""[{}%'"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_RARE_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_KINDS = {"real": "numeric", "integer": "numeric"} | {
    kind: kind for kind in ("numeric", "string", "date", "relational")
}
TARGET_COMMENT = "% positive class:"

Lines = Iterator[tuple[int, str]]


@dataclass
class Attribute:
    name: str
    kind: str
    values: list[str] = field(default_factory=list)  # the nominal values, or a date's pattern
    inner: list["Attribute"] = field(default_factory=list)


@dataclass
class Header:
    attributes: list[Attribute] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    target_class: str | None = None


def quoted(text: str) -> str:
    if re.fullmatch(r"[\w.+-]+", text, re.ASCII):
        return text
    text = re.sub(r"""[\\'"%]""", r"\\\g<0>", text)
    for letter, character in _ESCAPES.items():
        text = text.replace(character, "\\" + letter)
    return f"'{text}'"


def unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))", _unescaped, token[1:-1])


def _unescaped(match: re.Match) -> str:
    octal, letter = match.groups()
    return chr(int(octal, 8)) if octal else (_ESCAPES | _RARE_ESCAPES).get(letter, letter)


def tokens_of(text: str, line: int, is_keel: bool = False) -> list[str]:
    """KEEL splits at commas alone, so its values may hold spaces."""
    if is_keel and "," in text and not re.search(r"""[{}]|(^|,)\s*['"]|(^|\s)%""", text):
        return [token for part in text.split(",") if (token := part.strip(" \t\r\n"))]
    if not _SPECIAL.search(text):
        return _WORD.findall(text)
    tokens = [token for token in _TOKEN.findall(text) if token[0] != "%"]
    if "'" in tokens or '"' in tokens:
        raise MILError(f"Line {line} ends inside quotes, so the file may be cut off. Get it again.")
    return tokens


def read_header(lines: Lines, is_keel: bool) -> Header:
    """Consumes `lines` up to @data."""
    header = Header()
    attributes = header.attributes
    for line, text in lines:
        if text.startswith(TARGET_COMMENT):
            header.target_class = unquoted(text.removeprefix(TARGET_COMMENT).strip() or "''")
        if not text.strip() or text.lstrip().startswith("%"):
            continue
        keyword = text.split()[0].lower()
        if keyword == "@data" and header.attributes:
            return header
        if keyword == "@attribute":
            attributes.append(_attribute(tokens_of(text, line)[1:], line))
            if is_keel and (values := re.search(r"{(.*)}", text)) and "," in values[1]:
                tokens = tokens_of(values[1], line, is_keel)
                attributes[-1].values = list(dict.fromkeys(map(unquoted, tokens)))
            if attributes[-1].kind == "relational":
                attributes = attributes[-1].inner
        elif keyword == "@end":
            attributes = header.attributes
        elif keyword in ("@output", "@outputs"):
            header.outputs = [unquoted(token) for token in tokens_of(text, line)[1:]]
        elif keyword in ("@input", "@inputs"):
            header.inputs = [unquoted(token) for token in tokens_of(text, line)[1:]]
        elif keyword != "@relation":
            raise MILError(
                f"Line {line} starts with {keyword[:20]!r} where @attribute was expected, so this "
                "is not a Weka or KEEL file. If it is a plain table, save it as .csv."
            )
    raise MILError("The file has no @data line, so it is empty or cut off. Get it again.")


def _attribute(tokens: Sequence[str], line: int) -> Attribute:
    if len(tokens) > 4 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens = tokens[:-3]  # the attribute's weight
    if len(tokens) > 2 and tokens[1] == "{" and tokens[-1] == "}":
        values = dict.fromkeys(unquoted(token) for token in tokens[2:-1])
        return Attribute(unquoted(tokens[0]), "nominal", list(values))
    kind = _KINDS.get(tokens[1].lower().partition("[")[0]) if len(tokens) > 1 else None
    if kind is None:
        raise MILError(
            f"Line {line} declares an attribute without a known type, or is cut off. Use "
            "numeric, string, date, relational or a list of values in braces."
        )
    return Attribute(unquoted(tokens[0]), kind, [unquoted(token) for token in tokens[2:]])


def read_row(
    tokens: list[str], attributes: Sequence[Attribute], line: int
) -> tuple[list[str], str]:
    """A token for each attribute, and the row's weight."""
    weight = "1"
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], tokens[-2]
    if tokens[0] == "{" and tokens[-1] == "}":
        given = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=False))
        tokens = [given.pop(str(i), _zero(a)) for i, a in enumerate(attributes)]
        tokens.extend(given.values())
    if len(tokens) != len(attributes):
        raise MILError(
            f"Line {line} has the wrong number of values: {len(tokens)}, not {len(attributes)}. "
            "Correct it, or get the file again if it is cut off."
        )
    return tokens, weight


def _zero(attribute: Attribute) -> str:
    """What a sparse row means by leaving an attribute out."""
    return quoted(attribute.values[0]) if attribute.kind == "nominal" and attribute.values else "0"


# --- Dates in the patterns of Java's SimpleDateFormat, which ARFF uses

ISO = "yyyy-MM-dd'T'HH:mm:ss"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMBERS = "yMdDHkhKmsS"
_ZONE = r"(?:GMT|UTC)?[-+]\d\d?:?(?:\d\d)?|GMT|UTC|Z"
_WORDS = {"M": r"[a-z]+", "E": r"[a-z]+", "a": "am|pm", "z": _ZONE, "Z": _ZONE, "X": _ZONE}
_PIECE = re.compile(r"'(?:[^']|'')*'|([a-zA-Z])\1*|.")


def date_parser(pattern: str) -> Callable[[str], float]:
    """From a date's text to seconds since 1970. A date that names no zone is in UTC."""
    pieces = [match[0] for match in _PIECE.finditer(pattern)]
    fields, expression = [], ""
    for piece, following in zip(pieces, [*pieces[1:], " "], strict=True):
        if not (piece.isascii() and piece.isalpha()):
            text = piece if len(piece) == 1 else piece[1:-1].replace("''", "'") or "'"
            expression += re.escape(text)
            continue
        fields.append(piece)
        if _is_number(piece):  # the count of letters matters only between adjacent numbers
            expression += rf"(\d{{{len(piece)}}})" if _is_number(following) else r"(\d+)"
        elif piece[0] in _WORDS:
            expression += f"({_WORDS[piece[0]]})"
        else:
            raise MILError(
                f'The date pattern "{pattern}" has "{piece}", which cannot be read. In Weka, '
                f"change it to {ISO} with the filter ChangeDateFormat."
            )
    compiled = re.compile(expression, re.IGNORECASE)

    def parse(text: str) -> float:
        if not (match := compiled.fullmatch(text)):
            raise ValueError(text)
        return _seconds(dict(zip(fields, match.groups(), strict=True)))

    return parse


def _is_number(piece: str) -> bool:
    return piece[0] in _NUMBERS and not piece.startswith("MMM")


def _seconds(fields: dict[str, str]) -> float:
    numbers = {piece[0]: int(text) for piece, text in fields.items() if _is_number(piece)}
    words = {piece[0]: text.lower() for piece, text in fields.items() if not _is_number(piece)}
    year = numbers.get("y", 1970)
    if len(fields.get("yy", fields.get("y", ""))) == 2:  # within 80 years before now and 20 after
        earliest = datetime.now(UTC).year - 80
        year = earliest + (year - earliest) % 100
    month = _MONTHS.index(words["M"][:3]) + 1 if "M" in words else numbers.get("M", 1)
    half_day = numbers.get("h", numbers.get("K", 0)) % 12 + 12 * (words.get("a") == "pm")
    hour = numbers.get("H", numbers["k"] % 24 if "k" in numbers else half_day)
    clock = numbers.get("m", 0), numbers.get("s", 0), 1000 * numbers.get("S", 0)
    moment = datetime(year, month, numbers.get("d", 1), hour, *clock, UTC)
    moment += timedelta(days=numbers.get("D", 1) - 1)
    zone = "".join(words.get(letter, "") for letter in "zZX")
    if offset := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
        sign, hours, minutes = offset.groups("0")
        moment -= timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    return moment.timestamp()
