"""A scene as the default model reads it: where its boxes are, and what they may be."""

from functools import cached_property

import numpy as np

from ... import geometry
from ...scene import Scene
from ..base import Arrays

GUESS_FEATURES = 6
BOX_FEATURES = geometry.LOCATION_SIZE + 4
# The last columns of a box's features.
CONFIDENCE, DETECTED, HAS_PIXELS, IS_CANDIDATE = range(geometry.LOCATION_SIZE, BOX_FEATURES)

# Pairing every two boxes would cost their square. Detections are many and mostly clutter, so they get fewer.
_NEAREST = {False: 16, True: 7}
_PEERS = 14


class Layout:
    """Independent of the phrase, so it is worked out once per scene."""

    def __init__(self, scene: Scene, pixels: bool) -> None:
        count, detected = len(scene.boxes), scene.given is None
        self.things = list(dict.fromkeys(guess.thing for guess in scene.guesses))
        numbers = {thing: number for number, thing in enumerate(self.things)}
        self.guess_box = np.array([guess.candidate for guess in scene.guesses], np.int64)
        self.guess_thing = np.array([numbers[guess.thing] for guess in scene.guesses], np.int64)
        self.boxes = scene.boxes / np.array([*scene.size, *scene.size], np.float32)

        logits = np.array([guess.logit for guess in scene.guesses], np.float32)
        labelled = np.array([guess.labelled for guess in scene.guesses])
        inherited = np.array([guess.via is not None for guess in scene.guesses])
        self.objectness = _maxima(logits, self.guess_box, count)
        behind_box = logits - self.objectness[self.guess_box]
        behind_thing = logits - _maxima(logits, self.guess_thing, len(self.things))[self.guess_thing]
        # A label is believed: the detector only chooses among its senses.
        doubt = ~labelled * 0.5
        self.guess_features = np.column_stack(
            [
                doubt * logits,
                behind_box / 2,
                doubt * behind_thing,
                labelled,
                inherited,
                np.full(len(logits), detected),
            ]
        ).astype(np.float32)

        self.kinds = self.guess_thing[np.searchsorted(self.guess_box, np.arange(count))]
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
        may_be[self.guess_box, self.guess_thing] = True
        peers = np.where(may_be[:, self.kinds] | may_be[:, self.kinds].T, distance, np.inf)
        paired = np.zeros((count, count), bool)
        for apart, most in ((distance, _NEAREST[bool(self.box_features[0, DETECTED])]), (peers, _PEERS)):
            nearest = np.argsort(apart, axis=1, kind="stable")[:, :most]
            paired[np.arange(count)[:, None], nearest] |= np.isfinite(np.take_along_axis(apart, nearest, 1))
        return np.array(np.nonzero(paired), np.int16)

    def arrays(self, landmarks: np.ndarray) -> Arrays:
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
            "guess_box": self.guess_box,
            "guess_thing": self.guess_thing,
            "guess_features": self.guess_features,
            "pair_box": box,
            "pair_other": other,
        }


def _maxima(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    maxima = np.full(count, -np.inf, np.float32)
    np.maximum.at(maxima, groups, values)
    return maxima
