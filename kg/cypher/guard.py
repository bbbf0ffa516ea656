"""Lets through only Cypher that reads the graph.

Neither engine's read-only mode stops a query from reaching files or the network, so clauses are checked here.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from ..errors import InputError, LimitError

MAX_QUERY_LENGTH = 20_000
MAX_NESTING = 40

_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?\*/)
      | (?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<quoted>`[^`]*`)
      | (?P<unclosed>['"`]|/\*)
      | (?P<number>\d\w*)
      | (?P<word>\w+)
      | (?P<symbol>\S)""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"[0-9]+(?:[eE][0-9]*)?|0x[0-9a-fA-F]+")
_OPENING = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL"}
_REFUSED = {
    **dict.fromkeys(("CREATE", "INSERT", "MERGE", "SET", "REMOVE", "DELETE", "FOREACH"), "writes"),
    "LOAD": "reads files or the network",
    "CALL": "runs a procedure, which may reach files or the network",
    "USE": "leaves the knowledge base",
}
_BUILT_IN_NAMESPACES = {
    "DATE",
    "DATETIME",
    "LOCALDATETIME",
    "TIME",
    "LOCALTIME",
    "DURATION",
    "POINT",
    "VECTOR",
}
_AFTER_COLUMNS = {"ORDER", "SKIP", "OFFSET", "LIMIT", "UNION"}


class _Token(NamedTuple):
    kind: str
    upper: str
    start: int
    end: int
    depth: int


_NONE = _Token("", "", 0, 0, 0)


class Query(NamedTuple):
    """`columns` names each returned item as Neo4j does: by its alias, else by its own text."""

    text: str
    columns: list[str]
    parameters: set[str]


def checked(query: str) -> Query:
    """The query without comments, or an InputError that says why it is refused."""
    if len(query) > MAX_QUERY_LENGTH:
        raise LimitError(f"the query is over {MAX_QUERY_LENGTH:,} characters; pass long values as parameters")
    # Neo4j expands these before it reads the query, so one could end a string or spell a keyword.
    if re.search(r"\\[uU]|[\x00\ud800-\udfff]", query):
        raise InputError(
            r"query refused: type the character in place of a \u escape, or pass it as a parameter"
        )
    text = _TOKEN.sub(lambda match: " " if match["comment"] else match[0], query).rstrip("; \t\r\n")
    tokens = _tokens(text)
    if not tokens:
        raise InputError("the query is empty")
    for place in range(len(tokens)):
        _check(tokens, place)
    if tokens[0].upper not in _OPENING:
        raise InputError("query refused: queries only read, and start with MATCH, WITH, UNWIND or RETURN")
    named = (text[b.start : b.end] for a, b in pairwise(tokens) if a.upper == "$")
    return Query(text, _columns(text, tokens), {name.strip("`") for name in named})


def _tokens(text: str) -> list[_Token]:
    tokens, depth, cases = [], 0, 0
    for match in _TOKEN.finditer(text):
        upper = match[0].upper()
        depth -= upper in (")", "]", "}")
        tokens.append(_Token(match.lastgroup or "", upper, match.start(), match.end(), depth))
        depth += upper in ("(", "[", "{")
        cases += (upper == "CASE") - (upper == "END")
        if max(depth, cases) > MAX_NESTING:
            raise LimitError(f"the query nests more than {MAX_NESTING} deep")
    return tokens


def _check(tokens: list[_Token], place: int) -> None:
    def at(offset: int) -> _Token:
        return tokens[place + offset] if 0 <= place + offset < len(tokens) else _NONE

    token = at(0)
    if token.kind == "unclosed":
        raise InputError(f"the query has a {token.upper} that is never closed")
    if token.kind == "number" and not _NUMBER.fullmatch(token.upper.lower()):
        raise InputError(f"the query has a malformed number: {token.upper}")
    if token.upper == ";":
        raise InputError("query refused: give one statement at a time")
    if token.kind == "word" and token.upper in _REFUSED:
        is_property = at(-1).upper == "." and at(-2).kind in ("word", "quoted")
        is_parameter = at(-1).upper == "$" and at(-1).end == token.start
        is_subquery = token.upper == "CALL" and at(1).upper in ("{", "(")
        if not (is_property or is_parameter or is_subquery or at(1).upper == ":"):
            raise InputError(
                f"query refused: {token.upper} {_REFUSED[token.upper]}; queries only read the graph"
            )
    if at(1).upper == "(" and (token.kind == "quoted" or (token.kind == "word" and at(-1).upper == ".")):
        # A plug-in's function, such as APOC's, can run any Cypher.
        first = 0
        while at(first - 1).upper == ".":
            first -= 2
        if at(first).upper not in _BUILT_IN_NAMESPACES:
            raise InputError("query refused: only built-in functions may be called")


def _columns(text: str, tokens: list[_Token]) -> list[str]:
    items: list[list[_Token]] = []
    for before, token in pairwise([_NONE, *tokens]):
        keyword = token.upper if token.depth == 0 and before.upper not in (".", "$", "AS") else ""
        if not items:
            if keyword == "RETURN":
                items.append([])
        elif keyword in _AFTER_COLUMNS:
            break
        elif keyword == ",":
            items.append([])
        elif keyword != "DISTINCT":
            items[-1].append(token)
    names = []
    for item in filter(None, items):
        aliased = len(item) == 1 or item[-2].upper == "AS"
        name = text[item[-1 if aliased else 0].start : item[-1].end]
        names.append(name.strip("`") if aliased else name)
    return names
