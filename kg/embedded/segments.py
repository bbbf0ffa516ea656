"""Segments: immutable Arrow files, sorted by a 64-bit key and mapped into memory.

Finding rows is a binary search that touches only the pages it needs, however large the store is.
"""

import os
import secrets
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..records import FACT_SCHEMA, id_keys

# `key` is the hash of the fact's concept, of the concept's name, or of the alias.
SCHEMAS = {
    "facts": FACT_SCHEMA.append(pa.field("added", pa.uint32())).append(pa.field("key", pa.uint64())),
    "concepts": pa.schema(
        {"name": pa.string(), "visible": pa.bool_(), "aliases": pa.list_(pa.string()), "key": pa.uint64()}
    ),
    "aliases": pa.schema({"name": pa.string(), "key": pa.uint64()}),
}
_REPETITIVE = ("concept", "source", "url", "license", "relation", "object")


def name_keys(names: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join([blake2b(name.encode(), digest_size=8).digest() for name in names]), "<u8")


def contained(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys


def _map(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


class Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.kind = path.name.partition("-")[0]
        self.table = _map(path)

    @classmethod
    def write(cls, folder: Path, kind: str, rows: pa.Table) -> "Segment":
        rows = rows.sort_by("key").combine_chunks()
        if kind == "facts":
            ids = id_keys(rows["id"].to_pylist())
            order = ids.argsort().astype(np.uint32)
            rows = rows.append_column("sorted_id", [ids[order]]).append_column("row_of_id", [order])
            for name in _REPETITIVE:
                rows = rows.set_column(rows.column_names.index(name), name, rows[name].dictionary_encode())
        path = folder / f"{kind}-{secrets.token_hex(8)}.arrow"
        with path.open("wb") as file:
            with pa.ipc.new_file(file, rows.schema) as writer:
                writer.write_table(rows)
            file.flush()
            os.fsync(file.fileno())
        return cls(path)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def keys(self) -> np.ndarray:
        return self.table["key"].chunk(0).to_numpy()

    @cached_property
    def sorted_ids(self) -> np.ndarray:
        return self.table["sorted_id"].chunk(0).to_numpy()

    def fresh(self) -> pa.Table:
        """The stored table, mapped anew so that reading all of it leaves no pages in this process."""
        try:
            return _map(self.path)
        except FileNotFoundError:  # A writer has replaced the segment; the first mapping outlives the file.
            return self.table

    def decoded(self, rows: pa.Table) -> pa.Table:
        return rows.select(SCHEMAS[self.kind].names).cast(SCHEMAS[self.kind])

    def rows(self) -> pa.Table:
        return self.decoded(self.fresh())

    def with_keys(self, keys: np.ndarray) -> pa.Table:
        starts = self.keys.searchsorted(keys)
        counts = self.keys.searchsorted(keys, side="right") - starts
        rows = np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
        return self.decoded(self.table.take(rows))

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        places = self.sorted_ids.searchsorted(ids[contained(ids, self.sorted_ids)])
        return self.table["row_of_id"].take(places).to_numpy()

    def with_ids(self, ids: np.ndarray) -> pa.Table:
        return self.decoded(self.table.take(self.rows_of(ids)))
