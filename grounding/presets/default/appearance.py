"""How the pixels in and around each box suit each clue of a phrase."""

from typing import NamedTuple

import numpy as np

from ... import geometry
from ...colours import ZONES, ColourMap
from ...perception import Regions
from .layout import Layout
from .phrase import CLUES, Phrase

LOOK_FEATURES = 8 + len(ZONES)
_LANDMARKS_PER_CLUE = 2


class Looks(NamedTuple):
    """*Landmarks* are the regions that best suit a clue: "by the window" needs no window among the boxes."""

    landmarks: np.ndarray  # (landmarks, 4)
    features: np.ndarray  # (candidates + landmarks, CLUES, LOOK_FEATURES), float16

    @classmethod
    def blind(cls, layout: Layout) -> "Looks":
        return cls(
            np.empty((0, 4), np.float32), np.zeros((len(layout.boxes), CLUES, LOOK_FEATURES), np.float16)
        )


class Appearance:
    def __init__(self, layout: Layout, regions: Regions, pooling: np.ndarray) -> None:
        self._regions, self._pooling, self._objectness = regions, pooling, layout.objectness
        self._colours = ColourMap(regions.thumbnail)
        self._shares = np.sqrt(self._colours.shares(layout.boxes))
        inside = geometry.containment(regions.boxes, layout.boxes).T
        touching = np.maximum(inside, geometry.containment(layout.boxes, regions.boxes))
        outline = geometry.iou(layout.boxes, regions.boxes)
        # Penalties that leave a box the regions with its outline, its parts, and whatever touches it.
        self._reach = np.stack([12 * (outline - 1), 12 * (inside - 1), 6 * (np.sqrt(touching) - 1)])

    def looks(self, phrase: Phrase, queries: np.ndarray) -> Looks:
        """`queries` are the detector's vectors for the phrase's clues."""
        regions = self._regions
        cosines = regions.vectors @ queries.T
        logits = regions.logits_of(cosines)
        peak = logits.max(axis=0)
        marks = _landmarks(regions.boxes, logits[:, 1:])
        landmarks = regions.boxes[marks]

        own = np.concatenate([self._pooling @ logits, logits[marks]])
        likeness = np.concatenate([self._pooling @ cosines, cosines[marks]])
        reached = np.stack([(self._reach + clue).max(axis=2) for clue in logits.T.copy()], axis=2)
        reached = np.concatenate([reached, np.tile(logits[marks], (3, 1, 1))], axis=1)
        objectness = np.concatenate([self._objectness, logits[marks].max(axis=1)])[:, None]
        signals = [
            (own - peak) / 4,
            *((reached - peak) / 4),
            np.exp(reached[1] - peak),
            (own - objectness) / 4,
            10 * (likeness - cosines.mean(axis=0)),
            np.broadcast_to(peak / 4 + 1, own.shape),
        ]
        shares = np.concatenate([self._shares, np.sqrt(self._colours.shares(landmarks))])
        features = np.zeros((len(own), CLUES, LOOK_FEATURES), np.float16)
        features[:, : len(queries), : len(signals)] = np.stack(signals, axis=2)
        features[:, :, len(signals) :] = 3 * (shares @ phrase.clue_colours.T).swapaxes(1, 2)
        return Looks(landmarks, features)


def _landmarks(boxes: np.ndarray, logits: np.ndarray) -> list[int]:
    marks: set[int] = set()
    for best in np.argsort(-logits, axis=0)[: 4 * _LANDMARKS_PER_CLUE].T:
        repeated = np.triu(geometry.iou(boxes[best], boxes[best]) > 0.4, k=1).any(axis=0)
        marks.update(best[~repeated][:_LANDMARKS_PER_CLUE].tolist())
    return sorted(marks)
