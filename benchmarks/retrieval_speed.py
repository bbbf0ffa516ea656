"""Build time, open time, memory and latency of fact search, beside a flat FAISS index and bm25s.

Each size is a random sample of the given knowledge base, with the OpenBookQA facts among it. Samples and
their indexes stay in the work folder: a second run skips building them. With OMP_NUM_THREADS=1, everything
runs on one core and CPU time is reported, which other jobs on the machine hardly disturb.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bm25s
import faiss
import numpy as np
import pyarrow as pa
from commands import measure
from retrieval_peers import DEFAULT_DATA, Bm25s, openbookqa_facts, openbookqa_queries

from kbground.kg import Store, open_store
from kbground.kg.paths import cache_dir
from kbground.retrieval import FactRetriever
from kbground.retrieval.encoder import SentenceEncoder
from kbground.retrieval.estimates import estimator
from kbground.retrieval.hits import Filter
from kbground.retrieval.index import FactIndex
from kbground.retrieval.segment import Segment
from kbground.retrieval.words import WordCounts

CLOCK = time.process_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter
K = 50
FLAT_WIDTH = 300
FILTERS = {
    "no filter": Filter(),
    "one source": Filter(sources=frozenset({"conceptnet"})),
    "five concepts": Filter(concepts=frozenset({"dog", "water", "car", "tree", "sun"})),
}


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    started = CLOCK()
    result = job()
    return CLOCK() - started, result


def latency(name: str, search: Callable[[Any], Any], queries: Any) -> None:
    """`search` takes a batch. Prints the median and 95th percentile for one query, then a batch's mean."""
    search(queries[:1])
    singly = [timed(lambda row=row: search(queries[row : row + 1]))[0] for row in range(len(queries))]
    median, slow = 1000 * np.percentile(singly, [50, 95])
    batched = 1000 * timed(lambda: search(queries))[0] / len(queries)
    print(f"  {name}: {median:.2f} ms (95th percentile {slow:.2f}), batched {batched:.2f}", flush=True)


def megabytes(paths: Sequence[Path]) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB"


def build(source: str, data: Path, size: int, folder: Path) -> None:
    hidden = openbookqa_facts(data)
    others = pa.concat_tables(open_store(source).scan()).sort_by("id")
    store = open_store(folder, create=True)
    store.add(others.take(np.random.default_rng(0).permutation(len(others))[: size - len(hidden)]))
    store.add(hidden)
    with tempfile.TemporaryDirectory() as empty_cache:
        Path(empty_cache, "models").symlink_to(cache_dir() / "models")
        used = measure(["index", "--kb", folder], KBGROUND_CACHE=empty_cache)
        print(f"  kbground index, nothing cached: {used.seconds:.1f} s ({used.cpu_seconds:.1f} s of CPU)")


def whole_search(store: Store, queries: list[str]) -> None:
    seconds, status = timed(lambda: FactRetriever.open(store.location).build_index())
    print(f"  index: {status.megabytes:.0f} MB, opens in {seconds:.3f} s")
    retriever = FactRetriever.open(store)
    for mode, some in (("fast", queries), ("balanced", queries[:30])):
        for name, wanted in FILTERS.items():
            options = wanted._asdict() | {"mode": mode}
            latency(
                f"{mode}, {name}",
                lambda batch, options=options: retriever.search_many(batch, **options),
                some,
            )


def coarse_search(segment: Segment, encoder: SentenceEncoder, queries: list[str]) -> None:
    sentences = segment.facts["sentence"].to_pylist()
    if segment.kind == "estimated":
        estimate = estimator(sentences, WordCounts.of(sentences), segment.words, encoder)
        vectors = estimate(np.arange(len(sentences)))
    else:
        vectors = encoder.encode_cached(sentences)
    asked = encoder.encode(queries)
    truth = asked @ vectors.T
    # The flat index is timed at the KB-Ref paper's width; recall is against the uncut vectors.
    flat, cut = faiss.IndexFlatIP(FLAT_WIDTH), np.ascontiguousarray(asked[:20, :FLAT_WIDTH])
    adding = timed(lambda: flat.add(vectors[:, :FLAT_WIDTH]))[0]
    with tempfile.TemporaryDirectory() as scratch:
        faiss.write_index(flat, path := f"{scratch}/flat")
        opening = timed(lambda: faiss.read_index(path))[0]
        print(f"  FAISS flat: {megabytes([Path(path)])}, fills in {adding:.2f} s, opens in {opening:.3f} s")
    ours = [segment.folder / "vectors.npy"] if segment.exact else list(segment.folder.glob("*.faiss"))
    print(f"  our vectors: {megabytes(ours)}")
    for name, wanted in FILTERS.items():
        mask = segment.allowed(wanted)
        allowed = np.arange(len(sentences)) if mask is None else np.flatnonzero(mask)
        count = min(K, len(allowed))
        # By score, since equal sentences tie.
        recall = np.mean(
            [
                scores[rows] >= np.partition(scores[allowed], -count)[-count] - 1e-6
                for scores, rows in zip(truth, segment.vectors.nearest(asked, K, mask), strict=True)
            ]
        )
        label = f"our top {K}, {name} (recall {recall:.3f})"
        latency(label, lambda batch, mask=mask: segment.vectors.nearest(batch, K, mask), asked)
        only = (
            None
            if mask is None
            else faiss.SearchParameters(sel=faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little")))
        )
        latency(f"FAISS flat, {name}", lambda batch, only=only: flat.search(batch, K, params=only), cut)


def lexical_peer(segment: Segment, queries: list[str]) -> None:
    building, peer = timed(lambda: Bm25s(segment.facts["sentence"].to_pylist()))
    with tempfile.TemporaryDirectory() as scratch:
        peer.index.save(scratch, show_progress=False)
        opening = timed(lambda: bm25s.BM25.load(scratch, mmap=True, show_progress=False))[0]
        size = megabytes(list(Path(scratch).iterdir()))
    print(f"  bm25s: {size}, builds in {building:.2f} s, opens in {opening:.3f} s")
    for name, wanted in FILTERS.items():
        mask = segment.allowed(wanted)
        weights = None if mask is None else mask.astype(np.float32)
        latency(
            f"bm25s, {name}", lambda batch, weights=weights: peer.search(batch, 10, weights), queries[:30]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kb", help="a knowledge base of at least as many facts as the largest size")
    parser.add_argument("work", type=Path)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    parts = ["whole", "coarse", "bm25s"]
    parser.add_argument("--parts", nargs="*", choices=parts, default=parts)
    arguments = parser.parse_args()
    queries = [case.query for case in openbookqa_queries(arguments.data, "train")[1::50]]
    encoder = SentenceEncoder()
    for size in arguments.sizes:
        print(f"{size:,} facts", flush=True)
        if not (folder := arguments.work / str(size)).exists():
            build(arguments.kb, arguments.data, size, folder)
        store = open_store(folder)
        [segment] = FactIndex(store, encoder).current()
        if "whole" in arguments.parts:
            whole_search(store, queries)
        if "coarse" in arguments.parts:
            coarse_search(segment, encoder, queries)
        if "bm25s" in arguments.parts:
            lexical_peer(segment, queries)


if __name__ == "__main__":
    main()
