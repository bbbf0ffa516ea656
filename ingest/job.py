"""The job that every source shares: parse entities, mark what is visible, store, and count.

Each batch is one atomic write and a fact's id follows from its content, so a job that stopped half way is
completed by running it again.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from ..kg import Concept, Store, open_store
from ..kg.mentions import MentionFinder
from ..kg.starter import starter_vocabulary
from ..kg.workers import Workers
from .batches import Batch, Skipped
from .chunks import Chunked, converted

Kb = str | Path | Store | None


class Report(BaseModel):
    """What a job did."""

    model_config = ConfigDict(frozen=True)

    kb: str
    added: int
    known: int
    """Facts that were stored already, or that the input repeats."""
    visible: int
    """Visible concepts that the facts are about."""
    aliases: int
    """Aliases that redirects gave."""
    skipped: dict[str, int]
    """Records left out, by reason."""
    seconds: float
    renamed: dict[str, str] = {}
    """The user's concepts that were filed under the concept whose alias they are."""


@contextmanager
def opened(kb: Kb) -> Iterator[Store]:
    """The knowledge base, made if need be. A store that the caller opened stays open."""
    if isinstance(kb, Store):
        yield kb
    else:
        with open_store(kb, create=True) as store:
            yield store


def load(
    batches: Iterable[Batch], kb: Kb, skipped: Skipped, *, named: Iterable[Concept] = (), mark: bool = True
) -> Report:
    """Store the batches. `named` are further concepts to look for in sentences."""
    return _load(lambda finder: (batch.annotated(finder) for batch in batches), kb, skipped, named, mark)


def load_chunked(chunked: Chunked, kb: Kb, skipped: Skipped, workers: Workers) -> Report:
    """The workers make the facts and parse their entities. Only this process reads the input and writes."""
    return _load(lambda finder: converted(chunked, finder, workers, skipped), kb, skipped, (), True)


def _load(
    annotated: Callable[[MentionFinder], Iterable[Batch]],
    kb: Kb,
    skipped: Skipped,
    named: Iterable[Concept],
    mark: bool,
) -> Report:
    started = time.perf_counter()
    with opened(kb) as store:
        vocabulary = {concept.name: concept for concept in starter_vocabulary()} if mark else {}
        added = offered = aliases = 0
        visible: set[str] = set()
        for facts, concepts in annotated(MentionFinder.for_store(store, named)):
            aliases += sum(not concept.visible for concept in concepts)
            about = vocabulary.keys() & facts["concept"].unique().to_pylist()
            concepts = [*concepts, *(vocabulary[name] for name in about)]
            added += store.add(facts, concepts)
            offered += len(facts)
            visible.update(concept.name for concept in concepts if concept.visible)
    return Report(
        kb=store.location,
        added=added,
        known=offered - added,
        visible=len(visible),
        aliases=aliases,
        skipped={
            reason: count
            for reason, count in sorted(skipped.items(), key=lambda item: (-item[1], item[0]))
            if count
        },
        seconds=round(time.perf_counter() - started, 3),
    )
