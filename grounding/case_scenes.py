"""From cases to scenes, the same way for training and for evaluation."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from ..kg.errors import InputError
from . import geometry
from .cases import BadCase, Box, Case
from .knowledge import Knowledge
from .photos import load_photo
from .scene import Observer, Scene

Candidates: TypeAlias = Literal["labelled", "boxes", "detected"]

_SHAPE_TOLERANCE = 0.05


def by_scene(cases: Sequence[Case | BadCase], candidates: Candidates) -> list[dict[int, Case]]:
    """The cases that one scene serves, each by its place in `cases`. Bad cases are left out."""
    groups: dict[object, dict[int, Case]] = defaultdict(dict)
    for index, case in enumerate(cases):
        if isinstance(case, Case):
            boxes = () if candidates == "detected" else [(box.xyxy, box.label) for box in case.candidates]
            groups[case.image, case.size, *boxes][index] = case
    return list(groups.values())


def scene_of(case: Case, candidates: Candidates, observer: Observer, knowledge: Knowledge) -> Scene:
    """A case that has no boxes gets the detector's."""
    photo = None if case.image is None else load_photo(case.image, observer.detector.longest_side)
    if photo and case.size:
        (width, height), (real_width, real_height) = case.size, photo.size
        # A scaled copy is fine. Another shape is another photo, or boxes drawn before its EXIF rotation.
        if abs(width * real_height / (height * real_width) - 1) > _SHAPE_TOLERANCE:
            raise InputError(
                f"{photo.name}: is shown {real_width} x {real_height}, but the case says {width} x {height}"
            )
    boxes = [] if candidates == "detected" else case.candidates
    if candidates == "boxes":
        boxes = [Box(box.xyxy) for box in boxes]
    return observer.look(knowledge, photo, boxes or None, case.size)


def right_boxes(scene: Scene, case: Case) -> np.ndarray:
    """(candidates,) bool: those of the case's scene that count as an answer."""
    if scene.given and case.targets is not None:
        return np.isin(np.arange(len(scene.boxes)), case.targets)
    return geometry.hits(scene.boxes, case.target_boxes)
