"""Searching the facts of a knowledge base."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ..kg import Store, open_store
from ..kg.errors import InputError, LimitError
from .arrays import best
from .candidates import Candidates, find_candidates
from .encoder import SentenceEncoder
from .hits import Filter, Hit
from .index import FactIndex, Word2VecIndex
from .modes import PLANS, Mode
from .ranking import rescore
from .segment import Segment
from .threads import one_blas_thread

MAX_QUERY_LENGTH = 2000
_QUERIES_AT_ONCE = 128

Names = str | Iterable[str] | None


class IndexStatus(NamedTuple):
    facts: int
    encoded: int
    """How many facts are found by their true sentence encoding, not by an estimate from word vectors."""
    exact: bool
    segments: int
    megabytes: float
    folder: str


class FactRetriever:
    """Finds the facts that answer a query. Safe to call from many threads.

    Each search sees the knowledge base as it is then: the index is built on first use, and catches up with
    facts that were ingested or forgotten since.
    """

    def __init__(self, store: Store, device: str | None = None) -> None:
        self.store = store
        self._encoder = SentenceEncoder(device=device)
        self._index = FactIndex(store, self._encoder)
        self._word2vec_index = Word2VecIndex(store, self._encoder)

    @classmethod
    def open(cls, kb: str | Path | Store | None = None, device: str | None = None) -> Self:
        """`kb` is a folder, a Neo4j address or an open store; with none, the default knowledge base."""
        return cls(open_store(kb), device)

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        concepts: Names = None,
        sources: Names = None,
        min_score: float = 0.0,
        expand: int = 0,
        mode: Mode = "balanced",
    ) -> list[Hit]:
        """The `k` best facts, best first, or fewer if fewer pass the filters.

        concepts: only facts about these, in any spelling or by an alias.
        sources: only facts from these.
        min_score: only facts that score at least this, on a scale from 0 to 1.
        expand: give each hit up to this many `related` facts, one edge away in the graph.
        mode: "fast", "balanced" or "accurate"; or "word2vec" for the KB-Ref paper's ranking.
        """
        return self.search_many(
            [query], k, concepts=concepts, sources=sources, min_score=min_score, expand=expand, mode=mode
        )[0]

    def search_many(
        self,
        queries: Iterable[str],
        k: int = 10,
        *,
        concepts: Names = None,
        sources: Names = None,
        min_score: float = 0.0,
        expand: int = 0,
        mode: Mode = "balanced",
    ) -> list[list[Hit]]:
        """What `search` gives for each query, all from one state of the knowledge base."""
        if isinstance(queries, str):
            raise InputError("search_many takes a list of queries; for one query, use search")
        queries = [checked_query(query) for query in queries]
        _check_options(k, min_score, expand, mode)
        wanted = Filter(self._concepts(concepts), _as_set(sources))
        segments = (self._word2vec_index if mode == "word2vec" else self._index).current()
        if not segments:
            return [[] for _ in queries]
        results = []
        with one_blas_thread():
            for query, hits in zip(queries, self._hits(segments, queries, k, wanted, mode), strict=True):
                hits = [hit for hit in hits if hit.score >= min_score]
                if expand:
                    hits = [self._expanded(hit, segments, query, expand, wanted, mode) for hit in hits]
                results.append(hits)
        return results

    def build_index(self, *, rebuild: bool = False, encode: bool = False) -> IndexStatus:
        """Bring the index up to date now, so that no search has to.

        rebuild: start afresh. encode: replace estimated encodings by true ones; slow, but resumable.
        """
        if rebuild or (encode and not self._index.is_encoded()):
            self._index.rebuild(encode)
        segments = self._index.current()
        files = [path for segment in segments for path in segment.folder.rglob("*.*")]
        return IndexStatus(
            facts=sum(segment.size for segment in segments),
            encoded=sum(segment.size for segment in segments if segment.kind == "encoded"),
            exact=all(segment.exact for segment in segments),
            segments=len(segments),
            megabytes=round(sum(path.stat().st_size for path in files) / 1e6, 1),
            folder=str(self._index.folder),
        )

    def _concepts(self, spellings: Names) -> frozenset[str] | None:
        if (given := _as_set(spellings)) is None:
            return None
        return frozenset(concept.name for meant in self.store.lookup(given).values() for concept in meant)

    def _hits(
        self, segments: list[Segment], queries: Sequence[str], k: int, wanted: Filter, mode: Mode
    ) -> Iterator[list[Hit]]:
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            for found, scores in self._scored(
                segments, queries[start : start + _QUERIES_AT_ONCE], k, wanted, mode
            ):
                top = best(scores, k)
                records = found.take(top).records(segments)
                ranked = zip(records, scores[top].clip(0, 1).tolist(), strict=True)
                yield [Hit.from_row(record | {"score": round(score, 4)}) for record, score in ranked]

    def _scored(
        self, segments: list[Segment], queries: Sequence[str], k: int, wanted: Filter, mode: Mode
    ) -> Iterator[tuple[Candidates, np.ndarray]]:
        plan = PLANS[mode]
        count = min(max(k, plan.candidates), sum(segment.size for segment in segments))
        if mode == "word2vec":
            vectors = segments[0].words.embed(queries, weighted=False)
            candidates = find_candidates(segments, queries, vectors, wanted, count, 0)
            for vector, found in zip(vectors, candidates, strict=True):
                # The paper skips a text with no known word.
                known = found if vector.any() else found.take(np.arange(0))
                yield known, 0.5 + 0.5 * known.cosine
            return
        # One at a time, or int8 rounding would make a query's hits depend on the others in its batch.
        vectors = np.concatenate([self._encoder.encode([query]) for query in queries])
        candidates = find_candidates(segments, queries, vectors, wanted, count, count)
        for query, found in zip(queries, candidates, strict=True):
            stages = rescore(query, found, segments, plan.stages, self._encoder)
            yield found, list(stages)[-1] if len(found.row) else found.cosine

    def _expanded(
        self, hit: Hit, segments: list[Segment], query: str, count: int, wanted: Filter, mode: Mode
    ) -> Hit:
        neighbours = frozenset(name for name in (hit.object, *hit.mentions) if name and name != hit.concept)
        if not neighbours:
            return hit
        quick: Mode = "word2vec" if mode == "word2vec" else "fast"
        [related] = self._hits(segments, [query], count, wanted._replace(concepts=neighbours), quick)
        return hit.model_copy(update={"related": tuple(related)})


def checked_query(query: str) -> str:
    if not isinstance(query, str):
        raise InputError(f"a query is text, not {type(query).__name__}")
    if len(query) > MAX_QUERY_LENGTH:
        raise LimitError(f"the query has {len(query):,} characters; the limit is {MAX_QUERY_LENGTH:,}")
    if not query.strip():
        raise InputError("the query is empty")
    # A command line in another encoding brings lone surrogates, which the tokenizer refuses.
    text = query.encode(errors="replace").decode()
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _check_options(k: int, min_score: float, expand: int, mode: str) -> None:
    for name, number, least in (("k", k, 1), ("expand", expand, 0)):
        if not isinstance(number, int | np.integer) or number < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {number!r}")
    if not 0 <= min_score <= 1:
        raise InputError(f"the least score must be from 0 to 1, not {min_score}")
    if mode not in PLANS:
        raise InputError(f"unknown mode {mode!r}: use {', '.join(PLANS)}")


def _as_set(names: Names) -> frozenset[str] | None:
    return None if names is None else frozenset([names] if isinstance(names, str) else names)
