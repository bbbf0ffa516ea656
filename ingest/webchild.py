"""WebChild's part-whole, property and comparative files.

WebChild was mined from the web and then spread along WordNet's hierarchy, so most rows are generic or wrong.
The worst are left out, and the rest are trusted least of all sources.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..kg import concept_name
from ..kg.errors import InputError
from ..kg.records import MAX_NAME_LENGTH
from .batches import Row, Skipped, batched
from .chunks import Chunked, chunk_rows
from .files import read_lines
from .licenses import WEBCHILD
from .senses import ANIMALS, shipped_senses
from .wording import comparison, sentence_for

_MALFORMED = "malformed row"
_TRUST = 0.3
# Part-whole scores start at 0.8, and rows with just that are wrong most often: a chair is made of ice.
_LOWEST_SCORE = 0.8
_RELATIONS = {"haspart": "HasA", "hassubstance": "MadeOf", "hasmember": "HasMember"}
# Inherited by whole branches of WordNet, so they tell nothing apart.
_GENERIC_PARTS = re.compile(
    r"(animal )?tissue|mixture|(coloring )?material|substance|substrate|fraction|formulation|suspension"
    r"|lignum|lignin|sapwood|heartwood|oxygen|hydrogen|polypeptide|(amino|deoxyribonucleic|palmitic) acid"
    r"|physostigmine|serum|plasma|glucosamine|woof|warp|(sub|super)?(genus|species|family|order|phylum)"
    r"|tribe|quorum|member(ship)?|\w+viridae"
)
# WordNet 3.0 lists its nouns domain by domain, so a synset's offset tells a dog from a man called a dog.
_FAUNA, _ARTIFACTS = range(1_313_093, 2_665_985), range(2_665_985, 4_615_866)
_FOODS, _PEOPLE, _PLANTS = (
    range(7_555_863, 7_938_773),
    range(9_483_738, 11_408_559),
    range(11_529_603, 13_240_514),
)
_KINDS = [
    (ANIMALS, [_FAUNA]),
    ("food fruit vegetable plant tree flower drink dish dessert meat", [_FOODS, _PLANTS]),
    ("person human", [_PEOPLE]),
]

Cells = dict[str, str]


class _Unusable(Exception):
    """A row to skip, and why."""


def _term(text: str) -> str:
    term = " ".join(re.sub(r"#[a-z](#\d+)?$", "", text).replace("_", " ").split())
    if len(term) > MAX_NAME_LENGTH - 20 or not concept_name(term):
        raise ValueError(text)
    return term


def _thing_in_domain(name: str, offset: int) -> str:
    senses = shipped_senses()
    for thing in sorted(senses.meanings(name), key=lambda thing: thing != name):
        domains = [domain for kinds, among in _KINDS if senses.is_kind_of(thing, kinds) for domain in among]
        if any(offset in domain for domain in domains or [_ARTIFACTS]):
            return thing
    raise _Unusable("another sense of a visible thing")


def _part_whole(cells: Cells) -> Row:
    whole, part = _term(cells["to_word"]), _term(cells["from_word"])
    relation = _RELATIONS[cells["relation"].lower()]
    if _GENERIC_PARTS.fullmatch(part.lower()):
        raise _Unusable("generic part or substance")
    concept, score = concept_name(whole), float(cells["score"].replace(",", "."))
    if shipped_senses().meanings(concept):
        concept = _thing_in_domain(concept, int(cells["to_ss"][1:]))
        # A car is made of coffee with a score of 0.99.
        if relation == "MadeOf" and score < 1 and not shipped_senses().bears_out(concept, part):
            raise _Unusable("doubtful substance of a visible thing")
    trust = _TRUST if score > _LOWEST_SCORE else _TRUST / 2
    return Row(
        concept, sentence_for(whole, relation, part), trust, WEBCHILD, None, relation, concept_name(part)
    )


def _about(term: str, other: str, sentence: str, relation: str) -> Row:
    concept, sure = shipped_senses().for_triple(concept_name(term), other)
    return Row(
        concept, sentence, _TRUST if sure else _TRUST / 2, WEBCHILD, None, relation, concept_name(other)
    )


def _property(cells: Cells) -> Row:
    thing, quality = _term(cells["x"]), _term(cells["y"])
    return _about(thing, quality, sentence_for(thing, "CapableOf", f"be {quality}"), "HasProperty")


def _comparative(cells: Cells) -> Row:
    first, second = _term(cells["x"]), _term(cells["y"])
    if cells["direction"].lower() != "forward":
        raise _Unusable("comparison that does not run forward")
    return _about(first, second, comparison(first, _term(cells["rnorm"]), second), "ComparedTo")


def _gloss(_: Cells) -> Row:
    raise _Unusable("WordNet gloss, not a WebChild fact")


_LAYOUTS: dict[str, Callable[[Cells], Row]] = {
    "to_ss,to_word,relation,from_ss,from_word,isvisual,cardinality,score": _part_whole,
    "x_disambi,attr,y_disambi,x,y,freq,numsources,numpatterns,source,score,higher_attr": _property,
    "x,r,y,awps,xwps,rnorm,ywps,direction,freq,normid,observid,sources": _comparative,
    "word,sense-number,wordnet-synsetid,definition (wordnet gloss)": _gloss,
}


def _cells(line: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split("\t")]


def _layout(path: Path, top: list[str]) -> tuple[list[str], Callable[[Cells], Row], int]:
    """The columns, the reader of a row, and the place of the first row."""
    layouts = [(columns.split(","), read) for columns, read in _LAYOUTS.items()]
    for place, line in enumerate(top):
        headings = _cells(line.lower().lstrip("#"))
        for columns, read in layouts:
            if set(columns) <= set(headings):
                return headings, read, place + 1
    # With no header, the three kinds of file differ in their number of columns.
    width = next((len(_cells(line)) for line in top if line.strip()), 0)
    for columns, read in layouts:
        if width == len(columns) and read is not _gloss:
            return columns, read, 0
    raise InputError(f"{path} is not a tab-separated part-whole, property or comparative file of WebChild")


class _Lines(NamedTuple):
    lines: list[str]
    columns: list[str]
    read: Callable[[Cells], Row]


def read_webchild(paths: Iterable[Path]) -> Chunked:
    return Chunked("webchild", (chunk for path in paths for chunk in _chunks(path)), _rows)


def _chunks(path: Path) -> Iterator[_Lines]:
    rest = read_lines(path)
    top = list(islice(rest, 30))
    columns, read, first = _layout(path, top)
    readable = False
    for lines in batched(filter(str.strip, chain(top[first:], rest)), chunk_rows()):
        chunk = _Lines(lines, columns, read)
        readable = readable or any(outcome != _MALFORMED for outcome in _outcomes(chunk))
        yield chunk
    if not readable:
        raise InputError(f"{path} has no row with the columns {', '.join(columns)}")


def _outcomes(chunk: _Lines) -> Iterator[Row | str]:
    """Each line's row, or why it has none."""
    for line in chunk.lines:
        try:
            yield chunk.read(dict(zip(chunk.columns, _cells(line), strict=False)))
        except _Unusable as reason:
            yield str(reason)
        except (KeyError, ValueError):
            yield _MALFORMED


def _rows(chunk: _Lines, skipped: Skipped) -> Iterator[Row]:
    for outcome in _outcomes(chunk):
        if isinstance(outcome, str):
            skipped[outcome] += 1
        else:
            yield outcome
