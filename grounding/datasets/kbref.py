"""KB-Ref (Wang et al. 2020): a folder of JSON files about Visual Genome photos."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from ..cases import BadCase, Box, Case
from .records import PhotoFinder, box_from_xywh, case_or_bad, in_split, read_json

_PADDING = "-1"
_PHOTO_FOLDERS = ("", "images/", "VG_100K/", "VG_100K_2/")


def read_kbref(folder: Path, split: str | None, image_roots: Sequence[Path]) -> Iterator[Case | BadCase]:
    expressions, candidates, objects, sizes = (
        read_json(folder / f"{name}.json") for name in ("expression", "candidate", "objects", "image")
    )
    splits = {
        str(image): name
        for name in ("test", "val", "train")
        if name != "test" or (folder / "test.json").exists()
        for image in read_json(folder / f"{name}.json", (list, dict))
    }
    photos = PhotoFinder([*image_roots, folder])
    coco_ids = _coco_ids([folder, *image_roots, *(root.parent for root in image_roots)])

    @cache
    def boxes_of(image: str) -> dict[str, Box]:
        if image not in candidates:
            raise ValueError(f"image {image} is not in candidate.json")
        boxes = {}
        for id in map(str, candidates[image]):
            if id == _PADDING:
                continue
            if id not in objects.get(image, ()):
                raise ValueError(f"object {id} is not in objects.json")
            category, _name, *xywh = objects[image][id]
            boxes[id] = box_from_xywh(xywh, category.partition(".")[0].lower().replace("_", " "))
        return boxes

    def build(key: str, photo_id: str, label: str) -> Case:
        image, _, target = key.partition("_")
        boxes = boxes_of(image)
        if target not in boxes:
            raise ValueError(f"object {target} is not a candidate of image {image}")
        if not isinstance(expressions[key], list):
            raise ValueError("expected [expression, fact]")
        expression, fact, *_ = expressions[key]
        width, height = sizes.get(image, (None, None))
        return Case(
            id=key,
            expression=expression,
            image=photos.find(*(f"{place}{image}.jpg" for place in _PHOTO_FOLDERS)),
            photo_id=photo_id,
            width=width,
            height=height,
            candidates=list(boxes.values()),
            targets=[list(boxes).index(target)],
            fact=fact or None,
            source="kbref",
            split=label,
        )

    for key in expressions:
        image = key.partition("_")[0]
        # The official code, too, sends to test whatever is in neither train nor val.
        if in_split(label := splits.get(image, "test"), split):
            photo_id = f"coco:{coco_ids[image]}" if image in coco_ids else f"visual_genome:{image}"
            place = f"{folder / 'expression.json'}: {key}"
            yield case_or_bad(partial(build, key, photo_id, label), key, place, photo_id, label)


def _coco_ids(folders: Sequence[Path]) -> dict[str, int]:
    """Half of Visual Genome's photos are COCO's, and its image_data.json says which."""
    for path in (folder / "image_data.json" for folder in folders):
        if path.is_file():
            records = (record for record in read_json(path, list) if isinstance(record, dict))
            return {
                str(record.get("image_id", record.get("id"))): record["coco_id"]
                for record in records
                if record.get("coco_id")
            }
    return {}
