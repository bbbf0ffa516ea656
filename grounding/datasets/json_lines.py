"""JSON Lines: kbground's own cases, one a line, and ReCLIP's, one referent a line."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from ...kg.errors import InputError, LimitError
from ..cases import BadCase, Box, Case
from .records import MALFORMED, PhotoFinder, box_from_xywh, coco_paths, describe

MAX_LINE_LENGTH = 4 * 2**20

_COPIED = ("width", "height", "source")
_LABELS = ("targets", "target_boxes", "fact", "kind")


def read_json_lines(path: Path, photos: PhotoFinder, labels: bool) -> Iterator[Case | BadCase]:
    known: dict[str, list[Box]] = {}
    for number, line in _lines(path):
        record: dict[str, Any] = {"id": f"{path.name}:{number}"}
        try:
            record |= _fields(line)
            if "anns" in record and "sentences" in record:
                yield from _reclip_cases(record, photos)
            else:
                yield _case(record, photos, known, _COPIED + _LABELS if labels else _COPIED)
        except MALFORMED as error:
            yield BadCase(
                id=str(record["id"]),
                error=f"{path}:{number}: {describe(error)}",
                photo_id=_photo_id(record),
                split=_split(record),
            )


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise LimitError(f"{path}:{number}: the line is over {MAX_LINE_LENGTH >> 20} MB long")
                if not line.isspace():
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _fields(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line.encode())
    except UnicodeError:
        raise ValueError("the line is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg}, column {error.pos + 1})") from None
    if not isinstance(record, dict):
        raise ValueError("expected one JSON object on each line")
    return {key.strip().lower(): value for key, value in record.items() if value is not None}


def _photo_id(record: dict[str, Any]) -> str | None:
    if "photo_id" in record:
        return str(record["photo_id"])
    number = str(record.get("image_id", "")).removesuffix(".0")
    return f"coco:{number.lstrip('0') or 0}" if number.isdigit() else None


def _split(record: dict[str, Any]) -> str | None:
    split = record.get("split", record.get("source_split"))
    return None if split is None else str(split)


def _candidate(candidate: Any) -> Box:
    if isinstance(candidate, dict):
        candidate = {key.lower(): value for key, value in candidate.items()}
    if not isinstance(candidate, dict) or not ("box" in candidate or "xyxy" in candidate):
        raise ValueError('a candidate needs "box": [x, y, width, height] or "xyxy"')
    label = candidate.get("category", candidate.get("label"))
    return box_from_xywh(candidate["box"], label) if "box" in candidate else Box(candidate["xyxy"], label)


def _candidates(written: Any, known: dict[str, list[Box]]) -> list[Box]:
    """The cases of one photo repeat its boxes, which would be most of a file's time and memory."""
    if (key := repr(written)) not in known:
        known[key] = [_candidate(candidate) for candidate in written]
    return known[key]


def _case(
    record: dict[str, Any], photos: PhotoFinder, known: dict[str, list[Box]], copied: tuple[str, ...]
) -> Case:
    image = record.get("image")
    if image is not None and not (image and isinstance(image, str)):
        raise ValueError("image must be a path or null")
    return Case(
        id=str(record["id"]),
        expression=record["expression"],
        image=photos.find(image, image.replace("\\", "/"), PureWindowsPath(image).name) if image else None,
        photo_id=_photo_id(record),
        split=_split(record),
        candidates=_candidates(record.get("candidates", ()), known),
        **{field: record[field] for field in copied if field in record},
    )


def _reclip_cases(record: dict[str, Any], photos: PhotoFinder) -> list[Case]:
    wanted = record["ann_id"] if isinstance(record["ann_id"], list) else [record["ann_id"]]
    ids = [str(annotation["id"]) for annotation in record["anns"]]
    if not (targets := [ids.index(str(id)) for id in wanted if str(id) in ids]):
        raise ValueError("ann_id is not among anns")
    name = record["file_name"]
    return [
        Case(
            id=f"{record['id']}-{number}",
            expression=sentence["raw"],
            image=photos.find(name, *coco_paths(name)),
            photo_id=_photo_id(record) if "coco" in name.lower() else None,
            candidates=[box_from_xywh(annotation["bbox"]) for annotation in record["anns"]],
            targets=targets,
            source="reclip",
        )
        for number, sentence in enumerate(record["sentences"])
    ]
