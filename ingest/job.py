"""The job that every source shares: parse entities, mark what is visible, store, and count.

Each batch is one atomic write and a fact's id follows from its content, so a job that stopped half way is
completed by running it again.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from ..kg import Concept, Store, open_store
from ..kg.mentions import MentionFinder
from ..kg.starter import starter_vocabulary
from .batches import Batch, Skipped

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
    started = time.perf_counter()
    with opened(kb) as store:
        finder = MentionFinder.for_store(store, named)
        vocabulary = {concept.name: concept for concept in starter_vocabulary()} if mark else {}
        added = offered = aliases = 0
        visible: set[str] = set()
        for facts, concepts in batches:
            aliases += sum(not concept.visible for concept in concepts)
            about = vocabulary.keys() & facts["concept"].unique().to_pylist()
            concepts = [*concepts, *(vocabulary[name] for name in about)]
            added += store.add(finder.annotate(facts) if len(facts) else facts, concepts)
            offered += len(facts)
            visible.update(concept.name for concept in concepts if concept.visible)
    return Report(
        kb=store.location,
        added=added,
        known=offered - added,
        visible=len(visible),
        aliases=aliases,
        skipped={reason: count for reason, count in skipped.most_common() if count},
        seconds=round(time.perf_counter() - started, 3),
    )
