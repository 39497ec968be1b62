"""From a rule's text to its antecedent and quantifier, or to the place of the mistake."""

import re
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.exceptions import VisitError
from lark.visitors import Transformer_NonRecursive, v_args

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.conditions import (
    MIRRORED,
    And,
    Comparison,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Missing,
    Node,
    Or,
    Outside,
    Within,
)
from orangecontrib.mil.rules.derived import FUNCTIONS, NEAR, Derived
from orangecontrib.mil.rules.quantifiers import (
    ANY,
    NO,
    Aggregate,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Parts,
    Quantifier,
)
from orangecontrib.mil.rules.text import NAME, TIME, Time, quote_name

MAX_TEXT_LENGTH = 100_000

_WORD_END = r"(?!\w|\.[^\W\d])"  # "not.done" is a name
_OPERATOR = rf"\s*[<>=!≤≥≠]|\s+((not\s+)?in|is){_WORD_END}"  # before one, "never" is a name
# IN, NO, MOST and WITHIN are keywords only where no name can stand, so features may be named so.
# Beside what we print, it takes the signs that word processors and programmers put in.
_GRAMMAR = rf"""
    start: any_of
        | _THE_BAG_HAS any_of            -> all_outside
    clause: quantifier [_WITHIN any_of] _COLON any_of
        | _BAG_HAS NUMBER _INSTANCES     -> size
        | AGGREGATE name _CLOSE ORDER value [_OVER _COLON any_of] -> aggregate
    quantifier: _ANY                     -> any
        | _AT_LEAST NUMBER _INSTANCES    -> count
        | _AT_LEAST NUMBER _PERCENT      -> share
        | _NO                            -> no
        | _AT_MOST NUMBER _INSTANCES     -> most_count
        | _AT_MOST NUMBER _PERCENT       -> most_share
    ?any_of: all_of (_OR all_of)*
    ?all_of: term (_AND term)*
    ?term: _OPEN any_of _CLOSE
        | name ORDER value               -> comparison
        | value ORDER name ORDER value   -> interval
        | name EQUALS (STRING | value)   -> equality
        | name [NOT] IN _OPEN STRING (_COMMA STRING)* _CLOSE -> membership
        | [NOT] _CONTAINS STRING         -> contains
        | CONSTANT                       -> constant
        | name MISSING                   -> missing
        | clause
    ?name: NAME | STRING
        | FUNCTION name [EQUALS STRING] _CLOSE -> derived
    ?value: NUMBER | TIME
        | NUMBER _SIGN_OF_PERCENT        -> percent

    _ANY.2: /any\s+instances?\b/i
    _AT_LEAST.2: /at\s+least\b/i
    _NO.2: /no\s+instances?\b/i
    _AT_MOST.2: /at\s+most\b/i
    _INSTANCES: /instances?\b/i
    _PERCENT: /%\s*of\s+instances\b/i
    _BAG_HAS.2: /the\s+bag\s+has\s+at\s+least\b/i
    _THE_BAG_HAS.2: /the\s+bag\s+has\b(?!\s+at\s+least\b)/i
    AGGREGATE.2: /(sum|mean)\s*\(/i
    FUNCTION.2: /({"|".join(FUNCTIONS)})\s*\(/i
    MISSING.2: /is\s+(not\s+)?missing\b/i
    _OVER.2: /over\s+instances?\b/i
    _SIGN_OF_PERCENT: /%(?!\s*of\b)/i
    _WITHIN.2: /within{_WORD_END}/i
    _AND.2: /and{_WORD_END}/i
    _OR.2: /or{_WORD_END}/i
    NOT.2: /not{_WORD_END}/i
    IN.2: /in{_WORD_END}/i
    _CONTAINS.2: /contains{_WORD_END}/i
    CONSTANT.2: /(true|false|always|never)(?![\w.]|{_OPERATOR})/i
    _COLON: ":"
    _COMMA: ","
    _OPEN: "("
    _CLOSE: ")"
    ORDER: /<=|>=|<(?!>)|>|≤|≥/
    EQUALS: /==?|!=|<>|≠/
    NUMBER: /[-+−]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    STRING: /"(?:[^"]|"")*"|“[^”]*”/
    TIME.2: /{TIME}/
    NAME: /{NAME}/
    %ignore /[\s\ufeff]+/
"""

_EXPECTED = {
    "NAME": "a feature",
    "ORDER": "<, <=, >, >=",
    "EQUALS": "=, !=",
    "IN": "IN",
    "NUMBER": "a number",
    "STRING": "text in double quotes",
    "_CONTAINS": "CONTAINS",
    "_INSTANCES": "instances",
    "_PERCENT": "% of instances",
    "_WITHIN": "WITHIN",
    "_OVER": "OVER instances",
    "_COLON": "a colon",
    "_AND": "AND",
    "_OR": "OR",
    "_COMMA": "a comma",
    "_CLOSE": "a closing bracket",
    "$END": "the end of the rule",
}
_LIST_HINT = 'List categorical values in round brackets and double quotes: IN ("a", "b").'
_COMMA_HINT = "Write decimals with a point, and join conditions with AND or OR."
_NAME_HINT = "Put a name with unusual characters in double quotes."
_HINTS = {
    "'": "Put text in double quotes.",
    '"': "Close the quotes.",
}
T = TypeVar("T")


class RuleError(MILError):
    """A mistake in a rule's text, `length` characters long, at the zero-based `position`."""

    def __init__(self, message: str, position: int = 0, length: int = 0) -> None:
        super().__init__(message)
        self.position = position
        self.length = length


def parse_parts(text: str, features: Collection[str] | None = None) -> Parts:
    """With `features`, any other name is a mistake too. Words are never checked."""
    if not isinstance(text, str):
        raise RuleError(f"A rule is read from text, not from {type(text).__name__}.")
    if len(text) > MAX_TEXT_LENGTH:
        raise RuleError(
            f"The rule has {len(text):,} characters. Shorten it to at most {MAX_TEXT_LENGTH:,}."
        )
    text = re.sub(r"^Note: .*\n", lambda note: " " * (len(note[0]) - 1) + "\n", text)  # an export's
    try:
        return _Builder(features).transform(_syntax_tree(text, features))
    except VisitError as error:
        raise error.orig_exc from None


def unknown_feature_message(name: str, features: Collection[str]) -> str:
    by_lower_case = {feature.lower(): feature for feature in features}
    close = get_close_matches(name.lower(), by_lower_case, n=1)
    if isinstance(name, Derived) and name.source in features:
        role = "position" if name.function == NEAR else "order"
        return f"There is no feature {name}. Name the {role} in MIL Data or in make_bags."
    cure = f"Did you mean {quote_name(by_lower_case[close[0]])}?" if close else "Check its name."
    return f"There is no feature {quote_name(name)}. {cure}"


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _syntax_tree(text: str, features: Collection[str] | None) -> Tree:
    try:
        return _parsed(text)
    except RuleError as error:
        if (found := unquoted_name(text, error.position, features)) is None:
            raise
        name, start = found
        message = f"The name at character {start + 1} needs double quotes: {quote_name(name)}."
        raise RuleError(message, start, len(name)) from None


def _parsed(text: str) -> Tree:
    try:
        return _parser().parse(text)
    except UnexpectedCharacters as error:
        cure = _LIST_HINT if _is_in_list(error) else _NAME_HINT
        cure = _HINTS.get(error.char, cure)
        position = error.pos_in_stream or 0
        message = f"Unexpected {error.char} at character {position + 1}. {cure}"
        raise RuleError(message, position, 1) from None
    except UnexpectedToken as error:
        cure = _cure(error)
        if error.token.type == "$END":
            position = len(text.rstrip())
            message = f"The rule ends too early, at character {position + 1}. {cure}"
            raise RuleError(message, position, 0) from None
        raise _mistake(error.token, f"Unexpected {error.token[:40]}", cure) from None


def _cure(error: UnexpectedToken) -> str:
    accepted = error.accepts or error.expected
    if _is_in_list(error) and "_CLOSE" not in accepted:
        return _LIST_HINT
    before = error.state.value_stack[-1:]
    if error.token.type == "_COMMA":
        return _LIST_HINT if [getattr(t, "type", "") for t in before] == ["STRING"] else _COMMA_HINT
    return f"Expected {' or '.join(w for kind, w in _EXPECTED.items() if kind in accepted)}."


def _is_in_list(error: UnexpectedCharacters | UnexpectedToken) -> bool:
    """Whether the parser stopped after an IN whose list is not closed yet."""
    unreduced = [part for part in error.state.value_stack if isinstance(part, Token)]
    kinds = [token.type for token in unreduced]
    return "IN" in kinds and kinds[-1] != "_CLOSE"


def _mistake(token: Token, cause: str, cure: str) -> RuleError:
    position = token.start_pos or 0
    return RuleError(f"{cause} at character {position + 1}. {cure}", position, len(token))


def _with_number(token: Token, build: Callable[[float], T]) -> T:
    try:
        return build(Time.parse(token) if token.type == "TIME" else float(token.replace("−", "-")))
    except MILError as error:
        raise _mistake(token, f"Unusable {token.type.lower()}", str(error)) from None


def _unquoted(token: Token) -> str:
    if token.type != "STRING":
        return str(token)
    return token[1:-1].replace('""', '"')


def _order(token: Token) -> str:
    return {"≤": "<=", "≥": ">="}.get(token, str(token))


class _Clause(NamedTuple):
    """A quantifier with its conditions."""

    antecedent: Node
    quantifier: Quantifier
    outside: Outside | None = None


def _plain(node: Node | _Clause) -> Node:
    if isinstance(node, _Clause):
        raise RuleError("A rule has only one quantifier, sum or mean. A scorecard can have more.")
    return node


def _joined(junction: type[Junction], terms: Sequence[Any]) -> Node | _Clause:
    clause = next((term for term in terms if isinstance(term, _Clause)), None)
    others = [_plain(term) for term in terms if term is not clause]
    if clause is None:
        return junction.of(others)
    if clause.outside and clause.outside.joint != junction.keyword:
        raise RuleError("Put the conditions that stand outside the quantifier in one bracket.")
    node = junction.of([*others, *(clause.outside or ())[:1]])
    return clause._replace(outside=Outside(node, junction.keyword))


def _require_unit(feature: str, number: Token) -> None:
    is_share = isinstance(feature, Derived) and feature.value is not None
    if is_share != (number.type == "PERCENT"):
        cure = "Write it in percent, as 30%." if is_share else "Leave out the %."
        raise _mistake(number, "Unusable number", cure)


@v_args(inline=True)
class _Builder(Transformer_NonRecursive):
    """One method for each production of the grammar."""

    def __init__(self, features: Collection[str] | None) -> None:
        super().__init__()
        self._features = features

    def _feature(self, token: Token) -> str:
        name = token.value if token.type == "DERIVED" else _unquoted(token)
        if self._features is not None and name not in self._features:
            message = unknown_feature_message(name, self._features)
            raise RuleError(message, token.start_pos or 0, len(token))
        return name

    def _compare(self, name: Token, order: str, number: Token) -> Comparison:
        feature = self._feature(name)
        _require_unit(feature, number)
        return _with_number(number, lambda threshold: Comparison(feature, order, threshold))

    def start(self, whole: Node | _Clause) -> Parts:
        return whole if isinstance(whole, _Clause) else (whole, ANY, None)

    def all_outside(self, node: Node) -> Parts:
        return Constant(False), ANY, Outside(_plain(node), Or.keyword)

    def clause(self, quantifier: Quantifier, parent: Node | None, own: Node) -> _Clause:
        return _Clause(Within.of(map(_plain, [parent, own] if parent else [own])), quantifier)

    def aggregate(self, word: Token, name: Token, order: Token, number: Token, own: Any) -> _Clause:
        function, feature = word[:-1].strip().upper(), self._feature(name)
        test = _with_number(number, partial(Aggregate, function, feature, _order(order)))
        return _Clause(_plain(own or Constant(True)), test)

    def size(self, number: Token) -> _Clause:
        return _Clause(Constant(True), self.count(number))

    def any(self) -> Quantifier:
        return ANY

    def count(self, number: Token) -> Quantifier:
        return _with_number(number, lambda n: AtLeast(int(n) if n.is_integer() else 0))

    def share(self, number: Token) -> Quantifier:
        return _with_number(number, AtLeastShare)

    def no(self) -> Quantifier:
        return NO

    def most_count(self, number: Token) -> Quantifier:
        return _with_number(number, lambda n: AtMost(int(n) if n.is_integer() else -1))

    def most_share(self, number: Token) -> Quantifier:
        return _with_number(number, lambda percent: AtMostShare(percent + 0.0))  # not -0.0

    def any_of(self, *terms: Any) -> Node | _Clause:
        return _joined(Or, terms)

    def all_of(self, *terms: Any) -> Node | _Clause:
        return _joined(And, terms)

    def comparison(self, name: Token, order: Token, number: Token) -> Node:
        return self._compare(name, _order(order), number)

    def interval(self, *tokens: Token) -> Node:
        left, left_order, name, right_order, right = tokens
        first = self._compare(name, MIRRORED[_order(left_order)], left)
        return And.of([first, self._compare(name, _order(right_order), right)])

    def equality(self, name: Token, sign: Token, value: Token) -> Node:
        feature, negated = self._feature(name), not sign.startswith("=")
        if value.type == "STRING":
            return Equality(feature, _unquoted(value), negated)
        _require_unit(feature, value)
        return _with_number(value, lambda number: Equality(feature, number, negated))

    def membership(self, name: Token, negation: Any, keyword: Token, *values: Token) -> Node:
        feature = self._feature(name)
        try:
            return Membership(feature, tuple(map(_unquoted, values)), negation is not None)
        except MILError as error:
            raise _mistake(keyword, "Too long a list", str(error)) from None

    def contains(self, negation: Any, word: Token) -> Node:
        return Contains(_unquoted(word), negation is not None)

    def missing(self, name: Token, words: Token) -> Node:
        return Missing(self._feature(name), "not" in words.lower())

    def percent(self, number: Token) -> Token:
        return number.update(type="PERCENT")

    def derived(self, word: Token, source: Token, sign: Token | None, value: Token | None) -> Token:
        function = word[:-1].strip().lower()
        if source.type == "DERIVED" or (sign and (function != NEAR or sign[0] != "=")):
            cure = 'Write such as change(level), near(CD8) or near(type = "T").'
            raise _mistake(word, f"Unusable {word})", cure)
        name = Derived.of(function, _unquoted(source), value and _unquoted(value))
        return word.update("DERIVED", name)

    def constant(self, token: Token) -> Node:
        return Constant(token.lower() in ("true", "always"))


# --- Finding the feature whose name, typed without the quotes it needs, made a rule unreadable

_SIGN = r"(?:\s*(?:[<>=≤≥≠]|!=)=?\s*|\s+(?i:(?:not\s+)?in)\s*\(\s*(?=[\"“]))"
_BEFORE_A_NAME = re.compile(
    r"(?:\b(?:and|or|within)\b|instances?\s*:|:\s|[<>=≤≥≠])[\s(]*|^[\s(]*", re.I
)
_UP_TO_A_SIGN = re.compile(rf"""([^<>=≤≥≠!"“',\n]{{1,80}}?){_SIGN}""")
_KEYWORD = re.compile(
    r"\b(and|or|not|within|contains|any|at\s+(least|most)|instances?)\b", re.IGNORECASE
)


def unquoted_name(
    text: str, mistake: int, features: Collection[str] | None
) -> tuple[str, int] | None:
    """The name at the position `mistake`, and where it starts. With no `features`, a guess."""
    names = _likely_names(text, mistake) if features is None else features
    for name in sorted(names, key=len, reverse=True):
        start = max(0, mistake - len(name) - 8)
        if (
            name.lower() not in text[start : mistake + len(name)].lower()
            or quote_name(name) == name
        ):
            continue
        pattern = re.compile(rf"""(?<![\w"“]){re.escape(name)}{_SIGN}""", re.IGNORECASE)
        for found in pattern.finditer(text, start):
            if found.start() <= mistake < max(found.end(), found.start() + len(name) + 1):
                return name, found.start()
    return None


def _likely_names(text: str, mistake: int) -> list[str]:
    """What stands between the start of the condition and its sign, if it begins with a word."""
    start = max(found.end() for found in _BEFORE_A_NAME.finditer(text[:mistake]))
    found = _UP_TO_A_SIGN.match(text, start)
    is_name = found and re.match(r"\d*[^\W\d]", found[1]) and not _KEYWORD.search(found[1])
    return [found[1]] if found and is_name else []
