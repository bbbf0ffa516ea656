"""Bulk sources, cut into chunks that any worker can turn into facts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from ..kg import Concept
from ..kg.mentions import MentionFinder
from ..kg.workers import Workers
from . import batches
from .batches import Batch, Row, Skipped, batches_of

Convert = Callable[[Any, Skipped], Iterable[Any]]


class Chunked(NamedTuple):
    """A source's input. Only `convert` runs on workers, so it must be picklable and read no file."""

    source: str
    chunks: Iterable[Any]
    convert: Convert
    """A chunk's rows and concepts. Anything else that it yields is kept for `settle`."""
    settle: Convert = lambda kept, skipped: ()
    """The rows and concepts that only the whole input decides."""


def chunk_rows() -> int:
    """Rows in a chunk: enough to outweigh the trip to a worker."""
    return batches.BATCH_FACTS // 5


class _Converted(NamedTuple):
    batches: list[Batch]
    kept: list[Any]
    skipped: Skipped


@dataclass
class _Converter:
    source: str
    convert: Convert
    finder: MentionFinder

    def __call__(self, chunk: Any) -> _Converted:
        ready, kept, skipped = [], [], Skipped()
        for record in self.convert(chunk, skipped):
            (ready if type(record) is Row or isinstance(record, Concept) else kept).append(record)
        made = [batch.annotated(self.finder) for batch in batches_of(ready, self.source)]
        return _Converted(made, kept, skipped)


def converted(chunked: Chunked, finder: MentionFinder, workers: Workers, skipped: Skipped) -> Iterator[Batch]:
    """Batches with their mentions, in the order of the input and large enough to write."""

    def small() -> Iterator[Batch]:
        kept = []
        for done in workers.map(_Converter(chunked.source, chunked.convert, finder), chunked.chunks):
            skipped.update(done.skipped)
            kept += done.kept
            yield from done.batches
        last = _Converter(chunked.source, chunked.settle, finder)(kept)
        skipped.update(last.skipped)
        yield from last.batches

    for group in batches.filled(
        small(), lambda batch: len(batch.facts) + len(batch.concepts), batches.BATCH_FACTS
    ):
        concepts = [concept for batch in group for concept in batch.concepts]
        yield Batch(pa.concat_tables([batch.facts for batch in group]).combine_chunks(), concepts)
