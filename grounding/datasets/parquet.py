"""The Parquet copies of the RefCOCO family on Hugging Face. They hold the target's box and no candidates."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...kg.errors import InputError
from ..cases import BadCase, Box, Case
from .records import PhotoFinder, box_from_xywh, case_or_bad, coco_number, coco_paths, in_split

_LMMS_COLUMNS = ("answer", "bbox", "image", "file_name")
_JXU_COLUMNS = ("sentences", "bbox", "raw_anns", "raw_image_info", "image_path", "split")


def read_parquet(
    files: Sequence[Path], split: str | None, image_roots: Sequence[Path]
) -> Iterator[Case | BadCase]:
    photos = PhotoFinder([*image_roots, files[0].parent, files[0].absolute().parent.parent])
    embedded: dict[bytes, bytes] = {}
    for path in files:
        try:
            with pq.ParquetFile(path) as file:
                columns = set(file.schema_arrow.names)
                # Both call a column "bbox": xywh in one, xyxy in the other.
                if columns.issuperset(_JXU_COLUMNS):
                    yield from _jxu_cases(path, file, split, photos)
                elif columns.issuperset(_LMMS_COLUMNS):
                    yield from _lmms_cases(path, file, split, embedded)
                else:
                    raise InputError(f"{path}: has the columns of neither lmms-lab's nor jxu124's RefCOCO")
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path}: not a readable Parquet file ({error})") from error


def _rows(file: pq.ParquetFile, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    batches = file.iter_batches(batch_size=128, columns=list(columns))
    return enumerate(row for batch in batches for row in batch.to_pylist())


def _photo_id(file_name: str | None) -> str | None:
    number = coco_number(file_name or "")
    return None if number is None else f"coco:{number}"


def _lmms_cases(
    path: Path, file: pq.ParquetFile, split: str | None, embedded: dict[bytes, bytes]
) -> Iterator[Case | BadCase]:
    named = re.search(r"train|val|test[AB]?", path.name) or re.match(r"train|val|test[AB]?", path.parent.name)
    label = named[0] if named else None
    if not in_split(label, split):
        return

    def build(row: dict[str, Any], expression: str, id: str) -> Case:
        content = row["image"]["bytes"]
        return Case(
            id=id,
            expression=expression,
            # Every referent of a photo carries its own copy.
            image=embedded.setdefault(content, content),
            photo_id=_photo_id(row["file_name"]),
            target_boxes=[box_from_xywh(row["bbox"]).xyxy],
            source="lmms-lab",
            split=label,
        )

    for number, row in _rows(file, _LMMS_COLUMNS):
        for index, expression in enumerate(row["answer"] or [""]):
            id, place = f"{path.stem}:{number}-{index}", f"{path}: row {number}"
            yield case_or_bad(
                partial(build, row, expression, id), id, place, _photo_id(row["file_name"]), label
            )


def _jxu_cases(
    path: Path, file: pq.ParquetFile, split: str | None, photos: PhotoFinder
) -> Iterator[Case | BadCase]:
    def build(row: dict[str, Any], sentence: dict[str, str], id: str) -> Case:
        image = json.loads(row["raw_image_info"])
        return Case(
            id=id,
            expression=sentence.get("sent") or sentence["raw"],
            image=photos.find(image["file_name"], row["image_path"], *coco_paths(image["file_name"])),
            photo_id=_photo_id(row["image_path"]),
            width=image.get("width"),
            height=image.get("height"),
            target_boxes=[Box(row["bbox"]).xyxy],
            source="jxu124",
            split=row["split"],
        )

    for number, row in _rows(file, [column for column in _JXU_COLUMNS if column != "raw_anns"]):
        for index, sentence in enumerate((row["sentences"] or [{}]) if in_split(row["split"], split) else ()):
            id, place = f"{path.stem}:{number}-{index}", f"{path}: row {number}"
            photo_id = _photo_id(row["image_path"])
            yield case_or_bad(partial(build, row, sentence, id), id, place, photo_id, row["split"])
