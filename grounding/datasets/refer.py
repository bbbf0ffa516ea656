"""RefCOCO, RefCOCO+, RefCOCOg and RefCLEF in the layout of the refer toolkit."""

import io
import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

from ...kg.errors import InputError
from ..cases import BadCase, Box, Case
from .records import (
    MALFORMED,
    PhotoFinder,
    box_from_xywh,
    case_or_bad,
    coco_paths,
    describe,
    in_split,
    read_json,
)

# These keep each photo in one split, which the google schemes do not.
_PREFERRED_SCHEMES = ("unc", "umd")


class _PlainUnpickler(pickle.Unpickler):
    """Loads containers, strings and numbers. With no globals, a pickle cannot run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only plain data is loaded")


def find_refs(folder: Path, scheme: str | None) -> Path:
    """The `refs(<scheme>).p` file of a dataset's folder."""
    files = {path.name[5:-3]: path for path in sorted(folder.glob("refs(*).p"))}
    name = scheme.lower() if scheme else next(name for name in (*_PREFERRED_SCHEMES, *files) if name in files)
    if name not in files:
        raise InputError(f"{folder}: no split scheme {scheme!r}; it has {', '.join(files)}")
    return files[name]


def read_refer(refs_file: Path, split: str | None, image_roots: Sequence[Path]) -> Iterator[Case | BadCase]:
    refs, folder = _load_refs(refs_file), refs_file.absolute().parent
    instances = read_json(folder / "instances.json")
    try:
        images = {str(image["id"]): image for image in instances["images"]}
        names = {category["id"]: category["name"] for category in instances["categories"]}
        annotations = defaultdict(dict)
        for annotation in instances["annotations"]:
            annotations[str(annotation["image_id"])][str(annotation["id"])] = annotation
        is_coco = any("coco" in image["file_name"].lower() for image in images.values())
    except MALFORMED as error:
        raise InputError(f"{folder / 'instances.json'}: {describe(error)}") from error
    is_coco = is_coco or "coco" in folder.name.lower()
    beside = folder.parent / "images"
    photos = PhotoFinder([*image_roots, beside / ("mscoco/images" if is_coco else "saiapr_tc-12"), beside])

    @cache
    def box_of(image: str, id: str) -> Box:
        annotation = annotations[image][id]
        return box_from_xywh(annotation["bbox"], names.get(annotation.get("category_id")))

    def build(ref: dict[str, Any], sentence: dict[str, Any], id: str, photo_id: str) -> Case:
        image, target = str(ref["image_id"]), str(ref["ann_id"])
        if image not in images or target not in annotations[image]:
            raise ValueError(f"annotation {target} of image {image} is not in instances.json")
        ids = [id for id, found in annotations[image].items() if id == target or not found.get("iscrowd")]
        # The ref's own file_name names no file.
        name = images[image]["file_name"]
        return Case(
            id=id,
            expression=sentence.get("sent") or sentence["raw"],
            image=photos.find(name, *(coco_paths(name) if is_coco else _clef_paths(int(image)))),
            photo_id=photo_id,
            width=images[image].get("width"),
            height=images[image].get("height"),
            candidates=[box_of(image, id) for id in ids],
            targets=[ids.index(target)],
            source=f"{folder.name} ({refs_file.name[5:-3]})",
            split=ref["split"],
        )

    for number, ref in enumerate(refs):
        place = f"{refs_file}: ref {number}"
        try:
            label, sentences = str(ref["split"]), list(ref["sentences"])
            photo_id = f"{'coco' if is_coco else 'saiapr'}:{ref['image_id']}"
        except MALFORMED as error:
            yield BadCase(id=f"ref {number}", error=f"{place}: {describe(error)}")
            continue
        for index, sentence in enumerate(sentences if in_split(label, split) else ()):
            id = f"{ref.get('ref_id', number)}-{index}"
            yield case_or_bad(partial(build, ref, sentence, id, photo_id), id, place, photo_id, label)


def _clef_paths(number: int) -> list[str]:
    return [f"{number // 1000:02}/images/{number}.jpg", f"{number}.jpg"]


def _load_refs(path: Path) -> list[Any]:
    try:
        # The files were written by Python 2.
        refs = _PlainUnpickler(io.BytesIO(path.read_bytes()), encoding="latin1").load()
    except (pickle.UnpicklingError, OSError, EOFError, MemoryError, *MALFORMED) as error:
        raise InputError(f"{path}: cannot read this pickle: {error}") from error
    if not isinstance(refs, list):
        raise InputError(f"{path}: expected a list of refs")
    return refs
