"""EARN's inputs for one photo and its phrases.

A *row* is one box as a candidate for one phrase. A *pair* is a row and any box of the photo, as its context.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....retrieval.arrays import unit
from ....retrieval.words import words
from ... import colours, geometry
from ...parser import Parse, parse
from ...scene import Scene
from ...things import spoken
from ..base import Arrays
from ..vocabulary import Vocabulary
from .settings import EarnSettings
from .similarity import WordSpace, similarity

REGION_WIDTH = 512
COLOUR_WIDTH = len(colours.ZONES) * len(colours.NAMES)


@dataclass(frozen=True, slots=True)
class Questions:
    """Phrases about one scene."""

    boxes: np.ndarray
    size: tuple[int, int]
    category: np.ndarray  # (boxes,)
    arrays: Arrays

    def __call__(self) -> Arrays:
        count, phrases = len(self.boxes), len(self.arrays["words"])
        same = self.category[:, None] == self.category
        middles = geometry.centres(self.boxes)
        distances = np.linalg.norm(middles[:, None] - middles, axis=2) / np.float32(np.hypot(*self.size))
        ranks = np.where(same, np.inf, distances).argsort(axis=1, kind="stable").argsort(axis=1)
        rows = np.arange(phrases * count)
        return self.arrays | {
            "locations": geometry.location_features(self.boxes, self.size, same),
            "row_phrase": rows // count,
            "row_box": rows % count,
            "pair_row": rows.repeat(count),
            "pair_other": ((rows - rows % count)[:, None] + np.arange(count)).ravel(),
            "pair_offsets": np.tile(geometry.relative_offsets(self.boxes).reshape(-1, 5), (phrases, 1)),
            "pair_distance": np.tile(distances.ravel(), phrases),
            "pair_near": np.tile(((ranks < geometry.NEIGHBOURS) & ~same).ravel(), phrases),
        }


class Reader:
    def __init__(self, settings: EarnSettings, space: WordSpace, image: bool) -> None:
        self._settings, self._space, self._image = settings, space, image
        self._vocabulary = Vocabulary(settings.vocabulary, settings.max_words)

    def questions(self, scene: Scene, phrases: Sequence[str], **more: np.ndarray) -> Questions:
        labels, category = np.unique(scene.labels, return_inverse=True)
        names = [self._space.vectors(words(spoken(label))) for label in labels.tolist()]
        parses = [parse(phrase) for phrase in phrases]
        said = [attribute_words(parsed) for parsed in parses]
        arrays = self._looks(scene) | {
            "names": unit(np.array([name.sum(axis=0) for name in names]))[category].astype(np.float16),
            "words": self._vocabulary.encode(phrases),
            "sides": np.array([("right" in p.location) - ("left" in p.location) for p in parses], np.float32),
            "attributes": np.array(
                [[word in some for word in self._settings.attributes] for some in said], bool
            ),
        }
        for role in ("subject", "object"):
            slots = [self._space.vectors(words(" ".join(getattr(parsed, role)))) for parsed in parses]
            alike = np.array([[similarity(slot, name) for name in names] for slot in slots], np.float32)
            arrays[f"{role}_words"] = np.array([slot.sum(axis=0) for slot in slots], np.float16)
            arrays[f"{role}_similarity"] = alike[:, category].ravel()
        return Questions(scene.boxes, scene.size, category, arrays | more)

    def _looks(self, scene: Scene) -> Arrays:
        """Colours stand in for the paper's low-level C3 features, and the detector's vectors for C4."""
        count = len(scene.boxes)
        if scene.regions is None or scene.pooling is None or not self._image:
            widths = {"colours": COLOUR_WIDTH, "regions": REGION_WIDTH}
            return {name: np.broadcast_to(np.float16(0), (count, width)) for name, width in widths.items()}
        fractions = geometry.absolute_location(scene.boxes, scene.size)[:, :4]
        shares = colours.ColourMap(scene.regions.thumbnail).shares(fractions)
        return {
            "colours": shares.reshape(count, -1).astype(np.float16),
            "regions": (scene.pooling @ scene.regions.vectors).astype(np.float16),
        }


def attribute_words(parsed: Parse) -> set[str]:
    """The slots r1, r2 and r7."""
    return {*parsed.subject, *parsed.colour, *parsed.attribute}
