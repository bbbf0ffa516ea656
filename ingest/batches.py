"""What a reader hands to the job: facts in bulk, and a count of what it left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import pyarrow as pa

from ..kg import FACT_SCHEMA, Concept, fact_id
from ..kg.mentions import MentionFinder

T = TypeVar("T")

# Each batch is one write to the store: large enough to be quick, small enough to bound memory.
BATCH_FACTS = 50_000

Skipped = Counter[str]
"""How many records were left out, by reason."""


class Batch(NamedTuple):
    facts: pa.Table
    concepts: Sequence[Concept] = ()

    def annotated(self, finder: MentionFinder) -> "Batch":
        return self._replace(facts=finder.annotate(self.facts)) if len(self.facts) else self


class Row(NamedTuple):
    """A fact from a bulk source. Its names are in normal form, so it needs none of `Fact`'s checks."""

    concept: str
    sentence: str
    weight: float
    license: str
    url: str | None = None
    relation: str | None = None
    object: str | None = None


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def filled(items: Iterable[T], size_of: Callable[[T], int], size: int) -> Iterator[list[T]]:
    """Runs of items, each ended by the one that brings it to `size`."""
    run, total = [], 0
    for item in items:
        run.append(item)
        total += size_of(item)
        if total >= size:
            yield run
            run, total = [], 0
    if run:
        yield run


def batches_of(records: Iterable[Row | Concept], source: str) -> Iterator[Batch]:
    for group in batched(records, BATCH_FACTS):
        rows = [record for record in group if type(record) is Row]
        columns = {
            name: pa.array([row[place] for row in rows], FACT_SCHEMA.field(name).type)
            for place, name in enumerate(Row._fields)
        }
        columns["id"] = [fact_id(source, row.concept, row.sentence) for row in rows]
        columns["source"] = pa.repeat(source, len(rows))
        columns["mentions"] = [[]] * len(rows)
        facts = pa.table(columns, schema=FACT_SCHEMA)
        yield Batch(facts, [record for record in group if not isinstance(record, Row)])
