"""The things that a candidate box can be, each with its facts encoded and ready to compare with a phrase."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..kg import Concept, Store, bare_name
from ..retrieval.fact_keys import FactKeys

NEIGHBOURS_PER_FACT = 2
# Bulk sources say that a cup is a trophy and a dog a person: only trusted facts make one thing a kind of another.
_TRUSTED = 0.95
_ARRAYS = ("starts", "name_vectors", "centroids", "keys", "trust", "neighbours", "neighbour_vectors")


@dataclass(frozen=True, eq=False)
class ThingTable:
    """Things, and their facts in one run of rows each. A fact that two things share has two rows."""

    names: list[str]
    aliases: list[list[str]]
    kinds: list[list[str]]  # What each thing is a kind of.
    facts: pa.Table
    starts: np.ndarray  # (things + 1,)
    name_vectors: np.ndarray  # (things, width)
    centroids: np.ndarray  # (things, key width): what each thing's facts are about, on the whole
    keys: np.ndarray  # (facts, key width)
    trust: np.ndarray  # (facts,)
    neighbours: np.ndarray  # (facts, NEIGHBOURS_PER_FACT): rows of `neighbour_vectors`, or -1
    neighbour_vectors: np.ndarray

    @classmethod
    def encode(cls, concepts: Sequence[Concept], facts: "GatheredFacts", keys: FactKeys) -> Self:
        table, starts = facts
        names = [concept.name for concept in concepts]
        columns = table.select(["relation", "object", "mentions", "concept"]).to_pydict()
        trust = np.array(table["weight"].to_pylist(), np.float32)
        numbers: dict[str, int] = {}
        neighbours = np.full((len(table), NEIGHBOURS_PER_FACT), -1, np.int32)
        for row, (_, target, mentions, own) in enumerate(zip(*columns.values(), strict=True)):
            # Longer names are the more specific ones.
            linked = dict.fromkeys([target, *sorted(mentions, key=len, reverse=True)])
            for slot, name in enumerate(
                [name for name in linked if name and name != own][:NEIGHBOURS_PER_FACT]
            ):
                neighbours[row, slot] = numbers.setdefault(name, len(numbers))
        fact_keys = keys.of_facts(table["sentence"].to_pylist())
        runs = [slice(starts[thing], starts[thing + 1]) for thing in range(len(names))]
        is_kind = np.array([relation == "IsA" for relation in columns["relation"]], bool) & (
            trust >= _TRUSTED
        )
        centroids = np.zeros((len(names), fact_keys.shape[1]), np.float32)
        for thing, run in enumerate(runs):
            centroids[thing] = trust[run] ** 4 @ fact_keys[run]
        return cls(
            names=names,
            aliases=[list(concept.aliases) for concept in concepts],
            kinds=[
                sorted({columns["object"][run.start + row] for row in np.flatnonzero(is_kind[run])} - {None})
                for run in runs
            ],
            facts=table,
            starts=starts,
            name_vectors=keys.encoder.encode_cached([spoken(name) for name in names]),
            centroids=centroids / np.linalg.norm(centroids, axis=1, keepdims=True).clip(min=1e-9),
            keys=fact_keys,
            trust=trust,
            neighbours=neighbours,
            neighbour_vectors=keys.encoder.encode_cached([spoken(name) for name in numbers]),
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
        return slice(int(self.table.starts[self.number]), int(self.table.starts[self.number + 1]))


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
    runs = [[row for name in some for row in rows_of.get(name, ())] for some in spellings]
    rows = pa.array([row for run in runs for row in run], pa.int64())
    return GatheredFacts(facts.take(rows), np.cumsum([0, *map(len, runs)]))


def spoken(name: str) -> str:
    """A name as an encoder best reads it: "mouse (computer)" is "computer mouse"."""
    bare = bare_name(name)
    return f"{name.removeprefix(bare).strip(' ()')} {bare}".strip()
