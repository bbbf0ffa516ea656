"""The interface that the embedded store and the Neo4j store share."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from .arrow import pc
from .errors import InputError
from .names import bare_name, concept_name
from .records import FACT_SCHEMA, Concept, Fact, fact_table, merge_concepts

_NONCE = 8
_REMEMBERED_WRITES = 512


class Revision(NamedTuple):
    """Where a store stands. Within one epoch facts are only added; each write raises `number`.

    Each write also appends a random nonce. That tells an earlier state of this store from a state of a
    copy that went another way, as when a backup is restored.
    """

    epoch: str = "empty"
    number: int = 0
    nonces: str = "0" * _NONCE

    def __str__(self) -> str:
        return f"{self.epoch}-{self.number}-{self.nonces[-_NONCE:]}"

    def next(self, *, forgetting: bool = False) -> "Revision":
        epoch = secrets.token_hex(8) if forgetting or not self.number else self.epoch
        nonces = self.nonces + secrets.token_hex(_NONCE // 2)
        return Revision(epoch, self.number + 1, nonces[-_NONCE * _REMEMBERED_WRITES :])

    def number_of(self, state: str | None) -> int:
        """The number of a recent state that this one only adds to, else 0."""
        for back in range(len(self.nonces) // _NONCE):
            earlier = Revision(
                self.epoch, self.number - back, self.nonces[: len(self.nonces) - back * _NONCE]
            )
            if str(earlier) == state:
                return earlier.number
        return 0


class Changes(NamedTuple):
    """The facts that bring derived data up to `state`: all of them if `from_scratch`, else the new ones."""

    state: str
    from_scratch: bool
    facts: Iterator[pa.Table]


class Stats(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    facts: int
    concepts: int
    visible: int
    mentions: int
    related: int
    sources: dict[str, int]


class Store(ABC):
    """A knowledge base. Safe to use from many threads, and beside other processes that read or write."""

    location: str
    """The folder or address, fit to print."""

    @property
    @abstractmethod
    def index_dir(self) -> Path:
        """Where data derived from this store belongs. The folder may not exist yet."""

    @abstractmethod
    def state(self) -> str:
        """A token, usable as a file name, that changes whenever the content does."""

    def add(self, facts: pa.Table | Iterable[Fact] = (), concepts: Iterable[Concept] = ()) -> int:
        """Store facts and concepts, and return how many facts were new.

        A fact whose id is known stays as it is. A known concept is merged with the one given. Concepts that
        new facts name are created.
        """
        table: Any = facts if isinstance(facts, pa.Table) else fact_table(facts)
        table = table.select(FACT_SCHEMA.names).cast(FACT_SCHEMA)
        ids = table["id"].unique()
        if len(ids) < len(table):
            table = table.take(pc.index_in(ids, table["id"]))
        return self._add(table, merge_concepts(concepts))

    def forget(self, *, source: str | None = None, ids: Iterable[str] = ()) -> int:
        """Remove the facts of a source and those with the given ids, and return how many there were.

        A concept that no fact names any more goes too, unless it is visible or was given aliases.
        """
        ids = sorted(set(ids))
        if source is None and not ids:
            raise InputError("say what to forget: a source or a fact's id")
        return self._forget(source, ids)

    def concepts(self, visible: bool | None = None) -> list[Concept]:
        """All concepts, or only those that are or are not visible, sorted by name."""
        found = (concept for batch in self.scan_concepts(visible) for concept in batch)
        return sorted(found, key=lambda concept: concept.name)

    def lookup(self, names: Iterable[str]) -> dict[str, list[Concept]]:
        """For each spelling, the concepts with that name or alias: the one so named first, then by name."""
        normal = {spelling: concept_name(spelling) for spelling in names}
        meanings: dict[str, list[Concept]] = {name: [] for name in normal.values()}
        for concept in sorted(self._concepts_called(list(meanings)), key=lambda concept: concept.name):
            if concept.name in meanings:
                meanings[concept.name].insert(0, concept)
            for alias in meanings.keys() & concept.aliases:
                meanings[alias].append(concept)
        return {spelling: meanings[name] for spelling, name in normal.items()}

    @abstractmethod
    def facts_about(self, names: Iterable[str]) -> pa.Table:
        """The facts of the concepts with exactly these names, sorted by id."""

    @abstractmethod
    def facts_by_id(self, ids: Iterable[str]) -> pa.Table:
        """The facts with these ids, sorted by id. Unknown ids are left out."""

    @abstractmethod
    def links(self, names: Iterable[str]) -> pa.Table:
        """The links that start or end at these concepts, with `LINK_SCHEMA`, in no set order."""

    def scan(self) -> Iterator[pa.Table]:
        """Every fact, in batches and in no set order."""
        return self.changes(None).facts

    @abstractmethod
    def changes(self, since: str | None) -> Changes:
        """What was added after the state `since`, or everything if that is not all that changed."""

    @abstractmethod
    def scan_concepts(self, visible: bool | None = None) -> Iterator[list[Concept]]:
        """The concepts, in batches and in no set order."""

    @abstractmethod
    def stats(self) -> Stats: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _add(self, facts: pa.Table, concepts: dict[str, Concept]) -> int: ...

    @abstractmethod
    def _forget(self, source: str | None, ids: list[str]) -> int: ...

    @abstractmethod
    def _concepts_called(self, names: list[str]) -> Iterable[Concept]:
        """Each concept whose name or alias is one of these, once."""


# A fact links its concept to its object by its relation, and to each concept that it mentions by MENTIONS.
LINK_SCHEMA = pa.schema(
    [
        ("start", pa.string()),
        ("relation", pa.string()),
        ("end", pa.string()),
        ("fact_id", pa.string()),
        ("weight", pa.float64()),
    ]
)
MENTIONS = "MENTIONS"


def implied_aliases(name: str) -> list[str]:
    """The aliases that a concept has by its name alone."""
    bare = bare_name(name)
    return [] if bare == name else [bare]


def is_implied(concept: Concept) -> bool:
    """Whether a concept holds no more than a fact that names it would give it."""
    return not concept.visible and list(concept.aliases) == implied_aliases(concept.name)
