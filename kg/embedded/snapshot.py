"""One version of the folder: what its manifest lists, and how the next version replaces it."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..records import Concept
from ..store import Revision
from .segments import SCHEMAS, Segment, contained, name_keys

FORMAT = 1
MANIFEST = "manifest.json"
NEXT_MANIFEST = "manifest.next"
SEGMENTS = "segments"
# Small segments are merged up to this size, which bounds both their number and a writer's memory.
_MERGED_ROWS = 150_000


def concept_records(rows: pa.Table) -> list[Concept]:
    columns = (rows[name].to_pylist() for name in ("name", "visible", "aliases"))
    return [Concept.stored(*row) for row in zip(*columns, strict=True)]


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@dataclass(frozen=True)
class Snapshot:
    """Segments are listed oldest first. A concept's row in a later segment replaces its earlier ones."""

    folder: Path
    revision: Revision
    segments: tuple[Segment, ...]

    @classmethod
    def load(cls, folder: Path, manifest: bytes, mapped: Iterable[Segment]) -> "Snapshot":
        try:
            fields = json.loads(manifest)
            version = fields["kbground_format"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{folder} is not a knowledge base, or its {MANIFEST} is damaged") from None
        if version != FORMAT:
            raise InputError(
                f"{folder} was written by a newer kbground (format {version}); upgrade to use it"
            )
        known = {segment.path.name: segment for segment in mapped}
        segments = (known.get(name) or Segment(folder / SEGMENTS / name) for name in fields["segments"])
        return cls(folder, Revision(*fields["revision"]), tuple(segments))

    def of(self, kind: str) -> list[Segment]:
        return [segment for segment in self.segments if segment.kind == kind]

    def with_keys(self, kind: str, names: Iterable[str]) -> pa.Table:
        keys = np.unique(name_keys(names))
        found = [segment.with_keys(keys) for segment in self.of(kind)]
        return pa.concat_tables([SCHEMAS[kind].empty_table(), *found])

    def concepts_named(self, names: Iterable[str]) -> dict[str, Concept]:
        return {concept.name: concept for concept in concept_records(self.with_keys("concepts", names))}

    def concept_rows(self, visible: bool | None = None) -> Iterator[pa.Table]:
        """The current row of each concept."""
        segments = self.of("concepts")
        for place, segment in enumerate(segments):
            rows = segment.fresh()
            if visible is not None:
                rows = rows.filter(rows["visible"] if visible else ~rows["visible"].to_numpy())
            keys = rows["key"].to_numpy()
            replaced = np.zeros(len(rows), bool)
            for later in segments[place + 1 :]:
                replaced |= contained(keys, later.keys)
            yield rows.filter(~replaced) if replaced.any() else rows

    def written(self, kind: str, rows: pa.Table) -> list[Segment]:
        if not len(rows):
            return []
        (self.folder / SEGMENTS).mkdir(exist_ok=True)
        return [Segment.write(self.folder / SEGMENTS, kind, rows)]

    def appended(self, kind: str, rows: pa.Table) -> list[Segment]:
        """The segments of a kind once these rows are written."""
        segments = self.of(kind)
        while segments and len(segments[-1]) <= min(2 * len(rows), _MERGED_ROWS - len(rows)):
            older = segments.pop().rows()
            if kind == "concepts":
                older = older.filter(~np.isin(older["key"].to_numpy(), rows["key"].to_numpy()))
            rows = pa.concat_tables([older, rows])
        return segments + self.written(kind, rows)

    def replace(self, revision: Revision, segments: Iterable[Segment]) -> None:
        """Commit: one rename takes the folder from this version to the next."""
        names = [segment.path.name for segment in segments]
        if names:
            _sync(self.folder / SEGMENTS)
        with (self.folder / NEXT_MANIFEST).open("w", encoding="utf-8") as file:
            json.dump({"kbground_format": FORMAT, "revision": revision, "segments": names}, file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        (self.folder / NEXT_MANIFEST).replace(self.folder / MANIFEST)
        _sync(self.folder)

    def sweep(self) -> None:
        """Delete replaced segments, and those of writers that failed. Needs the write lock."""
        listed = {segment.path for segment in self.segments}
        for path in set((self.folder / SEGMENTS).glob("*.arrow")) - listed:
            with suppress(PermissionError):  # Windows keeps a file that a reader has mapped.
                path.unlink()
