"""Each way to find nearest vectors, against a plain sort."""

import faiss
import numpy as np
import pytest

from kbground.retrieval import gpu, vectors
from kbground.retrieval.arrays import unit
from kbground.retrieval.compressed import CompressedVectors
from kbground.retrieval.vectors import ExactVectors

COUNT = 6000
rng = np.random.default_rng(0)
# Like sentence encodings, these have fewer degrees of freedom than dimensions.
POINTS = unit(rng.normal(size=(COUNT + 20, 24)) @ rng.normal(size=(24, 384))).astype(np.float32)
FACTS, QUERIES = POINTS[:COUNT], POINTS[COUNT:]
MASKS = {
    "all": None,
    "half": rng.random(COUNT) < 0.5,
    "far from the query": FACTS @ QUERIES[0] < -0.15,
    "few": np.arange(COUNT) % 500 == 0,
    "none": np.zeros(COUNT, bool),
}
each_mask = pytest.mark.parametrize("mask", MASKS.values(), ids=list(MASKS))


@pytest.fixture(autouse=True)
def _scan_only_small_sets(monkeypatch):
    monkeypatch.setattr(vectors, "_SCAN_LIMIT", 100)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    ExactVectors.write(folder, FACTS)
    CompressedVectors.write(folder, FACTS.__getitem__, COUNT)
    return folder


def assert_agrees(searcher, mask, recall=1.0):
    allowed = np.arange(COUNT) if mask is None else np.flatnonzero(mask)
    shared = wanted = 0
    for query, rows in zip(QUERIES, searcher.nearest(QUERIES, 50, mask), strict=True):
        expected = allowed[np.argsort(-(FACTS[allowed] @ query))[:50]]
        assert len(set(rows) & set(allowed)) == len(rows) == len(expected)
        shared, wanted = shared + len(set(rows) & set(expected)), wanted + len(expected)
    assert shared >= recall * wanted


@each_mask
def test_exact(folder, mask):
    assert_agrees(ExactVectors(folder), mask)


@each_mask
def test_compressed(folder, mask):
    assert_agrees(CompressedVectors(folder), mask, recall=0.95)


def test_compressed_similarities_are_near_the_true_ones(folder):
    rows = np.arange(200)
    found = CompressedVectors(folder).similarities(QUERIES[0], rows)
    assert found == pytest.approx(FACTS[rows] @ QUERIES[0], abs=0.02)


@each_mask
@pytest.mark.parametrize(
    "searcher",
    [
        lambda points, _: gpu.TorchSearcher(points, "cpu"),
        lambda points, _: gpu.FaissSearcher(points, faiss.IndexFlatIP(384)),
    ],
    ids=["torch", "faiss"],
)
def test_the_gpu_code_run_on_the_cpu(folder, mask, searcher, monkeypatch):
    monkeypatch.setattr(vectors, "on_gpu", searcher)
    assert_agrees(ExactVectors(folder, "cuda"), mask)


@pytest.mark.gpu
@each_mask
def test_on_a_gpu(folder, mask):
    assert_agrees(ExactVectors(folder, "cuda"), mask, recall=0.995)
    assert_agrees(CompressedVectors(folder, "cuda"), mask, recall=0.95)
