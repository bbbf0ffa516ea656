"""The search index of a store: segments on disk that catch up with the store by themselves."""

import secrets
import shutil
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock

from ..kg.progress import announce, progress_bar
from ..kg.records import FACT_SCHEMA
from ..kg.store import Store
from . import segment as segments
from .encoder import SentenceEncoder
from .manifest import MANIFEST, Entry, Manifest
from .segment import Kind, Segment, write_segment

_ENCODED_AT_ONCE = 20_000
_WORTH_ANNOUNCING = 2000


class _View(NamedTuple):
    """What is open. `stamp` tells when another process has replaced the manifest."""

    state: str | None
    stamp: int | None
    segments: dict[Segment, Entry]


class FactIndex:
    """Safe to use from many threads and processes: one brings it up to date while the others wait."""

    _FOLDER = "search"

    def __init__(self, store: Store, encoder: SentenceEncoder) -> None:
        self._store = store
        self._encoder = encoder
        self.folder = store.index_dir / self._FOLDER
        self._lock = threading.Lock()
        self._view = _View(None, None, {})

    def current(self) -> list[Segment]:
        """Segments that hold just the facts that the store holds now, largest first."""
        state, view = self._store.state(), self._view
        if (view.state, view.stamp) != (state, self._stamp()):
            with self._lock:
                # Reading needs no file lock, so that a long rebuild elsewhere holds up no search.
                if (view := self._read()).state != state:
                    view = self._update()
                self._view = view
        return list(view.segments)

    def rebuild(self, encode: bool = False) -> None:
        """Replace the index by one segment. With `encode`, every fact gets its true sentence encoding."""
        if encode:
            self._fill_feature_cache()
        self._update(rebuild=True, encode=encode)

    def is_encoded(self) -> bool:
        """Whether the index on disk is up to date and holds no estimates."""
        view = self._read()
        return view.state == self._store.state() and all(part.kind == "encoded" for part in view.segments)

    def _fill_feature_cache(self) -> None:
        """The slow part of encoding, done outside the lock. What it saves survives an interruption."""
        sentences = _joined(self._store.scan())["sentence"]
        with progress_bar("Encoding facts", len(sentences)) as advance:
            for start in range(0, len(sentences), _ENCODED_AT_ONCE):
                some = sentences.slice(start, _ENCODED_AT_ONCE).to_pylist()
                self._encoder.encode_cached(some)
                advance(len(some))

    def _stamp(self) -> int | None:
        try:
            return (self.folder / MANIFEST).stat().st_mtime_ns
        except FileNotFoundError:
            return None

    def _read(self) -> _View:
        """The index on disk. If a part is damaged, the view holds the other parts and covers no state."""
        stamp, manifest = self._stamp(), Manifest.read(self.folder)
        if not manifest:
            return _View(None, stamp, {})
        already_open = {entry.name: segment for segment, entry in self._view.segments.items()}
        whole = {}
        for entry in manifest.segments:
            try:
                if entry.intact(self.folder):
                    segment = already_open.get(entry.name) or self._open(entry.name, entry.kind)
                    whole[segment] = entry
            except (OSError, ValueError, EOFError, RuntimeError):  # FAISS raises the last.
                continue
        return _View(manifest.state if len(whole) == len(manifest.segments) else None, stamp, whole)

    def _update(self, rebuild: bool = False, encode: bool = False) -> _View:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            view = _View(None, None, {}) if rebuild else self._read()
            if view.state == self._store.state():
                return view
            state, from_scratch, batches = self._store.changes(view.state)
            kept = list(view.segments)
            kept, new = self._reconciled(kept, batches) if from_scratch else (kept, _joined(batches))
            kept = self._extended(kept, new, encode) if len(new) else kept
            kept.sort(key=lambda segment: -segment.size)
            entries = {part: view.segments.get(part) or Entry.of(part.folder, part.kind) for part in kept}
            Manifest(state, list(entries.values())).write(self.folder)
            for unused in set(self.folder.glob("segment-*")) - {segment.folder for segment in kept}:
                shutil.rmtree(unused, ignore_errors=True)
            return _View(state, self._stamp(), entries)

    def _reconciled(self, old: list[Segment], batches: Iterable[pa.Table]) -> tuple[list[Segment], pa.Table]:
        """Given all facts of the store: the segments worth keeping, and the facts that those lack."""
        kept, lacking = [], []
        alive = {segment: np.zeros(len(segment.facts), bool) for segment in old}
        for facts in batches:
            for segment in old:
                rows = segment.rows_of(facts)
                alive[segment][rows[rows >= 0]] = True
                facts = facts.filter(rows < 0)
            lacking.append(facts)
        for segment, rows in alive.items():
            if rows.sum() == segment.size:
                kept.append(segment)
            elif not segment.exact and rows.mean() > 0.5:
                kept.append(self._written(segment.kind, partial(segment.copy_keeping, rows)))
            else:
                lacking.append(segment.facts.filter(rows).cast(FACT_SCHEMA))
        return kept, _joined(lacking)

    def _extended(self, kept: list[Segment], facts: pa.Table, encode: bool) -> list[Segment]:
        """New facts take in each segment that is not much larger, which keeps the segments few."""
        unencoded = len(facts)
        while kept and kept[-1].size <= 2 * len(facts):
            absorbed = kept.pop()
            facts = _joined([absorbed.live_facts(), facts])
            unencoded += 0 if absorbed.kind == "encoded" else absorbed.size
        kind = "encoded" if encode or unencoded <= segments.EXACT_LIMIT else "estimated"
        return [*kept, self._build(facts, kind)]

    def _build(self, facts: pa.Table, kind: Kind) -> Segment:
        if len(facts) >= _WORTH_ANNOUNCING:
            announce(f"Indexing {len(facts):,} facts for search (once).")
        return self._written(kind, lambda folder: write_segment(folder, facts, kind, self._encoder))

    def _written(self, kind: Kind, write: Callable[[Path], None]) -> Segment:
        name = f"segment-{secrets.token_hex(6)}"
        try:
            write(self.folder / name)
        except BaseException:
            shutil.rmtree(self.folder / name, ignore_errors=True)
            raise
        return self._open(name, kind)

    def _open(self, name: str, kind: Kind) -> Segment:
        return Segment(self.folder / name, kind, self._encoder.device)


class Word2VecIndex(FactIndex):
    """The KB-Ref paper's index. Its word vectors are trained on all facts, so any change rebuilds it."""

    _FOLDER = "search-word2vec"

    def _reconciled(self, old: list[Segment], batches: Iterable[pa.Table]) -> tuple[list[Segment], pa.Table]:
        return [], _joined(batches)

    def _extended(self, kept: list[Segment], facts: pa.Table, encode: bool) -> list[Segment]:
        return [self._build(_joined([*(segment.live_facts() for segment in kept), facts]), "mean")]


def _joined(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([FACT_SCHEMA.empty_table(), *tables])
