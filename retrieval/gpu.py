"""Exact nearest neighbours on a GPU: with FAISS if the installed build can, else with torch."""

import threading
from functools import cache
from typing import Any, Protocol

import numpy as np

# The most hits that FAISS returns on a GPU.
_FAISS_MAX_K = 2048
_QUERIES_AT_ONCE = 64


class Searcher(Protocol):
    def nearest(self, queries: np.ndarray, count: int, allowed: np.ndarray | None) -> list[np.ndarray]:
        """For each query, the rows of up to `count` allowed vectors with the highest inner product."""
        ...


def on_gpu(vectors: np.ndarray, device: str) -> Searcher:
    import faiss

    if not faiss.get_num_gpus():
        return TorchSearcher(vectors, device)
    number = int(device.partition(":")[2] or 0)
    index = faiss.index_cpu_to_gpu(_resources(), number, faiss.IndexFlatIP(vectors.shape[1]))  # pyright: ignore
    return FaissSearcher(vectors, index)


class TorchSearcher:
    def __init__(self, vectors: np.ndarray, device: str) -> None:
        import torch

        self._vectors = torch.tensor(vectors, device=device)

    def nearest(self, queries: np.ndarray, count: int, allowed: np.ndarray | None) -> list[np.ndarray]:
        import torch

        device = self._vectors.device
        barred = None if allowed is None else torch.tensor(~allowed, device=device)
        count = min(count, len(self._vectors) if allowed is None else int(allowed.sum()))
        found = []
        for some in torch.tensor(queries, device=device).split(_QUERIES_AT_ONCE):
            scores = some @ self._vectors.T
            if barred is not None:
                scores.masked_fill_(barred, -torch.inf)
            found += list(scores.topk(count).indices.cpu().numpy())
        return found


class FaissSearcher:
    """FAISS ignores filters on a GPU, so this asks for all the hits it may and drops the barred ones."""

    # One set of GPU resources serves every index, and only one thread may use it at a time.
    _lock = threading.Lock()

    def __init__(self, vectors: np.ndarray, empty_index: Any) -> None:
        self._index = empty_index
        with self._lock:
            self._index.add(vectors)

    def nearest(self, queries: np.ndarray, count: int, allowed: np.ndarray | None) -> list[np.ndarray]:
        """May return too few rows under a narrow filter or for a large `count`; the caller then scans."""
        wanted = min(count if allowed is None else _FAISS_MAX_K, _FAISS_MAX_K)
        with self._lock:
            found = [rows[rows >= 0] for rows in self._index.search(queries, wanted)[1]]
        return found if allowed is None else [rows[allowed[rows]][:count] for rows in found]


@cache
def _resources() -> Any:
    import faiss

    return faiss.StandardGpuResources()  # pyright: ignore
