"""The store interface on Neo4j. Each batch is one transaction, so a failure keeps every batch before it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pyarrow as pa
from neo4j import ManagedTransaction
from neo4j.exceptions import ClientError

from ..arrow import pc
from ..errors import InputError
from ..names import bare_name
from ..paths import cache_dir
from ..records import FACT_SCHEMA, Concept, concepts_named
from ..store import LINK_SCHEMA, Changes, Revision, Stats, Store, implied_aliases, is_implied
from . import queries
from .connection import Connection, value

FORMAT = 1
BATCH_ROWS = 5000

_Change = Callable[[ManagedTransaction, Revision], int]


class Neo4jStore(Store):
    def __init__(self, address: str) -> None:
        self.connection = Connection(address)
        self.location = self.connection.address
        self._read = self.connection.read
        self._has_schema = False
        try:
            self._revision()
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        self.connection.close()

    @property
    def index_dir(self) -> Path:
        identity = (self._read(queries.HEADER) or {}).get("identity", self.location)
        return cache_dir() / "indexes" / blake2b(identity.encode(), digest_size=8).hexdigest()

    def _revision_in(self, header: dict[str, Any] | None) -> Revision:
        if header and header["format"] != FORMAT:
            raise InputError(f"{self.location} was written by a newer kbground; upgrade to use it")
        return Revision(**{key: item for key, item in (header or {}).items() if key in Revision._fields})

    def _revision(self) -> Revision:
        return self._revision_in(self._read(queries.HEADER))

    def state(self) -> str:
        return str(self._revision())

    def facts_about(self, names: Iterable[str]) -> pa.Table:
        return _fact_table(self._read(queries.FACTS_ABOUT, names=list(set(names)))).sort_by("id")

    def facts_by_id(self, ids: Iterable[str]) -> pa.Table:
        return _fact_table(self._read(queries.FACTS_BY_ID, ids=list(set(ids)))).sort_by("id")

    def links(self, names: Iterable[str]) -> pa.Table:
        return _table(self._read(queries.LINKS, names=list(set(names))), LINK_SCHEMA)

    def changes(self, since: str | None) -> Changes:
        revision = self._revision()
        after = revision.number_of(since)
        pages = self._pages(after, revision.number)
        facts = (_fact_table(self._read(queries.FACTS_ADDED, **page)) for page in pages)
        return Changes(str(revision), not after, facts)

    def _pages(self, after: int, until: int) -> Iterator[dict[str, int]]:
        """Runs of writes that each added about a batch of facts."""
        rows = 0
        for added, facts in self._read(queries.FACTS_PER_WRITE, after=after, until=until):
            rows += facts
            if rows >= BATCH_ROWS:
                yield {"after": after, "until": added}
                after, rows = added, 0
        if rows:
            yield {"after": after, "until": until}

    def scan_concepts(self, visible: bool | None = None) -> Iterator[list[Concept]]:
        if visible:
            yield _concepts(self._read(queries.VISIBLE_CONCEPTS))
            return
        after = ""
        while page := _concepts(self._read(queries.CONCEPTS_AFTER, after=after, limit=BATCH_ROWS)):
            after = page[-1].name
            yield [concept for concept in page if visible is None or not concept.visible]

    def _concepts_called(self, names: list[str]) -> Iterable[Concept]:
        return _concepts(self._read(queries.CONCEPTS_CALLED, names=names))

    def stats(self) -> Stats:
        counts = self._read(queries.STATS)
        sources = dict(sorted(counts.pop("sources")))
        return Stats(facts=sum(sources.values()), sources=sources, **counts)

    def _add(self, facts: pa.Table, concepts: dict[str, Concept]) -> int:
        given = list(concepts.values())
        for start in range(0, len(given), BATCH_ROWS):
            self._write(partial(_put_concepts, given[start : start + BATCH_ROWS]))
        starts = range(0, len(facts), BATCH_ROWS)
        return sum(self._write(partial(_create_facts, facts.slice(start, BATCH_ROWS))) for start in starts)

    def _forget(self, source: str | None, ids: list[str]) -> int:
        def batches() -> Iterator[list[str]]:
            yield from (ids[start : start + BATCH_ROWS] for start in range(0, len(ids), BATCH_ROWS))
            if source is not None:
                for page in self._pages(0, self._revision().number):
                    yield self._read(queries.IDS_OF_SOURCE, source=source, **page)

        return sum(
            self._write(partial(_delete_facts, batch), forgetting=True) for batch in batches() if batch
        )

    def _write(self, change: _Change, forgetting: bool = False) -> int:
        """Apply a change under the store's lock. It returns how much it changed."""

        def work(transaction: ManagedTransaction) -> int:
            header = value(transaction, queries.LOCK, format=FORMAT)
            revision = self._revision_in(header).next(forgetting=forgetting)
            if changed := change(transaction, revision):
                transaction.run(queries.SET_REVISION, revision=revision._asdict())
            return changed

        if not self._has_schema:
            self._create_schema()
        return self.connection.write(work)

    def _create_schema(self) -> None:
        with self.connection.session() as session:
            for statement in queries.SCHEMA:
                try:
                    session.execute_write(value, statement)
                except ClientError as error:
                    if "AlreadyExists" not in error.code:  # Else another writer made it at the same moment.
                        raise
        self._has_schema = True


def _table(rows: list[list[Any]], schema: pa.Schema) -> pa.Table:
    return pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()


def _fact_table(rows: list[list[Any]]) -> pa.Table:
    for row in rows:
        row[-1].sort()
    return _table(rows, FACT_SCHEMA)


def _concepts(rows: list[list[Any]]) -> list[Concept]:
    return [Concept.stored(*row) for row in rows]


def _put_concepts(given: list[Concept], transaction: ManagedTransaction, _: Revision) -> int:
    found = value(transaction, queries.CONCEPTS_NAMED, names=[concept.name for concept in given])
    stored = {concept.name: concept for concept in _concepts(found)}
    rows = []
    for concept in given:
        before = stored.get(concept.name)
        after = before.merged(concept) if before else concept
        if after != before:
            new_aliases = set(after.aliases).difference(before.aliases if before else ())
            rows.append([after.name, after.visible, after.aliases, list(new_aliases)])
    if rows:
        transaction.run(queries.PUT_CONCEPTS, rows=rows)
    return len(rows)


def _create_facts(facts: pa.Table, transaction: ManagedTransaction, revision: Revision) -> int:
    if known := value(transaction, queries.KNOWN_IDS, ids=facts["id"].to_pylist()):
        facts = facts.filter(pc.invert(pc.is_in(facts["id"], pa.array(known))))
    if not len(facts):
        return 0
    names = concepts_named(facts)
    listed = names.to_pylist()
    if senses := [name for name in listed if name != bare_name(name)]:
        _put_concepts([Concept.stored(n, False, implied_aliases(n)) for n in senses], transaction, revision)
    columns = {name: facts[name] for name in FACT_SCHEMA.names}
    for name in ("concept", "object"):
        columns[name] = pc.index_in(facts[name], names)
    mentions = pa.concat_arrays(facts["mentions"].chunks)
    columns["mentions"] = pa.ListArray.from_arrays(mentions.offsets, pc.index_in(mentions.values, names))
    rows = list(zip(*(column.to_pylist() for column in columns.values()), strict=True))
    transaction.run(queries.CREATE_FACTS, names=listed, rows=rows, added=revision.number)
    return len(facts)


def _delete_facts(ids: list[str], transaction: ManagedTransaction, _: Revision) -> int:
    facts = _fact_table(value(transaction, queries.FACTS_BY_ID, ids=ids))
    transaction.run(queries.DELETE_RELATED, ids=ids)
    transaction.run(queries.DELETE_FACTS, ids=ids)
    unused = _concepts(value(transaction, queries.UNUSED_CONCEPTS, names=concepts_named(facts).to_pylist()))
    orphans = [concept.name for concept in unused if is_implied(concept)]
    transaction.run(queries.DELETE_CONCEPTS, names=orphans)
    return len(facts)
