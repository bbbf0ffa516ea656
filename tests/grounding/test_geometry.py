import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.grounding import geometry


def from_xywh(xywh):
    return geometry.as_boxes([(x, y, x + width, y + height) for x, y, width, height in xywh])


corner, side = st.integers(0, 60), st.integers(1, 40)
boxes = st.lists(st.tuples(corner, corner, side, side), max_size=12).map(from_xywh)


def pixels(box):
    x1, y1, x2, y2 = map(int, box)
    return {(x, y) for x in range(x1, x2) for y in range(y1, y2)}


def greedy_nms(xyxy, scores, threshold):
    overlap, kept = geometry.iou(xyxy, xyxy), []
    for index in sorted(range(len(xyxy)), key=lambda index: -scores[index]):
        if all(overlap[index, other] <= threshold for other in kept):
            kept.append(index)
    return kept


@given(boxes.map(lambda found: found[:3]), boxes.map(lambda found: found[:3]))
def test_overlaps_agree_with_counting_pixels(first, second):
    iou, inside = geometry.iou(first, second), geometry.containment(first, second)
    assert iou.shape == inside.shape == (len(first), len(second))
    for i, a in enumerate(map(pixels, first)):
        for j, b in enumerate(map(pixels, second)):
            assert iou[i, j] == pytest.approx(len(a & b) / len(a | b), abs=1e-6)
            assert inside[i, j] == pytest.approx(len(a & b) / len(a), abs=1e-6)


@given(boxes)
def test_xywh_round_trip(xyxy):
    assert np.array_equal(from_xywh(geometry.xyxy_to_xywh(xyxy)), xyxy)


@pytest.mark.parametrize("count", [0, 1, 20, 400])
@pytest.mark.parametrize("limit", [None, 5])
def test_nms_is_the_greedy_one(count, limit):
    random = np.random.default_rng(count)
    xyxy = from_xywh(random.uniform(20, 100, (count, 4)))
    scores = random.integers(0, 50, count)
    assert geometry.nms(xyxy, scores, 0.4, limit).tolist() == greedy_nms(xyxy, scores, 0.4)[:limit]


def test_a_hit_needs_more_than_half():
    assert geometry.hits([[0, 0, 10, 5], [0, 0, 10, 6]], [[0, 0, 10, 10]]).tolist() == [False, True]
    assert geometry.hits([[0, 0, 10, 5]], []).tolist() == [False]


def test_clip():
    assert geometry.clip([[-5, 2, 120, 70]], (100, 50)).tolist() == [[0, 2, 100, 50]]


def test_location_worked_example():
    xyxy = [[0, 0, 20, 10], [30, 10, 70, 30], [20, 0, 40, 10]]
    same = np.equal.outer([0, 0, 1], [0, 0, 1])
    features = geometry.location_features(xyxy, (100, 50), same)
    assert features[0, :5] == pytest.approx([0, 0, 0.2, 0.2, 0.04])
    assert features[0, 5:10] == pytest.approx([1, 0.5, 3, 2.5, 4])
    assert not features[0, 10:].any() and not features[2, 5:].any()


@given(boxes)
def test_location_lists_the_nearest_of_the_category(xyxy):
    category = np.arange(len(xyxy)) % 4 > 0
    features = geometry.location_features(xyxy, (100, 100), np.equal.outer(category, category))
    offsets, middle = geometry.relative_offsets(xyxy), geometry.centres(xyxy)
    assert features.shape == (len(xyxy), 30)
    for i, row in enumerate(features):
        peers = [j for j in range(len(xyxy)) if j != i and category[j] == category[i]]
        nearest = sorted(peers, key=lambda j, i=i: np.square(middle[i] - middle[j]).sum())[:5]
        assert np.array_equal(row[5:], np.pad(offsets[i, nearest].ravel(), (0, 25 - 5 * len(nearest))))
