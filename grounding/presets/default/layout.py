"""A scene as the default model reads it: where its boxes are, and what they may be."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ... import geometry
from ...scene import Scene
from ..base import Arrays
from .recall import Recall

GUESS_FEATURES = 6
BOX_FEATURES = geometry.LOCATION_SIZE + 4
# The last columns of a box's features.
CONFIDENCE, DETECTED, HAS_PIXELS, IS_CANDIDATE = range(geometry.LOCATION_SIZE, BOX_FEATURES)

# Pairing every two boxes would cost their square. Detections are many and mostly clutter, so they get fewer.
_NEAREST = {False: 16, True: 7}
_PEERS = 14
_BOXES_PER_LEADER = 8


class Guesses(NamedTuple):
    box: np.ndarray
    thing: np.ndarray  # Rows of a `Recall`'s things.
    features: np.ndarray


class Layout:
    """Independent of the phrase, so it is worked out once per scene."""

    def __init__(self, scene: Scene, pixels: bool) -> None:
        count = len(scene.boxes)
        self.detected = detected = scene.given is None
        self.things = list(dict.fromkeys(guess.thing for guess in scene.guesses))
        numbers = {thing: number for number, thing in enumerate(self.things)}
        self.boxes = scene.boxes / np.array([*scene.size, *scene.size], np.float32)
        boxes, logits = (
            np.array([getattr(guess, name) for guess in scene.guesses]) for name in ("candidate", "logit")
        )
        things = np.array([numbers[guess.thing] for guess in scene.guesses])
        self.objectness = _maxima(logits, boxes, count)
        self.guesses = self._described(
            boxes,
            things,
            logits,
            _maxima(logits, things, len(self.things))[things],
            labelled=np.array([guess.labelled for guess in scene.guesses]),
            inherited=np.array([guess.via is not None for guess in scene.guesses]),
        )

        self.kinds = things[np.searchsorted(boxes, np.arange(count))]
        location = geometry.location_features(scene.boxes, scene.size, self.kinds[:, None] == self.kinds)
        flags = np.tile([detected, pixels, True], (count, 1))
        self.box_features = np.column_stack([np.arcsinh(location), self.objectness / 4 * detected, flags])
        self.box_features = self.box_features.astype(np.float32)

    @cached_property
    def pairs(self) -> np.ndarray:
        """(2, pairs): each box with those nearest to it, and with the nearest that may be the same thing."""
        count = len(self.boxes)
        middles = geometry.centres(self.boxes)
        gaps = np.maximum(self.boxes[:, None, :2], self.boxes[:, :2]) - np.minimum(
            self.boxes[:, None, 2:], self.boxes[:, 2:]
        )
        distance = gaps.max(axis=2).clip(min=0) + 0.3 * np.linalg.norm(middles[:, None] - middles, axis=2)
        np.fill_diagonal(distance, np.inf)
        may_be = np.zeros((count, len(self.things)), bool)
        may_be[self.guesses.box, self.guesses.thing] = True
        peers = np.where(may_be[:, self.kinds] | may_be[:, self.kinds].T, distance, np.inf)
        paired = np.zeros((count, count), bool)
        for apart, most in ((distance, _NEAREST[self.detected]), (peers, _PEERS)):
            nearest = np.argsort(apart, axis=1, kind="stable")[:, :most]
            paired[np.arange(count)[:, None], nearest] |= np.isfinite(np.take_along_axis(apart, nearest, 1))
        return np.array(np.nonzero(paired), np.int16)

    def second_look(self, scene: Scene, recalled: Recall) -> Guesses:
        """Guesses that the phrase prompts: the unlabelled boxes most like the things that suit it best.

        Among hundreds of names, the right one for a small object is often not the detector's first few.
        """
        visible, known = scene.knowledge.visible, self.guesses
        leaders = [number for number in recalled.leaders if recalled.things[number].table is visible]
        unlabelled = np.flatnonzero(
            [not box.label for box in scene.given] if scene.given else self.kinds >= 0
        )
        if scene.logits is None or not len(unlabelled) or not leaders:
            return Guesses(*(array[:0] for array in known))
        logits = scene.logits[unlabelled][:, [recalled.things[number].number for number in leaders]]
        rows = np.argsort(-logits, axis=0)[:_BOXES_PER_LEADER]
        columns = np.broadcast_to(np.arange(len(leaders)), rows.shape)
        guessed = np.zeros((len(self.boxes), len(recalled.things)), bool)
        guessed[known.box, known.thing] = True
        new = ~guessed[unlabelled[rows], leaders]
        rows, columns, no = rows[new], columns[new], np.zeros(new.sum(), bool)
        things = np.array(leaders)[columns]
        return self._described(
            unlabelled[rows], things, logits[rows, columns], logits.max(axis=0)[columns], no, no
        )

    def _described(
        self,
        boxes: np.ndarray,
        things: np.ndarray,
        logits: np.ndarray,
        best_for_thing: np.ndarray,
        labelled: np.ndarray,
        inherited: np.ndarray,
    ) -> Guesses:
        # A label is believed: the detector only chooses among its senses.
        doubt = ~labelled * 0.5
        behind_box, behind_thing = logits - self.objectness[boxes], logits - best_for_thing
        detected = np.full(len(logits), self.detected)
        features = [doubt * logits, behind_box / 2, doubt * behind_thing, labelled, inherited, detected]
        return Guesses(
            boxes.astype(np.int64), things.astype(np.int64), np.column_stack(features).astype(np.float32)
        )

    def arrays(self, landmarks: np.ndarray, prompted: Guesses) -> Arrays:
        """Landmarks follow the candidates, as boxes that can only be context."""
        count, total = len(self.boxes), len(self.boxes) + len(landmarks)
        features = np.zeros((total, BOX_FEATURES), np.float32)
        features[:count] = self.box_features
        features[count:, :5] = geometry.absolute_location(landmarks, (1, 1))
        to_landmarks = np.mgrid[:count, count:total].reshape(2, -1)
        box, other = np.concatenate([self.pairs, to_landmarks], axis=1).astype(np.int64)
        return {
            "boxes": np.concatenate([self.boxes, landmarks]),
            "box_case": np.zeros(total, np.int64),
            "box_features": features,
            "box_kind": np.concatenate([self.kinds, np.full(len(landmarks), -1)]),
            "guess_box": np.concatenate([self.guesses.box, prompted.box]),
            "guess_thing": np.concatenate([self.guesses.thing, prompted.thing]),
            "guess_features": np.concatenate([self.guesses.features, prompted.features]),
            "pair_box": box,
            "pair_other": other,
        }


def _maxima(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    maxima = np.full(count, -np.inf, np.float32)
    np.maximum.at(maxima, groups, values)
    return maxima
