"""The manifest of an index: the state of the store that it covers, and the files of its segments."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple, Self

from ..kg.errors import InputError
from .segment import Kind

FORMAT = 1
MANIFEST = "manifest.json"


class Entry(NamedTuple):
    """One segment. `files` gives each file's size, time of writing and CRC-32."""

    name: str
    kind: Kind
    files: dict[str, list[int]]

    @classmethod
    def of(cls, segment: Path, kind: Kind) -> Self:
        files = {
            path.relative_to(segment).as_posix(): [path.stat().st_size, path.stat().st_mtime_ns, _crc(path)]
            for path in segment.rglob("*.*")
        }
        return cls(segment.name, kind, files)

    def intact(self, index: Path) -> bool:
        """Only a file that was touched or copied since it was written is read."""
        for name, (size, written, crc) in self.files.items():
            path = index / self.name / name
            status = path.stat()
            if status.st_size != size or (status.st_mtime_ns != written and _crc(path) != crc):
                return False
        return True


class Manifest(NamedTuple):
    state: str
    segments: list[Entry]

    @classmethod
    def read(cls, index: Path) -> Self | None:
        """None if the manifest is missing, damaged or of an older format."""
        try:
            saved = json.loads((index / MANIFEST).read_bytes())
            if saved["format"] <= FORMAT:
                current = saved["format"] == FORMAT and saved["crc"] == _crc_of_json(saved["content"])
                state, segments = saved["content"]
                return cls(state, [Entry(*entry) for entry in segments]) if current else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        raise InputError(
            f"the index in {index} was written by a newer kbground: upgrade, or delete that folder"
        )

    def write(self, index: Path) -> None:
        scratch = index / f"{MANIFEST}.new"
        scratch.write_text(json.dumps({"format": FORMAT, "crc": _crc_of_json(self), "content": self}))
        scratch.replace(index / MANIFEST)


def _crc_of_json(content: object) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc
