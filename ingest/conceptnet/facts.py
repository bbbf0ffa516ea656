"""From ConceptNet's assertions to facts: which are kept, about what, and how far they are trusted."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ...kg import concept_name
from ...kg.records import MAX_NAME_LENGTH
from ..batches import Row, Skipped, filled
from ..chunks import Chunked, chunk_rows
from ..senses import shipped_senses
from ..wording import sentence_for
from .dump import read_assertions

_ABOUT_WORDS = frozenset(
    {"FormOf", "DerivedFrom", "EtymologicallyRelatedTo", "EtymologicallyDerivedFrom", "HasContext"}
    | {"Antonym", "DistinctFrom"}
)
# The start of these is something done, so `train` is not the vehicle.
_OF_ACTIONS = frozenset(
    {"MannerOf", "Entails", "HasSubevent", "HasFirstSubevent", "HasLastSubevent", "HasPrerequisite"}
    | {"MotivatedByGoal"}
)
_PARTS_OF_SPEECH = {"v": "verb", "a": "adjective", "s": "adjective", "r": "adverb"}

_USUAL_TRUST = 0.7
_TRUST = {"RelatedTo": 0.2, "SimilarTo": 0.3, "Synonym": 0.4, "InstanceOf": 0.4, "AtLocation": 0.5}
# An encoder sees little difference between "cannot fly" and "can fly".
_NEGATION_TRUST = 0.3
_WORDS_TRUST = 0.1
_MOST_TRUST = 0.9
_DOUBTFUL_SENSE = 0.6


class _Term(NamedTuple):
    text: str
    name: str
    part_of_speech: str | None
    """None for a noun, and where ConceptNet does not say."""


@lru_cache(maxsize=1 << 17)
def _term(uri_tail: str) -> _Term:
    word, _, sense = uri_tail.partition("/")
    text = " ".join(word.replace("_", " ").split())
    name = concept_name(text) if len(text) < MAX_NAME_LENGTH - 20 else ""
    return _Term(text, name, _PARTS_OF_SPEECH.get(sense[:1]))


@lru_cache(maxsize=1 << 12)
def _trust(relation: str, weight: float) -> float:
    """ConceptNet's weight is 1 for one person's word, and grows slowly as more of them agree."""
    if relation in _ABOUT_WORDS:
        trust = _WORDS_TRUST
    else:
        trust = _NEGATION_TRUST if relation.startswith("Not") else _TRUST.get(relation, _USUAL_TRUST)
    return max(0.01, round(min(_MOST_TRUST, trust * weight**0.25), 2))


def read_conceptnet(paths: Iterable[Path], language: str, all_relations: bool, skipped: Skipped) -> Chunked:
    tables = (table for path in paths for table in read_assertions(path, language, skipped))
    chunks = map(pa.concat_tables, filled(tables, len, chunk_rows()))
    return Chunked("conceptnet", chunks, partial(_rows, language=language, all_relations=all_relations))


def _rows(table: pa.Table, skipped: Skipped, language: str, all_relations: bool) -> Iterator[Row]:
    senses = shipped_senses()
    in_english = language == "en"
    columns = (column.to_pylist() for column in table.columns)
    for relation, start_uri, end_uri, weight, license in zip(*columns, strict=True):
        if relation in _ABOUT_WORDS and not all_relations:
            skipped["about a word, not a thing"] += 1
            continue
        start, end = _term(start_uri), _term(end_uri)
        if not start.name or not end.name:
            skipped["malformed row"] += 1
        elif start.name == end.name and relation not in _ABOUT_WORDS:
            skipped["relates a term to itself"] += 1
        elif weight <= 0:
            skipped["voted down"] += 1
        else:
            concept, target, trust = start.name, end.name, _trust(relation, weight)
            if senses.meanings(concept):
                other = start.part_of_speech or ("verb" if relation in _OF_ACTIONS else None)
                if other or not in_english:
                    concept = f"{concept} ({other if in_english else language})"
                else:
                    concept, sure = senses.for_triple(concept, end.text)
                    trust = trust if sure else round(trust * _DOUBTFUL_SENSE, 3)
            if in_english and not end.part_of_speech and senses.for_term(target) != concept:
                target = senses.for_term(target)
            sentence = sentence_for(start.text, relation, end.text, in_english=in_english)
            yield Row(concept, sentence, trust, license, None, relation, target)
