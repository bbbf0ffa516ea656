"""Phrases that single out one of several like boxes by where it is, how big it is or what it is near."""

import random
from collections.abc import Callable

import numpy as np

from .. import geometry
from ..cases import Case
from .cases import Clue, boxes_called

# People count and compare the boxes that stand out, and overlook specks in the distance.
_PROMINENT = 0.15
_MARGIN = 0.04
_ORDINALS = ("first", "second", "third", "fourth", "fifth")

# For each way of ordering boxes: words that go before a noun, and words that follow one.
_EXTREMES = {
    "left": ("left|leftmost|far left", "on the left|on left|left|to the left|at the far left|furthest left"),
    "right": (
        "right|rightmost|far right",
        "on the right|on right|right|to the right|at the far right|furthest right",
    ),
    "top": ("top|upper|highest|topmost", "on top|at the top|top|highest up"),
    "bottom": ("bottom|lower|lowest", "at the bottom|on bottom|bottom|lowest down"),
    "front": (
        "front|closest|nearest|nearer|near",
        "in front|closest to us|in the foreground|nearest the camera",
    ),
    "back": (
        "back|farthest|distant|farther|rear",
        "in the back|in the background|farthest away|behind|in the distance",
    ),
    "middle": ("middle|center|central", "in the middle|in the center|middle"),
    "big": ("big|bigger|biggest|large|larger|largest", "that is bigger|that is the largest"),
    "small": ("small|smaller|smallest|little|tiny", "that is smaller|that is the smallest"),
    "tall": ("tall|taller|tallest", "that is taller|that is the tallest"),
    "short": ("short|shorter|shortest", "that is shorter|that is the shortest"),
    "wide": ("wide|wider|widest", "that is wider"),
    "narrow": ("narrow|narrower|thinner|thinnest", "that is narrower"),
    "top left": ("top left|upper left", "in the top left corner|top left"),
    "top right": ("top right|upper right", "in the top right corner|top right"),
    "bottom left": ("bottom left|lower left", "in the bottom left corner|bottom left"),
    "bottom right": ("bottom right|lower right", "in the bottom right corner|bottom right"),
}
_RELATIONS = {
    "near": "next to|beside|near|by|closest to|nearest|right next to",
    "far": "farthest from|far from|furthest away from",
    "left": "to the left of|left of",
    "right": "to the right of|right of",
    "above": "above|over",
    "below": "below|under|beneath",
    "on": "on|on top of|in|lying on",
    "with": "with|that has",
    "held": "held by|carried by|used by|belonging to",
}


def ordering(boxes: np.ndarray, way: str) -> np.ndarray:
    """A number per box that is least for the box that `way` picks. Boxes are in fractions of the photo."""
    (x, y), (width, height) = geometry.centres(boxes).T, (boxes[:, 2:] - boxes[:, :2]).T
    side = np.sqrt(width * height)
    depth = boxes[:, 3] + 0.5 * side
    middle = np.abs(x - (np.median(x) if len(x) > 2 else 0.5))
    measures = {
        "left": x, "right": -x, "top": y, "bottom": -y, "front": -depth, "back": depth, "middle": middle,
        "big": -side, "small": side, "tall": -height, "short": height, "wide": -width, "narrow": width,
    }  # fmt: skip
    return np.sum([measures[word] for word in way.split()], axis=0)


def fractions(layout: Case) -> np.ndarray:
    boxes = geometry.as_boxes([box.xyxy for box in layout.candidates])
    return boxes / np.tile(layout.size or boxes[:, 2:].max(axis=0), 2)


def prominent(boxes: np.ndarray, among: list[int]) -> list[int]:
    areas = geometry.areas(boxes[among])
    return [index for index, area in zip(among, areas, strict=True) if area >= _PROMINENT * areas.max()]


def spatial_clue(layout: Case, label: str, rng: random.Random, say: Callable[[str], str]) -> Clue | None:
    """None when the dice chose a clue that this layout does not make unambiguous."""
    boxes = fractions(layout)
    peers = boxes_called(layout, label)
    roll = rng.random()
    if roll < 0.42:
        return _extreme(boxes, peers, rng)
    if roll < 0.58:
        return _ordinal(boxes, prominent(boxes, peers), rng)
    return _related(layout, boxes, peers, rng, say, nested=roll > 0.86)


def any_place(landmark: str, rng: random.Random) -> str:
    """Words that say where something is, true of nothing in particular."""
    if rng.random() < 0.35:
        return rng.choice(rng.choice(list(_EXTREMES.values()))[1].split("|"))
    relations = "|".join([*_RELATIONS.values(), "behind|in front of|half hidden by"]).split("|")
    return f"{rng.choice(relations)} the {landmark}"


def _extreme(boxes: np.ndarray, peers: list[int], rng: random.Random) -> Clue | None:
    way = rng.choice([*_EXTREMES, "left", "right", "left", "right", "front", "middle"])
    if way not in ("small", "back", "short", "narrow"):
        peers = prominent(boxes, peers)
    values = ordering(boxes[peers], way)
    order = np.argsort(values)
    sides = way.split()
    if len(peers) < 2 or values[order[1]] - values[order[0]] < (3 if sides[1:] else 0.5) * _MARGIN:
        return None
    if sides[1:] and not all(_stands_towards(boxes[peers], side)[order[0]] for side in sides):
        return None
    before, after = (rng.choice(words.split("|")) for words in _EXTREMES[way])
    if len(peers) == 2 and rng.random() < 0.15:
        return Clue("", f"that is not {after.removeprefix('that is ')}", peers[order[1]])
    return Clue(before, "", peers[order[0]]) if rng.random() < 0.5 else Clue("", after, peers[order[0]])


def _stands_towards(boxes: np.ndarray, side: str) -> np.ndarray:
    """Which boxes are clearly in that half of the group. In a flat row, none is at the top."""
    values = ordering(boxes, side)
    return values < (values.min() + values.max() - _MARGIN) / 2


def _ordinal(boxes: np.ndarray, peers: list[int], rng: random.Random) -> Clue | None:
    way = rng.choice(["left", "right", "left", "right", "top", "bottom", "front"])
    values = ordering(boxes[peers], way)
    order, rank = np.argsort(values), rng.randrange(min(len(peers), len(_ORDINALS)))
    if len(peers) < 3 or np.diff(values[order])[max(0, rank - 1) : rank + 1].min() < _MARGIN / 2:
        return None
    origin = rng.choice([f"from the {way}", f"from {way}"])
    if rng.random() < 0.6:
        return Clue(_ORDINALS[rank], origin, peers[order[rank]])
    return Clue("", f"{_ORDINALS[rank]} {origin}", peers[order[rank]])


def _related(
    layout: Case,
    boxes: np.ndarray,
    peers: list[int],
    rng: random.Random,
    say: Callable[[str], str],
    nested: bool,
) -> Clue | None:
    labels = [box.label or "" for box in layout.candidates]
    others = sorted(set(labels) - {labels[peers[0]]})
    if len(peers) < 2 or not others:
        return None
    label = rng.choice(others)
    landmarks, name = boxes_called(layout, label), say(label)
    if len(landmarks) > 1:
        inner = (
            _related(layout, boxes, landmarks, rng, say, False) if nested else _extreme(boxes, landmarks, rng)
        )
        if inner is None:
            return None
        landmarks, name = [inner.target], f"{inner.before} {name} {inner.after}"
    own, landmark = boxes[peers], boxes[landmarks]
    shift = geometry.centres(own) - geometry.centres(landmark)
    gap = np.linalg.norm(
        (np.maximum(own[:, :2], landmark[:, :2]) - np.minimum(own[:, 2:], landmark[:, 2:])).clip(min=0),
        axis=1,
    )
    distance = gap + 0.3 * np.linalg.norm(shift, axis=1)
    within, around = geometry.containment(own, landmark)[:, 0], geometry.containment(landmark, own)[0]
    aligned = np.abs(shift[:, 0]) < 0.15
    holds = {
        "near": (distance < distance.min() + _MARGIN) & (gap < 0.15),
        "far": distance > distance.max() - _MARGIN,
        "left": shift[:, 0] < -_MARGIN,
        "right": shift[:, 0] > _MARGIN,
        "above": (shift[:, 1] < -_MARGIN) & aligned,
        "below": (shift[:, 1] > _MARGIN) & aligned,
        "on": (within > 0.6) & (label != "person"),
        "with": around > 0.5,
        "held": (within > 0.3) & (label == "person"),
    }
    options = [(relation, True, true.argmax()) for relation, true in holds.items() if true.sum() == 1]
    options += [
        (r, False, holds[r].argmin()) for r in ("near", "on", "with", "held") if (~holds[r]).sum() == 1
    ]
    if not options:
        return None
    relation, affirmed, index = rng.choice(options)
    words = rng.choice(_RELATIONS[relation].split("|"))
    if not affirmed:
        words = "without" if relation == "with" else f"{rng.choice(['not', 'that is not'])} {words}"
    return Clue("", f"{words} the {name}", peers[index])
