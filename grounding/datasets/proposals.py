"""Another detector's boxes in place of a dataset's own candidates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...kg.errors import InputError
from ..cases import BadCase, Box, Case
from ..geometry import hits
from .records import MALFORMED, box_from_xywh, describe, read_json

MAX_PROPOSALS = 100

# By category id, from 1; COCO left some ids unused.
_COCO_NAMES = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,backpack,umbrella,,,"
    "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"
    "surfboard,tennis racket,bottle,,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,"
    "broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,"
    "mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,"
    "teddy bear,hair drier,toothbrush"
)


def read_proposals(
    path: str | Path, categories: str | Path | None = None, min_score: float = 0.0
) -> dict[str, list[Box]]:
    """The best boxes of each image id, from COCO results or MAttNet's or ReCLIP's detections.

    `categories` is a COCO instances file that names the category ids; by default they are COCO's own.
    """
    names = _category_names(categories)
    scored: dict[str, list[tuple[float, Box]]] = defaultdict(list)
    content, number = read_json(Path(path), (list, dict)), 0
    try:
        for detection in _detections(content):
            if (score := float(detection.get("score", 1))) >= min_score:
                label = detection.get("category_name") or names.get(detection.get("category_id"))
                box = box_from_xywh(detection.get("box") or detection["bbox"], label)
                scored[str(detection["image_id"])].append((score, box))
            number += 1
    except MALFORMED as error:
        raise InputError(f"{path}: detection {number}: {describe(error)}") from error
    return {
        image: [box for _, box in sorted(boxes, key=lambda pair: -pair[0])[:MAX_PROPOSALS]]
        for image, boxes in scored.items()
    }


def with_proposals(cases: Iterable[Case | BadCase], proposals: dict[str, list[Box]]) -> list[Case | BadCase]:
    """Swap in the proposals. `targets` become those that hit a target box, so there may be none."""
    swapped = [_with_boxes(case, proposals) if isinstance(case, Case) else case for case in cases]
    usable = [case for case in swapped if isinstance(case, Case)]
    # Cases with no boxes at all would be handed to kbground's own detector.
    if usable and not any(case.candidates for case in usable):
        raise InputError("no proposal is for a photo of these cases: check the image ids and the least score")
    return swapped


def _with_boxes(case: Case, proposals: dict[str, list[Box]]) -> Case:
    keys = [(case.photo_id or "").partition(":")[2], case.image.stem if isinstance(case.image, Path) else ""]
    if case.source == "kbref":  # Its photo ids may have been translated to COCO's.
        keys = keys[1:]
    boxes = next((proposals[key] for key in keys if key in proposals), [])
    right = hits([box.xyxy for box in boxes], case.target_boxes).nonzero()[0].tolist()
    targets = right if case.target_boxes else case.targets
    return case.model_copy(update={"candidates": boxes, "targets": targets})


def _detections(content: Any) -> Iterator[dict[str, Any]]:
    if isinstance(content, list):
        return iter(content)
    if "dets" in content:
        return iter(content["dets"])
    return ({"image_id": image, "box": box} for image, boxes in content.items() for box in boxes)


def _category_names(path: str | Path | None) -> dict[Any, str]:
    if path is None:
        return dict(enumerate(_COCO_NAMES.split(","), 1))
    content = read_json(Path(path))
    try:
        return {category["id"]: category["name"] for category in content["categories"]}
    except MALFORMED as error:
        raise InputError(f"{path}: {describe(error)}") from error
