"""The coarse stage of a search: the facts that are nearest by vector, and those that share rare words."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .arrays import best
from .hits import Filter
from .lexical import bm25
from .segment import Segment


class Candidates(NamedTuple):
    """Parallel arrays, one place per fact."""

    segment: np.ndarray
    row: np.ndarray
    id: np.ndarray
    cosine: np.ndarray
    bm25: np.ndarray

    def take(self, places: np.ndarray) -> Self:
        return type(self)(*(column[places] for column in self))

    def sentences(self, segments: Sequence[Segment]) -> list[str]:
        return self._values(segments, "sentence")

    def records(self, segments: Sequence[Segment]) -> list[dict[str, Any]]:
        return self._values(segments, None)

    def _values(self, segments: Sequence[Segment], column: str | None) -> list[Any]:
        values = {}
        for number in set(self.segment.tolist()):
            places, facts = np.flatnonzero(self.segment == number), segments[number].facts
            taken = (facts[column] if column else facts).take(self.row[places])
            values.update(zip(places.tolist(), taken.to_pylist(), strict=True))
        return [values[place] for place in range(len(values))]


def find_candidates(
    segments: Sequence[Segment],
    queries: Sequence[str],
    vectors: np.ndarray,
    wanted: Filter,
    by_vector: int,
    by_words: int,
) -> Iterator[Candidates]:
    """For each query, the best facts by vector and by BM25 that pass the filter, in order of id.

    Ties go to the lower id, so the result does not depend on how the facts are split into segments.
    """
    masks = [segment.allowed(wanted) for segment in segments]
    nearest = [
        part.vectors.nearest(vectors, by_vector, mask) for part, mask in zip(segments, masks, strict=True)
    ]
    for position, (query, vector) in enumerate(zip(queries, vectors, strict=True)):
        lexical = bm25(query if by_words else "", [segment.lexicon for segment in segments])
        parts = []
        for number, (segment, mask, scores) in enumerate(zip(segments, masks, lexical, strict=True)):
            matching = np.flatnonzero(scores > 0 if mask is None else (scores > 0) & mask)
            rows = np.union1d(nearest[number][position], matching[best(scores[matching], by_words)])
            cosines = segment.vectors.similarities(vector, rows)
            parts.append(
                Candidates(np.full(len(rows), number), rows, segment.ids[rows], cosines, scores[rows])
            )
        found = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        found = found.take(np.argsort(found.id))
        lexical_best = best(found.bm25, min(by_words, int(np.count_nonzero(found.bm25))))
        yield found.take(np.union1d(best(found.cosine, by_vector), lexical_best))
