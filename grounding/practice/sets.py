"""Generated cases on real layouts, each set with the knowledge base that it is asked of."""

import random
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from ...kg import open_store
from ...kg.progress import announce
from ..cases import Case
from ..knowledge import Knowledge
from .writer import Writer

_WORLDS = 6
# Attempts per layout, of which some fail. Photos are fewer and teach more, so each is used more often.
_NAMED = {"blind": 1.6, "photo": 4}
_REQUESTED = {"blind": 3.0, "photo": 3}
_MADE_UP = {"blind": 0.9, "photo": 2}
_GROUPED = {"blind": 0.6, "photo": 0.5}
_REWORDED = {"blind": 0.3, "photo": 2}
_MAX_LAYOUTS = 10_000
_MAX_PHOTOS = 1500


def practice_sets(
    cases: Sequence[Case],
    knowledge: Knowledge,
    amount: float,
    held_out: Collection[str],
    thumbnail: Callable[[Case], np.ndarray | None],
    rng: random.Random,
    from_facts: bool,
) -> Iterator[tuple[Knowledge, list[Case]]]:
    """The cases need labelled boxes, but no targets. Without `from_facts`, no fact is read."""
    layouts = list({(case.image, tuple(case.candidates)): case for case in cases}.values())
    layouts = rng.sample(layouts, min(len(layouts), _MAX_LAYOUTS))
    photos = count()
    layouts = [layout for layout in layouts if not layout.image or next(photos) < _MAX_PHOTOS]
    if not layouts or not amount:
        return
    writer = Writer(layouts, held_out, thumbnail, rng)

    def drawn(
        attempts: dict[str, float], share: float = 1, among: Sequence[Case] = layouts
    ) -> Iterator[Case]:
        for layout in among:
            times = attempts["photo" if layout.image else "blind"] * amount * share
            yield from [layout] * int(times + rng.random())

    yield knowledge, [case for layout in drawn(_NAMED) if (case := writer.named(layout))]
    if not from_facts:
        return
    yield knowledge, [new for case in drawn(_REWORDED, among=cases) if (new := writer.reworded(case))]
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(_WORLDS):
            announce(f"Generating cases on scratch knowledge base {number + 1} of {_WORLDS}.")
            store = open_store(Path(scratch, str(number)), create=True)
            made_up = writer.furnish(store)
            world = Knowledge(store, knowledge.keys.encoder)
            asked = [writer.requested(layout, world) for layout in drawn(_REQUESTED, 1 / _WORLDS)]
            asked += [writer.grouped(layout) for layout in drawn(_GROUPED, 1 / _WORLDS)]
            asked += [writer.asked_of(layout, made_up) for layout in drawn(_MADE_UP, 1 / _WORLDS)]
            yield world, [case for case in asked if case]
