"""Copying a knowledge base between stores."""

from .errors import InputError
from .progress import progress_bar
from .store import Store


def copy_store(source: Store, target: Store) -> int:
    """Add every concept and fact of `source` to `target`, and return how many facts were new.

    What `target` already holds stays, so running an interrupted copy again completes it.
    """
    if source.location == target.location:
        raise InputError(f"cannot copy {source.location} into itself")
    stats = source.stats()
    added = 0
    with progress_bar("Copying", stats.concepts + stats.facts) as advance:
        for concepts in source.scan_concepts():
            target.add(concepts=concepts)
            advance(len(concepts))
        for facts in source.scan():
            added += target.add(facts)
            advance(len(facts))
    return added
