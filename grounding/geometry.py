"""Boxes as arrays of pixel xyxy, shape (n, 4), and EARN's location features."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = np.ndarray  # float32

NEIGHBOURS = 5
LOCATION_SIZE = 5 + 5 * NEIGHBOURS

_TINY = 1e-9


def as_boxes(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, dtype=np.float32).reshape(-1, 4)


def xyxy_to_xywh(boxes: ArrayLike) -> Floats:
    xyxy = as_boxes(boxes)
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


def clip(boxes: ArrayLike, size: tuple[float, float]) -> Floats:
    """Cut boxes to a photo of `size` = (width, height)."""
    return np.clip(as_boxes(boxes), 0, as_boxes([*size, *size]))


def centres(boxes: ArrayLike) -> Floats:
    xyxy = as_boxes(boxes)
    return (xyxy[:, :2] + xyxy[:, 2:]) / 2


def areas(boxes: ArrayLike) -> Floats:
    return xyxy_to_xywh(boxes)[:, 2:].clip(min=0).prod(axis=1)


def intersections(first: ArrayLike, second: ArrayLike) -> Floats:
    a, b = as_boxes(first).T[:, :, None], as_boxes(second).T[:, None, :]
    width = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    height = np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])
    return width.clip(min=0) * height.clip(min=0)


def iou(first: ArrayLike, second: ArrayLike) -> Floats:
    """(n, m): intersection over union of every pair."""
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared).clip(min=_TINY)


def hits(boxes: ArrayLike, targets: ArrayLike) -> NDArray[np.bool_]:
    """(n,): which boxes count as finding one of the targets, by IoU > 0.5."""
    return iou(boxes, targets).max(axis=1, initial=0) > 0.5


def containment(inner: ArrayLike, outer: ArrayLike) -> Floats:
    """(n, m): the share of inner[i] that lies inside outer[j]."""
    return intersections(inner, outer) / areas(inner)[:, None].clip(min=_TINY)


def nms(
    boxes: ArrayLike, scores: ArrayLike, threshold: float = 0.5, limit: int | None = None
) -> NDArray[np.intp]:
    """Indices, best first, of at most `limit` boxes that no better kept box overlaps by IoU > threshold."""
    xyxy = as_boxes(boxes)
    waiting = np.argsort(-np.asarray(scores, dtype=np.float64), kind="stable")
    kept = np.empty(0, dtype=np.intp)
    # Blocks keep the IoU matrix small, and the first usually fills the limit.
    while len(waiting) and (limit is None or len(kept) < limit):
        block, waiting = waiting[:128], waiting[128:]
        block = block[~(iou(xyxy[kept], xyxy[block]) > threshold).any(axis=0)]
        beats = np.triu(iou(xyxy[block], xyxy[block]) > threshold, k=1)
        # Cluster-NMS (Zheng et al. 2020): the fixed point of this step is the greedy result.
        alive = np.ones(len(block), dtype=bool)
        while not np.array_equal(alive, survivors := ~beats[alive].any(axis=0)):
            alive = survivors
        kept = np.concatenate([kept, block[alive]])
    return kept[:limit]


def absolute_location(boxes: ArrayLike, size: tuple[float, float]) -> Floats:
    """(n, 5): [x1/W, y1/H, x2/W, y2/H, area/WH]."""
    scaled = as_boxes(boxes) / as_boxes([*size, *size])
    return np.column_stack([scaled, areas(scaled)]).astype(np.float32, copy=False)


def relative_offsets(boxes: ArrayLike) -> Floats:
    """(n, n, 5): box j seen from the centre of box i, in units of box i. Sides count as a pixel at least.

    [(x1_j - cx_i)/w_i, (y1_j - cy_i)/h_i, (x2_j - cx_i)/w_i, (y2_j - cy_i)/h_i, area_j/area_i]
    """
    xyxy = as_boxes(boxes)
    sides = xyxy_to_xywh(xyxy)[:, 2:].clip(min=1)
    area = sides.prod(axis=1)
    corners = (xyxy - np.tile(centres(xyxy), 2)[:, None]) / np.tile(sides, 2)[:, None]
    return np.concatenate([corners, (area / area[:, None])[..., None]], axis=2)


def location_features(boxes: ArrayLike, size: tuple[float, float], same_category: ArrayLike) -> Floats:
    """(n, 30): absolute location, then offsets to the five nearest boxes of the category, padded with zeros.

    `same_category` is an (n, n) boolean matrix; its diagonal is ignored.
    """
    xyxy = as_boxes(boxes)
    count = len(xyxy)
    peers = np.asarray(same_category, dtype=bool).reshape(count, count) & ~np.eye(count, dtype=bool)
    middle = centres(xyxy)
    distance = np.where(peers, np.square(middle[:, None] - middle).sum(axis=2), np.inf)
    nearest = np.argsort(distance, axis=1, kind="stable")[:, :NEIGHBOURS]
    rows = np.arange(count)[:, None]
    offsets = np.zeros((count, NEIGHBOURS, 5), dtype=np.float32)
    offsets[:, : nearest.shape[1]] = relative_offsets(xyxy)[rows, nearest] * peers[rows, nearest, None]
    return np.hstack([absolute_location(xyxy, size), offsets.reshape(count, 5 * NEIGHBOURS)])
