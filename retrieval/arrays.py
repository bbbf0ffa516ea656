"""Small helpers for the arrays of an index."""

from pathlib import Path

import numpy as np


def mapped(path: Path) -> np.ndarray:
    """A saved array, memory-mapped. The plain view spares each slice the overhead of `np.memmap`."""
    return np.asarray(np.load(path, mmap_mode="r"))


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the highest scores, best first. Ties go to the earlier position."""
    if len(scores) <= count or not count:
        return np.argsort(-scores, kind="stable")[:count]
    contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:count]]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at unit length; a row of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
