"""The model-written facts that ship with kbground, and the vocabulary of objects that they are about."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from .mentions import MentionFinder
from .names import concept_name
from .records import Concept, Fact, fact_table, merge_concepts

SOURCE = "starter"
LICENSE = "Apache-2.0"


class StarterEntry(NamedTuple):
    """A fact, and requests that it answers. They are for training and never stored."""

    fact: Fact
    requests: list[str]


@cache
def _things() -> list[tuple[str, dict[str, Any]]]:
    files = sorted(Path(__file__).with_name("starter_facts").glob("*.toml"))
    return [thing for path in files for thing in tomllib.loads(path.read_text(encoding="utf-8")).items()]


@cache
def starter_vocabulary() -> tuple[Concept, ...]:
    """The shipped object vocabulary, which every ingester marks as visible."""
    concepts = (Concept(name=name, visible=True, aliases=thing["aliases"]) for name, thing in _things())
    return tuple(concept for _, concept in sorted(merge_concepts(concepts).items()))


@cache
def starter_entries() -> tuple[StarterEntry, ...]:
    """Each starter fact once, without its mentions."""
    entries: dict[str, StarterEntry] = {}
    for name, thing in _things():
        for relation, target, sentence, *requests in thing["facts"]:
            fact = Fact(
                sentence=sentence,
                concept=name,
                source=SOURCE,
                license=LICENSE,
                relation=relation,
                object=target,
            )
            entries.setdefault(fact.id, StarterEntry(fact, requests))
    return tuple(entries.values())


@cache
def everyday_concepts() -> tuple[Concept, ...]:
    """The object vocabulary, and the materials, places and activities that the starter facts link it to."""
    called = {name for concept in starter_vocabulary() for name in (concept.name, *concept.aliases)}
    targets = {concept_name(fact[1]) for _, thing in _things() for fact in thing["facts"]}
    return (*starter_vocabulary(), *(Concept(name=name) for name in sorted(targets - called - {""})))


def starter_facts() -> pa.Table:
    """The starter facts with their mentions, ready to store beside `starter_vocabulary()`."""
    return MentionFinder(everyday_concepts()).annotate(fact_table(entry.fact for entry in starter_entries()))
