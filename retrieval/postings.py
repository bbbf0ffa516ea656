"""An inverted index: the rows that hold each key."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path

import numpy as np

from .arrays import mapped

_ARRAYS = ("keys", "starts", "rows", "counts")


class Postings:
    """Keys are stored as sorted 64-bit hashes, so opening reads no vocabulary."""

    def __init__(self, folder: Path) -> None:
        self._keys, self._starts, self._rows, self._counts = (mapped(folder / f"{n}.npy") for n in _ARRAYS)

    def __getitem__(self, key: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows that hold the key, in order, and how often each does."""
        hashed = _hashes([key])[0]
        first, last = (self._keys.searchsorted(hashed, side) for side in ("left", "right"))
        span = slice(self._starts[first], self._starts[last])
        return self._rows[span], self._counts[span]

    @staticmethod
    def write(
        folder: Path, names: Sequence[str], keys: np.ndarray, rows: np.ndarray, counts: np.ndarray
    ) -> None:
        """Row `rows[i]` holds `names[keys[i]]`, `counts[i]` times. Names may repeat."""
        from scipy.sparse import csr_array

        hashes, numbers = np.unique(_hashes(names), return_inverse=True)
        matrix = csr_array((counts, (numbers[keys], rows)), shape=(len(hashes), rows.max(initial=0) + 1))
        arrays = (
            hashes,
            matrix.indptr,
            matrix.indices.astype(np.int32),
            matrix.data.clip(0, 255).astype(np.uint8),
        )
        folder.mkdir()
        for name, array in zip(_ARRAYS, arrays, strict=True):
            np.save(folder / f"{name}.npy", array)


def _hashes(names: Iterable[str]) -> np.ndarray:
    digests = (blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")
