"""A bounded cache of computed features on disk, keyed by content and shared between processes."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

import numpy as np

from ..kg.paths import cache_dir
from ..kg.progress import progress_bar

MAX_BYTES = 24 << 30  # Room for the photos of RefCOCO and KB-Ref together.
_KEYS_PER_QUERY = 10_000
_TEXTS_PER_CHUNK = 2048


class FeatureCache:
    """Bytes by content. `producer` names whatever computes them, and changes when its output would."""

    def __init__(self, producer: str, max_bytes: int = MAX_BYTES) -> None:
        self._producer = producer.encode()
        self._max_bytes = max_bytes

    def get_many(self, contents: Sequence[bytes]) -> list[bytes | None]:
        keys = [self._key(content) for content in contents]
        found: dict[bytes, bytes] = {}
        with _database() as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                marks = ",".join("?" * len(some))
                found.update(
                    database.execute(f"SELECT key, value FROM features WHERE key IN ({marks})", some)
                )
        return [found.get(key) for key in keys]

    def put_many(self, values: Mapping[bytes, bytes]) -> None:
        rows = [(self._key(content), value) for content, value in values.items()]
        with _database() as database:
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
            while _bytes_used(database) > self._max_bytes:
                oldest = (
                    "SELECT rowid FROM features ORDER BY rowid LIMIT (SELECT count(*) / 8 + 1 FROM features)"
                )
                if not database.execute(f"DELETE FROM features WHERE rowid IN ({oldest})").rowcount:
                    break

    def values(self, texts: Sequence[str], compute: Callable[[list[str]], list[bytes]]) -> list[bytes]:
        """What is missing is computed and saved in chunks, so a killed job resumes."""
        contents = [text.encode() for text in texts]
        stored = zip(contents, self.get_many(contents), strict=True)
        known = {content: value for content, value in stored if value is not None}
        if missing := sorted(set(contents) - known.keys(), key=lambda content: (len(content), content)):
            with progress_bar("Encoding text", len(missing)) as advance:
                for start in range(0, len(missing), _TEXTS_PER_CHUNK):
                    some = missing[start : start + _TEXTS_PER_CHUNK]
                    fresh = dict(zip(some, compute([content.decode() for content in some]), strict=True))
                    self.put_many(fresh)
                    known.update(fresh)
                    advance(len(some))
        return [known[content] for content in contents]

    def vectors(
        self, texts: Sequence[str], width: int, compute: Callable[[list[str]], np.ndarray]
    ) -> np.ndarray:
        """One float32 row per text. Stored or fresh, rows are rounded to float16, so both are the same."""
        rows = self.values(texts, lambda some: [row.tobytes() for row in compute(some).astype(np.float16)])
        return np.frombuffer(b"".join(rows), np.float16).reshape(len(texts), width).astype(np.float32)

    def _key(self, content: bytes) -> bytes:
        return hashlib.sha256(self._producer + b"\0" + content).digest()[:16]


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    # A connection per use: threads share nothing, and the folder may be deleted between uses.
    cache_dir().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_dir() / "features.sqlite", timeout=120)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
        yield database


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, free, page_size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * page_size
