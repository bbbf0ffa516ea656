"""Reading ConceptNet's dump of assertions.

Nine rows in ten are in other languages, so a block is cut into fields and filtered as arrays, and Python sees
only the distinct values of the rows that remain.
"""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from ...kg.arrow import pc
from ...kg.errors import InputError, LimitError
from ..batches import Skipped
from ..files import open_bytes
from ..licenses import CONCEPTNET

_BLOCK = 1 << 22
_NEWLINE = ord("\n")
_COLUMNS = 5
_LICENSES = {"cc:by/4.0": "CC BY 4.0", "cc:by-sa/4.0": CONCEPTNET}


class _Details(NamedTuple):
    weight: float | None
    license: str | None


def read_assertions(path: Path, language: str, skipped: Skipped) -> Iterator[pa.Table]:
    """Tables of relation, start, end, weight and license, for the rows with both ends in the language.

    Start and end are what follows the language in their URIs: `wine_glass/n`.
    """
    well_formed = 0
    with open_bytes(path) as stream:
        for block in _blocks(stream, path):
            fields, rows = _fields(block, skipped)
            well_formed += len(rows)
            if not well_formed and len(block) > _BLOCK // 2:
                break
            yield _assertions(fields, rows, f"/c/{language}/", skipped)
    if not well_formed:
        raise InputError(
            f"{path} is not a ConceptNet dump: expected five tab-separated columns, the second /r/..."
        )


def _blocks(stream: IO[bytes], path: Path) -> Iterator[bytes]:
    """Runs of whole lines."""
    while block := stream.read(_BLOCK):
        rest = stream.readline(_BLOCK)
        if len(rest) == _BLOCK:
            raise LimitError(f"{path} has a line of over {_BLOCK:,} bytes, so it is not a ConceptNet dump")
        block += rest
        if not block.endswith(b"\n"):
            last = block.rpartition(b"\n")[2].removeprefix(codecs.BOM_UTF8).rstrip()
            if last.startswith(b"/a/") and b"\t" in block and not last.endswith(b"}"):
                yield block + b"\n"
                raise EOFError
            block += b"\n"
        yield block


def _fields(block: bytes, skipped: Skipped) -> tuple[pa.Array, np.ndarray]:
    """All fields, each with its tab or line end and not copied, and the place of each whole row's first."""
    data = np.frombuffer(block, np.uint8)
    separators = np.flatnonzero(data <= _NEWLINE)
    offsets = np.concatenate([[0], separators + 1]).astype(np.int32)
    fields = pa.Array.from_buffers(
        pa.binary(), len(separators), [None, pa.py_buffer(offsets), pa.py_buffer(block)]
    )
    ends = np.flatnonzero(data[separators] == _NEWLINE) + 1
    starts = np.concatenate([[0], ends[:-1]])
    rows = starts[ends - starts == _COLUMNS]
    rows = rows[_start_with(fields, rows + 1, "/r/")]
    # A blank line has no more than separators and a carriage return.
    filled = offsets[ends] - offsets[starts] > ends - starts + 1
    skipped["malformed row"] += int(filled.sum()) - len(rows)
    return fields, rows


def _start_with(fields: pa.Array, places: np.ndarray, prefix: str) -> np.ndarray:
    return pc.starts_with(fields.take(places), prefix).to_numpy(zero_copy_only=False)


def _assertions(fields: pa.Array, rows: np.ndarray, prefix: str, skipped: Skipped) -> pa.Table:
    kept = rows[_start_with(fields, rows + 2, prefix)]
    kept = kept[_start_with(fields, kept + 3, prefix)]
    skipped["another language, or a link"] += len(rows) - len(kept)

    def text(column: int, after: str) -> pa.Array:
        try:
            return pc.binary_slice(fields.take(kept + column), len(after), -1).cast(pa.string())
        except pa.ArrowInvalid as error:
            raise UnicodeDecodeError("utf-8", b"", 0, 0, str(error)) from error

    details = fields.take(kept + 4).dictionary_encode()
    parsed = [_details(value) for value in details.dictionary.to_pylist()]
    table = pa.table(
        {
            "relation": text(1, "/r/"),
            "start": text(2, prefix),
            "end": text(3, prefix),
            "weight": pa.array([item.weight for item in parsed], pa.float64()).take(details.indices),
            "license": pa.array([item.license for item in parsed], pa.string()).take(details.indices),
        }
    )
    skipped["malformed row"] += table["weight"].null_count
    return table.drop_null()


def _details(text: bytes) -> _Details:
    try:
        details = from_json(text, allow_inf_nan=False)
        license = str(details.get("license", CONCEPTNET))
        return _Details(float(details.get("weight", 1)), _LICENSES.get(license, license))
    except (ValueError, TypeError, AttributeError, OverflowError):
        return _Details(None, None)
