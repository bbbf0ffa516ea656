"""A photo as candidates: boxes, each with the things that it is likely to be."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..kg.errors import InputError
from ..retrieval.threads import one_blas_thread
from ..retrieval.word_vectors import unit
from . import geometry
from .cases import Box
from .knowledge import Knowledge
from .perception import Detector, Regions
from .photos import Photo
from .things import Thing, ThingTable, spoken

DETECTED_CANDIDATES = 48
GUESSES_PER_BOX = 4
CONFIDENT_LOGIT = -2.5
_PROMPTS = ("{}", "a photo of a {}")
_NMS_IOU = 0.6
_NO_PIXELS_LOGIT = -2.0


class Guess(NamedTuple):
    """That a candidate is a thing. `logit` is the detector's view of it."""

    candidate: int
    thing: Thing
    logit: float
    labelled: bool
    via: Thing | None = None  # The more specific thing that was seen, when this one is inherited.


@dataclass(frozen=True, eq=False)
class Scene:
    """All that is known of a photo before a phrase is asked. Make one with `Grounder.look`."""

    size: tuple[int, int]
    boxes: np.ndarray  # (candidates, 4), pixel xyxy
    given: Sequence[Box] | None  # The user's boxes; None when they were detected.
    guesses: list[Guess]  # By candidate, likeliest first.
    knowledge: Knowledge = field(repr=False)
    photo: Photo | None = field(repr=False)
    regions: Regions | None = field(repr=False)
    pooling: np.ndarray | None = field(repr=False)  # (candidates, regions): which regions show each candidate
    logits: np.ndarray | None = field(repr=False)  # (candidates, visible things)
    derived: dict[str, Any] = field(default_factory=dict, repr=False)  # What a model keeps between phrases.

    @property
    def first_guesses(self) -> list[Guess]:
        """The likeliest thing for each candidate."""
        return list(reversed({guess.candidate: guess for guess in reversed(self.guesses)}.values()))

    @property
    def labels(self) -> list[str]:
        return [guess.thing.name for guess in self.first_guesses]


class Observer:
    """Makes scenes. The detector's vocabulary is the visible things of the knowledge base."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._vocabularies: WeakKeyDictionary[ThingTable, np.ndarray] = WeakKeyDictionary()

    @one_blas_thread()
    def look(
        self,
        knowledge: Knowledge,
        photo: Photo | None,
        given: Sequence[Box] | None = None,
        size: tuple[int, int] | None = None,
    ) -> Scene:
        """`size` is the (width, height) that boxes refer to, by default the photo's."""
        size = size or (photo.size if photo else None)
        labels = [box.label for box in given or ()]
        if size is None or (photo is None and not (labels and all(labels))):
            raise InputError("without a photo, the photo's size and a label for every box are needed")
        if not knowledge.visible.names and not (labels and all(labels)):
            raise InputError(
                f"{knowledge.store.location} has no visible concepts to look for: "
                "run `kbground ingest starter` on it, or `kbground ingest facts` with a concept column"
            )
        boxes = _inside(given, size) if given else None
        if photo is None:
            assert boxes is not None
            guesses = [
                Guess(candidate, thing, _NO_PIXELS_LOGIT, True)
                for candidate, label in enumerate(labels)
                for thing in knowledge.things_called(label or "")
            ]
            return Scene(
                size, boxes, given, _with_kinds(guesses, knowledge), knowledge, None, None, None, None
            )

        regions = self.detector.regions(photo)
        logits = regions.logits(self.vocabulary(knowledge.visible))
        objectness = logits.max(axis=1, initial=-12)
        region_boxes = regions.boxes * np.array([*size, *size], np.float32)
        if boxes is None:
            solid = np.flatnonzero((region_boxes[:, 2:] - region_boxes[:, :2]).min(axis=1) > 0)
            kept = geometry.nms(region_boxes[solid], objectness[solid], _NMS_IOU, DETECTED_CANDIDATES)
            boxes = region_boxes[solid[kept]]
        affinity = 12 * geometry.iou(boxes, region_boxes) + objectness
        pooling = np.exp(affinity - affinity.max(axis=1, keepdims=True))
        pooling /= pooling.sum(axis=1, keepdims=True)

        guesses, logits = [], pooling @ logits
        for candidate, seen in enumerate(logits):
            if labels and (label := labels[candidate]):
                senses = knowledge.things_called(label)
                queries = np.stack([self.vocabulary(thing.table)[thing.number] for thing in senses])
                scores = pooling[candidate] @ regions.logits(queries)
                found = [Guess(candidate, *pair, True) for pair in zip(senses, scores.tolist(), strict=True)]
            else:
                best = np.argpartition(-seen, min(GUESSES_PER_BOX, len(seen)) - 1)[:GUESSES_PER_BOX].tolist()
                found = [Guess(candidate, Thing(knowledge.visible, n), float(seen[n]), False) for n in best]
            guesses += sorted(found, key=lambda guess: -guess.logit)
        return Scene(
            size, boxes, given, _with_kinds(guesses, knowledge), knowledge, photo, regions, pooling, logits
        )

    def vocabulary(self, table: ThingTable) -> np.ndarray:
        if (queries := self._vocabularies.get(table)) is None:
            names = [spoken(name) for name in table.names]
            prompted = [self.detector.cached_queries([*map(prompt.format, names)]) for prompt in _PROMPTS]
            queries = unit(np.sum(prompted, axis=0))
            self._vocabularies[table] = queries
        return queries


def _inside(given: Sequence[Box], size: tuple[int, int]) -> np.ndarray:
    boxes = geometry.clip([box.xyxy for box in given], size)
    if boxes.max() < 2 < min(size) and (boxes % 1).any():
        raise InputError(f"the boxes look like fractions: give pixels of the {size[0]} x {size[1]} photo")
    for index in np.flatnonzero(geometry.areas(boxes) <= 0)[:1]:
        raise InputError(
            f"box {index}, {list(given[index].xyxy)}, is outside the {size[0]} x {size[1]} photo"
        )
    return boxes


def _with_kinds(guesses: list[Guess], knowledge: Knowledge) -> list[Guess]:
    """A mug is a cup too, and what is known of cups holds for it."""
    known = {(guess.candidate, guess.thing): guess for guess in guesses}
    for guess in guesses:
        for kind in knowledge.kinds_of(guess.thing):
            known.setdefault((guess.candidate, kind), guess._replace(thing=kind, via=guess.thing))
    return sorted(known.values(), key=lambda guess: guess.candidate)
