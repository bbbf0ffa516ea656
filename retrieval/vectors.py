"""One vector per fact, and the search for the nearest: exact here, approximate in `compressed`."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path

import numpy as np

from .arrays import best, mapped
from .gpu import Searcher, on_gpu

# A filter that allows no more facts than this is answered by scoring each of them.
_SCAN_LIMIT = 8192


class Vectors(ABC):
    """Vectors by row. Similarity is the inner product."""

    def __init__(self, count: int, device: str) -> None:
        self.count = count
        self._device = device

    def nearest(self, queries: np.ndarray, count: int, allowed: np.ndarray | None = None) -> list[np.ndarray]:
        """For each query, the rows of the `count` nearest vectors among those that the mask allows."""
        queries = self.project(queries)
        available = self.count if allowed is None else int(np.count_nonzero(allowed))

        def scan(some: np.ndarray) -> list[np.ndarray]:
            return self._scan(
                some, count, np.arange(self.count) if allowed is None else np.flatnonzero(allowed)
            )

        if allowed is not None and available <= _SCAN_LIMIT:
            return scan(queries)
        search = self._search if self._device == "cpu" else self._gpu.nearest
        return [
            rows if len(rows) >= min(count, available) else scan(query[None])[0]
            for query, rows in zip(queries, search(queries, count, allowed), strict=True)
        ]

    def similarities(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        # Row by row, unlike BLAS, so that equal vectors score exactly alike wherever they stand.
        return np.einsum("ij,j->i", self.take(rows), self.project(query))

    def project(self, queries: np.ndarray) -> np.ndarray:
        """Queries in the space of the stored vectors."""
        return queries

    @abstractmethod
    def take(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _search(self, queries: np.ndarray, count: int, allowed: np.ndarray | None) -> list[np.ndarray]:
        """May return too few rows."""

    @abstractmethod
    def _scan(self, queries: np.ndarray, count: int, rows: np.ndarray) -> list[np.ndarray]:
        """The nearest among these rows, by scoring each of them."""

    @cached_property
    def _gpu(self) -> Searcher:
        return on_gpu(self.take(np.arange(self.count)), self._device)


class ExactVectors(Vectors):
    """A memory-mapped float32 matrix, which one product searches as quickly as a flat FAISS index."""

    FILE = "vectors.npy"

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._vectors = mapped(folder / self.FILE)
        super().__init__(len(self._vectors), device)

    @classmethod
    def write(cls, folder: Path, vectors: np.ndarray) -> None:
        np.save(folder / cls.FILE, vectors)

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors.take(rows, axis=0)

    def _search(self, queries: np.ndarray, count: int, allowed: np.ndarray | None) -> list[np.ndarray]:
        scores = queries @ self._vectors.T
        if allowed is None:
            return [best(of_query, count) for of_query in scores]
        rows = np.flatnonzero(allowed)
        return [rows[best(of_query[rows], count)] for of_query in scores]

    def _scan(self, queries: np.ndarray, count: int, rows: np.ndarray) -> list[np.ndarray]:
        pieces = np.array_split(rows, len(rows) // _SCAN_LIMIT + 1)
        scores = np.concatenate([queries @ self.take(piece).T for piece in pieces], axis=1)
        return [rows[best(of_query, count)] for of_query in scores]
