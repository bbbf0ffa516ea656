"""Approximate search over many vectors with FAISS, in about 300 bytes a vector.

The vectors are cut to their principal components and clustered. A search scans the clusters nearest to the
query with 2-bit-a-dimension product codes, then scores the best of those again with 6-bit codes.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..kg.progress import track
from .vectors import Vectors

WIDTH = 288
_PROBED_CLUSTERS = 88
_RESCORED_PER_HIT = 4
_LEAST_RESCORED = 200
_TRAINING_ROWS_PER_CLUSTER = 32
_ROWS_AT_ONCE = 20_000


class CompressedVectors(Vectors):
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        faiss = _faiss()
        self._projection = np.load(folder / "projection.npy")
        self._clusters = faiss.read_index(str(folder / "clusters.faiss"))
        self._codes = faiss.read_index(str(folder / "codes.faiss"), faiss.IO_FLAG_MMAP_IFC)
        self._index = faiss.IndexRefine(self._clusters, self._codes)
        super().__init__(self._codes.ntotal, device)
        self._bytes = faiss.rev_swig_ptr(self._codes.codes.data(), self._codes.codes.size()).reshape(
            self.count, -1
        )

    @staticmethod
    def write(folder: Path, embed: Callable[[np.ndarray], np.ndarray], count: int) -> None:
        """`embed` gives the vectors of some rows. The first rows must be a fair sample of all."""
        faiss = _faiss()
        cluster_count = 2 ** round(math.log2(2 * math.sqrt(count)))
        sample = embed(np.arange(min(count, _TRAINING_ROWS_PER_CLUSTER * cluster_count)))
        projection = _principal_components(sample)
        recipes = f"IVF{cluster_count},PQ{WIDTH // 2}x4fsr", "SQ6"
        clusters, codes = (
            faiss.index_factory(WIDTH, recipe, faiss.METRIC_INNER_PRODUCT) for recipe in recipes
        )
        # Without the last of these, FAISS prints warnings about a sample that is large enough here.
        clusters.cp.niter, clusters.cp.min_points_per_centroid, clusters.pq.cp.min_points_per_centroid = (
            10,
            1,
            1,
        )
        # Six bits go further if they leave out the rare extremes.
        codes.sq.rangestat, codes.sq.rangestat_arg = faiss.ScalarQuantizer.RS_quantiles, 0.0005
        index = faiss.IndexRefine(clusters, codes)
        index.train(sample @ projection)
        for start in track(range(0, count, _ROWS_AT_ONCE), "Compressing vectors"):
            index.add(embed(np.arange(start, min(start + _ROWS_AT_ONCE, count))) @ projection)
        np.save(folder / "projection.npy", projection)
        faiss.write_index(clusters, str(folder / "clusters.faiss"))
        faiss.write_index(codes, str(folder / "codes.faiss"))

    def project(self, queries: np.ndarray) -> np.ndarray:
        # Not BLAS, whose rounding would make a query's result depend on its batch.
        return np.einsum("...i,ij->...j", queries, self._projection)

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._codes.sa_decode(self._bytes.take(rows, axis=0))

    def _scan(self, queries: np.ndarray, count: int, rows: np.ndarray) -> list[np.ndarray]:
        """An index of just these rows scores their codes ten times as quickly as they can be decoded."""
        faiss = _faiss()
        chosen = faiss.IndexScalarQuantizer(WIDTH, self._codes.sq.qtype, faiss.METRIC_INNER_PRODUCT)
        chosen.sq, chosen.is_trained = self._codes.sq, True
        chosen.add_sa_codes(self._bytes.take(rows, axis=0))
        return [rows[places[places >= 0]] for places in chosen.search(queries, count)[1]]

    def _search(self, queries: np.ndarray, count: int, allowed: np.ndarray | None) -> list[np.ndarray]:
        faiss = _faiss()
        scan = faiss.SearchParametersIVF(nprobe=_PROBED_CLUSTERS)
        if allowed is not None:
            bitmap = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
            # Probe more clusters, so that as many allowed vectors are seen.
            probes = round(_PROBED_CLUSTERS * self.count / np.count_nonzero(allowed))
            scan = faiss.SearchParametersIVF(nprobe=min(probes, self._clusters.nlist), sel=selector)
        factor = max(_RESCORED_PER_HIT, _LEAST_RESCORED / count)
        settings = faiss.IndexRefineSearchParameters(k_factor=factor, base_index_params=scan)
        return [rows[rows >= 0] for rows in self._index.search(queries, count, params=settings)[1]]


def _principal_components(sample: np.ndarray) -> np.ndarray:
    """Turned at random, so that each dimension carries the same share and the codes waste no bits."""
    components = np.linalg.eigh(sample.T @ sample)[1][:, -WIDTH:]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0]
    return (components @ rotation).astype(np.float32)


def _faiss() -> Any:
    """Imported only for a large knowledge base."""
    import faiss

    return faiss
