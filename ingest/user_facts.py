"""Reading a user's own facts: JSON Lines, CSV, TSV, or plain text with one fact a line."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..kg import Fact
from ..kg.errors import InputError
from .files import format_of, parse_object, read_lines

_FIELDS = frozenset({"sentence", "concept", "source", "relation", "object", "weight", "url", "license"})
_LINES_ABOVE_HEADER = 30
# In a typed TSV, `"Nessie" is a monster.` is text; only a spreadsheet puts quotes around a whole cell.
_OPENS_WITH_QUOTATION = re.compile(r'(?:^|(?<=\t))"(?:[^"\t]|"")*+"[^\t\n]+')

Records = Iterator[tuple[int, dict[str, Any]]]


def read_facts(path: Path, source: str) -> Iterator[Fact]:
    """The file's facts. `source` is for those that name none."""
    empty = True
    for number, record in _records(path):
        fields = {"source": source} | _filled(record)
        try:
            yield Fact.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = "is missing" if problem["type"] == "missing" else f"is not valid ({problem['msg']})"
            raise InputError(f"{path}, line {number}: the {problem['loc'][0]} {cause}") from None
        empty = False
    if empty:
        raise InputError(f"{path} holds no facts")


def _field(heading: str) -> str:
    return heading.strip().lower().replace("licence", "license")


def _filled(record: dict[str, Any]) -> dict[str, Any]:
    fields = {}
    for heading, value in record.items():
        name = heading if heading in _FIELDS else _field(heading)
        if isinstance(value, str):
            # A weight is at most 1, so a comma in it can only be a decimal comma.
            value = value.strip().replace(",", ".") if name == "weight" else value.strip()
        if name in _FIELDS and value not in (None, ""):
            fields[name] = value
    return fields


def _records(path: Path) -> Records:
    rest = read_lines(path)
    top = list(islice(rest, _LINES_ABOVE_HEADER))
    if any("\0" in line for line in top):
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8")
    lines, kind = chain(top, rest), format_of(path)
    filled = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace())
    opening = "".join(top).lstrip()
    if kind in ("jsonl", "ndjson", "json") or re.match(r'\{\s*"', opening):
        if opening.startswith(("[", "{\n")):
            raise InputError(f"{path}: expected JSON Lines, with one whole object on each line")
        return ((number, parse_object(line, f"{path}, line {number}")) for number, line in filled)
    if header := _find_header(top, alone=kind in ("csv", "tsv")):
        return _table_records(path, lines, *header)
    if opening and kind in ("csv", "tsv"):
        raise InputError(f'{path}: no column is headed "sentence"')
    return ((number, {"sentence": line}) for number, line in filled)


def _find_header(lines: list[str], alone: bool) -> tuple[int, str] | None:
    """The header's place and delimiter. Unless `alone`, a header must name a second field."""
    for place, line in enumerate(lines):
        # Tab comes first so that a lone column's sentences may hold commas.
        for delimiter in "\t,;|":
            headings = {_field(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if "sentence" in headings and (alone or len(headings & _FIELDS) > 1):
                return place, delimiter
    return None


def _table_records(path: Path, lines: Iterable[str], header_place: int, delimiter: str) -> Records:
    lines = islice(lines, header_place, None)
    if delimiter == "\t":
        lines = (_OPENS_WITH_QUOTATION.sub(lambda cell: _quoted(cell[0]), line) for line in lines)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = header_place + 1
    try:
        headings = [_field(cell) for cell in next(rows)]
        if twice := sorted(name for name in _FIELDS if headings.count(name) > 1):
            raise InputError(f'{path}, line {number}: two columns are headed "{twice[0]}"')
        number = header_place + rows.line_num + 1
        for cells in rows:
            if "".join(cells[len(headings) :]).strip():
                raise InputError(
                    f"{path}, line {number}: {len(cells)} cells under {len(headings)} headings; "
                    f"put quotes around a sentence that holds {delimiter!r}"
                )
            if "".join(cells).strip() and [_field(cell) for cell in cells] != headings:
                yield number, dict(zip(headings, cells, strict=False))
            number = header_place + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: check the quotes in this row ({error})") from None


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
