"""The things that a candidate box can be, each with its facts encoded and ready to compare with a phrase."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..kg import Concept, Store, bare_name
from ..kg.plurals import plurals
from ..retrieval.fact_keys import FactKeys
from ..retrieval.word_vectors import unit

NEIGHBOURS_PER_FACT = 2
# Bulk sources say that a dog is a person, so only trusted facts make one thing a kind of another.
_TRUSTED = 0.95
_PUBLIC_SOURCES = {"starter", "conceptnet", "wikipedia", "webchild"}
_FEW_FACTS = 10
_HEAD = 16
# Noisy sources count for less. The few facts that users add themselves are the ones that they ask about.
_DOUBT_OF_NOISE = 0.25
_FAITH_IN_OWN = 0.12
_ARRAYS = (
    "starts",
    "trusted",
    "name_vectors",
    "centroids",
    "keys",
    "doubt",
    "own",
    "neighbours",
    "neighbour_vectors",
)


@dataclass(frozen=True, eq=False)
class ThingTable:
    """Things, and their facts in one run of rows each, most trusted first."""

    names: list[str]
    aliases: list[list[str]]
    kinds: list[list[str]]  # What each thing is a kind of.
    facts: pa.Table
    starts: np.ndarray  # (things + 1,)
    trusted: np.ndarray  # (things,): how many facts at the head of each run are fully trusted
    name_vectors: np.ndarray  # (things, width)
    centroids: np.ndarray  # (things, key width): what each thing's facts are about, on the whole
    keys: np.ndarray  # (facts, key width)
    doubt: np.ndarray  # (facts,): taken off a fact's cosine with a phrase
    own: np.ndarray  # (facts,): 1 for a fact of the user's own, less if the thing has many, 0 for public ones
    neighbours: np.ndarray  # (facts, NEIGHBOURS_PER_FACT): rows of `neighbour_vectors`, or -1
    neighbour_vectors: np.ndarray

    @classmethod
    def encode(cls, concepts: Sequence[Concept], facts: "GatheredFacts", keys: FactKeys) -> Self:
        table, starts = facts
        runs = [slice(start, stop) for start, stop in pairwise(starts.tolist())]
        sentences, relations, objects = (
            table[name].to_pylist() for name in ("sentence", "relation", "object")
        )
        trust = np.array(table["weight"].to_pylist(), np.float32)
        own = np.array([source not in _PUBLIC_SOURCES for source in table["source"].to_pylist()], np.float32)
        gists = [text for c, run in zip(concepts, runs, strict=True) for text in nameless(c, sentences[run])]
        fact_keys = keys.of_facts(sentences, gists)
        centroids = np.zeros((len(runs), fact_keys.shape[1]), np.float32)
        kinds = []
        for thing, run in enumerate(runs):
            centroids[thing] = trust[run] ** 4 @ fact_keys[run]
            own[run] *= min(1, _FEW_FACTS / max(1, own[run].sum()))
            trusted = range(run.start, run.start + int((trust[run] >= _TRUSTED).sum()))
            kinds.append(
                sorted({objects[row] for row in trusted if relations[row] == "IsA" and objects[row]})
            )
        neighbours, linked = _neighbours(table)
        return cls(
            names=[concept.name for concept in concepts],
            aliases=[list(concept.aliases) for concept in concepts],
            kinds=kinds,
            facts=table,
            starts=starts,
            trusted=np.array([(trust[run] >= _TRUSTED).sum() for run in runs], np.int64),
            name_vectors=keys.encoder.encode_cached([spoken(concept.name) for concept in concepts]),
            centroids=unit(centroids),
            keys=fact_keys,
            doubt=_DOUBT_OF_NOISE * (1 - trust) - _FAITH_IN_OWN * own,
            own=own,
            neighbours=neighbours,
            neighbour_vectors=keys.encoder.encode_cached([spoken(name) for name in linked]),
        )

    def save(self, folder: Path) -> None:
        for name in _ARRAYS:
            np.save(folder / f"{name}.npy", getattr(self, name))
        with pa.ipc.new_file(str(folder / "facts.arrow"), self.facts.schema) as writer:
            writer.write_table(self.facts.combine_chunks())
        (folder / "things.json").write_text(json.dumps([self.names, self.aliases, self.kinds]))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Memory-mapped, so opening costs the same whatever the number of facts."""
        names, aliases, kinds = json.loads((folder / "things.json").read_bytes())
        facts = pa.ipc.open_file(pa.memory_map(str(folder / "facts.arrow"))).read_all()
        arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS}
        return cls(names, aliases, kinds, facts, **arrays)

    @cached_property
    def runs(self) -> list[slice]:
        """Each thing's rows."""
        return [slice(start, stop) for start, stop in pairwise(self.starts.tolist())]

    @cached_property
    def heads(self) -> list[slice]:
        """The start of each run: all the trusted facts, and others where those are few."""
        lengths = np.maximum(self.trusted, _HEAD).tolist()
        return [
            slice(run.start, min(run.stop, run.start + n)) for run, n in zip(self.runs, lengths, strict=True)
        ]

    def fact(self, row: int) -> dict[str, Any]:
        return self.facts.slice(row, 1).to_pylist()[0]


class Thing(NamedTuple):
    """One entry of a table."""

    table: ThingTable
    number: int

    @property
    def name(self) -> str:
        return self.table.names[self.number]

    @property
    def rows(self) -> slice:
        return self.table.runs[self.number]


class GatheredFacts(NamedTuple):
    table: pa.Table
    starts: np.ndarray


def distinct_things(concepts: Sequence[Concept]) -> list[Concept]:
    """Leave out a concept that is only another's alias, as "remote" is beside "remote control"."""
    aliases = {alias for concept in concepts for alias in concept.aliases}
    return [concept for concept in concepts if concept.aliases or concept.name not in aliases]


def gather_facts(store: Store, concepts: Sequence[Concept]) -> GatheredFacts:
    """Each concept's facts, with those filed under an alias that is not a thing of its own."""
    names = {concept.name for concept in concepts}
    spellings = [[c.name, *(alias for alias in c.aliases if alias not in names)] for c in concepts]
    facts = store.facts_about({name for some in spellings for name in some})
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(facts["concept"].to_pylist()):
        rows_of.setdefault(name, []).append(row)
    weights = facts["weight"].to_pylist()
    runs = [
        sorted((row for name in some for row in rows_of.get(name, ())), key=lambda row: -weights[row])
        for some in spellings
    ]
    rows = pa.array([row for run in runs for row in run], pa.int64())
    return GatheredFacts(facts.take(rows), np.cumsum([0, *map(len, runs)]))


def spoken(name: str) -> str:
    """A name as an encoder best reads it: "mouse (computer)" is "computer mouse"."""
    bare = bare_name(name)
    return f"{name.removeprefix(bare).strip(' ()')} {bare}".strip()


def nameless(concept: Concept, sentences: list[str]) -> list[str]:
    """The sentences with "thing" for the concept's name, which would outweigh what they say of it."""
    names = {bare_name(name) for name in (concept.name, *concept.aliases)}
    forms = dict.fromkeys((form for name in names for form in plurals(name)), "things")
    forms |= dict.fromkeys(names, "thing")
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})\b")
    return [pattern.sub(lambda match: forms[match[0]], sentence.lower()) for sentence in sentences]


def _neighbours(facts: pa.Table) -> tuple[np.ndarray, list[str]]:
    """Each fact's object and its longest, so most specific, mentions, as rows of a list of names."""
    numbers: dict[str, int] = {}
    neighbours = np.full((len(facts), NEIGHBOURS_PER_FACT), -1, np.int32)
    columns = (facts[name].to_pylist() for name in ("concept", "object", "mentions"))
    for row, (concept, target, mentions) in enumerate(zip(*columns, strict=True)):
        linked = dict.fromkeys([target, *sorted(mentions, key=len, reverse=True)])
        others = [name for name in linked if name and name != concept][:NEIGHBOURS_PER_FACT]
        neighbours[row, : len(others)] = [numbers.setdefault(name, len(numbers)) for name in others]
    return neighbours, list(numbers)
