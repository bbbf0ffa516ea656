"""The store interface on a folder. Writers take turns by a lock; readers never wait."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..arrow import pc
from ..errors import InputError, KbgroundError
from ..paths import cache_dir
from ..records import FACT_SCHEMA, Concept, concepts_named, id_keys
from ..store import LINK_SCHEMA, MENTIONS, Changes, Revision, Stats, Store, implied_aliases, is_implied
from .segments import SCHEMAS, Segment, contained, name_keys
from .snapshot import MANIFEST, NEXT_MANIFEST, Snapshot, concept_records

_LOCK = "write.lock"
_INDEXES = "indexes"
_HARMLESS = {_LOCK, _INDEXES, NEXT_MANIFEST, ".DS_Store", "Thumbs.db", "lost+found", ".gitkeep"}
_ID = re.compile("[0-9a-f]{16}")


class EmbeddedStore(Store):
    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder.absolute()
        self.location = str(self.folder)
        if not folder.exists():
            if not create:
                raise InputError(f"there is no knowledge base at {folder}; `kbground ingest` makes one")
            folder.mkdir(parents=True, exist_ok=True)
        if not folder.is_dir():
            raise InputError(f"{folder} is a file; a knowledge base is a folder or a neo4j:// address")
        entries = {path.name for path in folder.iterdir()}
        if entries - _HARMLESS and not (folder / MANIFEST).exists():
            raise InputError(f"{folder} holds other files and is not a knowledge base; name an empty folder")
        self.close()
        self.snapshot()

    @property
    def index_dir(self) -> Path:
        if os.access(self.folder, os.W_OK):
            return self.folder / _INDEXES
        return cache_dir() / _INDEXES / f"{name_keys([self.location])[0]:016x}"

    def close(self) -> None:
        self._loaded: tuple[bytes | None, Snapshot] = (None, Snapshot(self.folder, Revision(), ()))

    def snapshot(self) -> Snapshot:
        """The current version, which stays readable whatever writers do next."""
        seen, snapshot = self._loaded
        while (manifest := self._manifest()) != seen:
            if manifest is None:
                raise KbgroundError(f"the knowledge base at {self.folder} has been removed")
            try:
                snapshot = Snapshot.load(self.folder, manifest, snapshot.segments)
            except (FileNotFoundError, pa.ArrowInvalid) as error:
                if self._manifest() == manifest:
                    raise KbgroundError(f"the knowledge base at {self.folder} is damaged: {error}") from None
            else:
                self._loaded = (manifest, snapshot)
                break
        return snapshot

    def _manifest(self) -> bytes | None:
        try:
            return (self.folder / MANIFEST).read_bytes()
        except FileNotFoundError:
            return None

    def state(self) -> str:
        return str(self.snapshot().revision)

    def facts_about(self, names: Iterable[str]) -> pa.Table:
        return self.snapshot().with_keys("facts", filter(None, names)).select(FACT_SCHEMA.names).sort_by("id")

    def facts_by_id(self, ids: Iterable[str]) -> pa.Table:
        keys = _keys_of(ids)
        found = [segment.with_ids(keys).select(FACT_SCHEMA.names) for segment in self.snapshot().of("facts")]
        return pa.concat_tables([FACT_SCHEMA.empty_table(), *found]).sort_by("id")

    def links(self, names: Iterable[str]) -> pa.Table:
        wanted = pa.array(list(names), pa.string())
        found = [links for segment in self.snapshot().of("facts") for links in _links(segment.table, wanted)]
        return pa.concat_tables([LINK_SCHEMA.empty_table(), *found])

    def changes(self, since: str | None) -> Changes:
        snapshot = self.snapshot()
        after = snapshot.revision.number_of(since)

        def facts() -> Iterator[pa.Table]:
            for segment in snapshot.of("facts"):
                rows = segment.fresh()
                if after:
                    rows = rows.filter(rows["added"].to_numpy() > after)
                if len(rows):
                    yield segment.decoded(rows).select(FACT_SCHEMA.names)

        return Changes(str(snapshot.revision), not after, facts())

    def scan_concepts(self, visible: bool | None = None) -> Iterator[list[Concept]]:
        return map(concept_records, self.snapshot().concept_rows(visible))

    def _concepts_called(self, names: list[str]) -> Iterable[Concept]:
        snapshot = self.snapshot()
        return snapshot.concepts_named(
            names + snapshot.with_keys("aliases", names)["name"].to_pylist()
        ).values()

    def stats(self) -> Stats:
        snapshot = self.snapshot()
        sources: Counter[str] = Counter()
        counts: Counter[str] = Counter(dict.fromkeys(("concepts", "visible", "mentions", "related"), 0))
        for segment in snapshot.of("facts"):
            rows = segment.fresh()
            sources.update(
                {row["values"]: row["counts"] for row in rows["source"].value_counts().to_pylist()}
            )
            counts["mentions"] += len(pc.list_flatten(rows["mentions"]))
            counts["related"] += len(rows.select(["concept", "relation", "object"]).drop_null())
        for rows in snapshot.concept_rows():
            counts.update(concepts=len(rows), visible=int(rows["visible"].to_numpy().sum()))
        return Stats(facts=sources.total(), sources=dict(sorted(sources.items())), **counts)

    @contextmanager
    def _writing(self) -> Iterator[Snapshot]:
        from filelock import FileLock

        with FileLock(self.folder / _LOCK):
            try:
                if self._manifest() is None:
                    # Segments never exist without a manifest, so a lost manifest is noticed, not swept over.
                    self.snapshot().replace(Revision(), ())
                yield self.snapshot()
            except OSError as error:
                reason = error.strerror or error
                raise KbgroundError(
                    f"cannot write to {self.folder}: {reason}; no stored fact is lost"
                ) from error
            finally:
                self.snapshot().sweep()

    def _add(self, facts: pa.Table, concepts: dict[str, Concept]) -> int:
        ids = id_keys(facts["id"].to_pylist())
        with self._writing() as snapshot:
            facts = facts.filter(_absent(ids, [segment.sorted_ids for segment in snapshot.of("facts")]))
            concept_rows = _changed_concepts(snapshot, concepts_named(facts), concepts)
            if not len(facts) and not len(concept_rows):
                return 0
            revision = snapshot.revision.next()
            about = facts["concept"].fill_null("").combine_chunks().dictionary_encode()
            facts = facts.append_column("added", [np.full(len(facts), revision.number, np.uint32)])
            facts = facts.append_column("key", [name_keys(about.dictionary.to_pylist())[about.indices]])
            new = {"facts": facts, "concepts": concept_rows, "aliases": _alias_rows(concept_rows)}
            snapshot.replace(
                revision, [s for kind, rows in new.items() for s in snapshot.appended(kind, rows)]
            )
        return len(facts)

    def _forget(self, source: str | None, ids: list[str]) -> int:
        keys = _keys_of(ids)
        with self._writing() as snapshot:
            segments: list[Segment] = []
            named: list[pa.Array] = []
            forgotten = 0
            for segment in snapshot.of("facts"):
                unwanted = _among(segment.table["source"], pa.array([source], pa.string()))
                unwanted = unwanted.to_numpy(zero_copy_only=False)
                unwanted[segment.rows_of(keys)] = True
                if unwanted.any():
                    rows = segment.rows()
                    named.append(concepts_named(rows.filter(unwanted)))
                    forgotten += int(unwanted.sum())
                    segments += snapshot.written("facts", rows.filter(~unwanted))
                else:
                    segments.append(segment)
            if forgotten:
                orphans = _orphans(snapshot, pa.concat_arrays(named).unique(), segments)
                # Aliases that lead to a removed concept find nothing, so they can stay.
                segments += [*_concepts_without(snapshot, orphans), *snapshot.of("aliases")]
                snapshot.replace(snapshot.revision.next(forgetting=True), segments)
        return forgotten


def _keys_of(ids: Iterable[str]) -> np.ndarray:
    return np.unique(id_keys(filter(_ID.fullmatch, ids)))


def _among(column: pa.ChunkedArray, names: pa.Array) -> pa.Array:
    """Which rows of a segment's dictionary-encoded column hold one of the names."""
    encoded = column.chunk(0)
    return pc.is_in(encoded.dictionary, names).take(encoded.indices).fill_null(False)


def _absent(keys: np.ndarray, sorted_runs: list[np.ndarray]) -> np.ndarray:
    order = keys.argsort()  # Searching in order is several times quicker.
    ordered = keys[order]
    absent = np.ones(len(keys), bool)
    for run in sorted_runs:
        absent[order[contained(ordered, run)]] = False
    return absent


def _changed_concepts(snapshot: Snapshot, named: pa.Array, given: dict[str, Concept]) -> pa.Table:
    """Rows for the concepts that are new, or gain something from the given ones."""
    stored = snapshot.concepts_named(given)
    merged = (stored[name].merged(concept) if name in stored else concept for name, concept in given.items())
    changed = [concept for concept in merged if concept != stored.get(concept.name)]
    unknown = _absent(name_keys(named.to_pylist()), [segment.keys for segment in snapshot.of("concepts")])
    implied = [name for name in named.filter(unknown).to_pylist() if name not in given]
    names = [concept.name for concept in changed] + implied
    visible = [concept.visible for concept in changed] + [False] * len(implied)
    aliases = [concept.aliases for concept in changed] + [implied_aliases(name) for name in implied]
    return pa.table([names, visible, aliases, name_keys(names)], schema=SCHEMAS["concepts"])


def _alias_rows(concepts: pa.Table) -> pa.Table:
    names = concepts["name"].take(pc.list_parent_indices(concepts["aliases"]))
    keys = name_keys(pc.list_flatten(concepts["aliases"]).to_pylist())
    return pa.table([names, keys], schema=SCHEMAS["aliases"])


def _orphans(snapshot: Snapshot, names: pa.Array, facts: list[Segment]) -> np.ndarray:
    """The keys of those of the names that no fact uses, and that are neither visible nor given aliases."""
    for segment in facts:
        rows = segment.fresh()
        named = (rows[column].chunk(0).dictionary for column in ("concept", "object"))
        for used in (*named, pc.list_flatten(rows["mentions"])):
            if len(names):
                names = names.filter(pc.invert(pc.is_in(names, used)))
    unused = snapshot.concepts_named(names.to_pylist()).values()
    return name_keys(concept.name for concept in unused if is_implied(concept))


def _concepts_without(snapshot: Snapshot, keys: np.ndarray) -> Iterator[Segment]:
    for segment in snapshot.of("concepts"):
        unwanted = np.isin(segment.keys, keys)
        yield from (
            snapshot.written("concepts", segment.rows().filter(~unwanted)) if unwanted.any() else [segment]
        )


def _links(facts: pa.Table, names: pa.Array) -> Iterator[pa.Table]:
    about = _among(facts["concept"], names)
    related = facts.select(["concept", "relation", "object", "id", "weight"])
    related = related.filter(pc.or_(about, _among(facts["object"], names))).drop_null()
    yield related.rename_columns(LINK_SCHEMA.names).cast(LINK_SCHEMA)

    mentioned, owners = pc.list_flatten(facts["mentions"]), pc.list_parent_indices(facts["mentions"])
    touching = pc.or_(about.take(owners), pc.is_in(mentioned, names))
    rows = facts.select(["concept", "id", "weight"]).take(owners.filter(touching))
    columns = [rows["concept"], pa.repeat(MENTIONS, len(rows)), mentioned.filter(touching), *rows.columns[1:]]
    yield pa.table(columns, names=LINK_SCHEMA.names).cast(LINK_SCHEMA).drop_null()
