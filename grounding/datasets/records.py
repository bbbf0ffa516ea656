"""What every dataset reader needs: finding photos, converting boxes and naming bad records."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...kg.errors import InputError
from ..cases import BadCase, Box, Case, first_problem

HELD_OUT = "held-out"

# What a record of the wrong shape raises as it is picked apart.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class PhotoFinder:
    """Looks for a photo under several folders. A photo that is nowhere gets its likeliest path."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self._roots = list(dict.fromkeys(roots))
        self._found: dict[tuple[str, ...], Path] = {}

    def find(self, *names: str) -> Path:
        """The surest name first: it is tried in every folder before the next is."""
        if names not in self._found:
            paths = (root / name for name in names for root in self._roots)
            self._found[names] = next(filter(_is_file, paths), self._roots[0] / names[0])
        return self._found[names]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def coco_number(file_name: str) -> int | None:
    """The image id in a COCO file name, which may carry refer's extra `_<number>`."""
    match = re.search(r"(?<!\d)\d{12}(?!\d)", file_name)
    return int(match[0]) if match else None


def coco_paths(file_name: str) -> list[str]:
    """Where a COCO photo lies under a folder, in the 2014 and 2017 releases."""
    if (number := coco_number(file_name)) is None:
        return [file_name]
    part = "val2014" if "val2014" in file_name else "train2014"
    old, new = f"COCO_{part}_{number:012}.jpg", f"{number:012}.jpg"
    return [old, f"{part}/{old}", new, f"train2017/{new}", f"val2017/{new}", f"{number}.jpg"]


def in_split(label: str | None, wanted: str | None) -> bool:
    """`wanted` may list several. As in refer, "test" takes in "testA", and "testA" takes in "testAB"."""
    if wanted is None:
        return True
    label = _split_name(label or "")
    if wanted == HELD_OUT:
        return label != "train"
    return any(
        label == name or (name[:4] == label[:4] == "test" and name[4:] in label[4:])
        for name in map(_split_name, wanted.split(","))
    )


def _split_name(name: str) -> str:
    return name.strip().lower().replace("validation", "val")


def box_from_xywh(xywh: Sequence[float], label: str | None = None) -> Box:
    """COCO and Visual Genome hold a few boxes with a side of zero; those become one pixel wide."""
    if len(xywh) != 4 or not all(isinstance(value, int | float) for value in xywh) or min(xywh[2:]) < 0:
        raise ValueError(f"a box is four numbers, [x, y, width, height], not {str(xywh)[:80]}")
    x, y, width, height = xywh
    return Box((x, y, x + (width or 1), y + (height or 1)), label)


def describe(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return first_problem(error)
    if isinstance(error, KeyError):
        return f"{error} is missing"
    return str(error)


def case_or_bad(
    build: Callable[[], Case], id: str, place: str, photo_id: str | None = None, split: str | None = None
) -> Case | BadCase:
    try:
        return build()
    except MALFORMED as error:
        return BadCase(id=id, error=f"{place}: {describe(error)}", photo_id=photo_id, split=split)


def read_json(path: Path, expected: type | tuple[type, ...] = dict) -> Any:
    try:
        content = json.loads(path.read_bytes(), object_hook=_without_masks)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error
    if not isinstance(content, expected):
        raise InputError(f"{path}: did not expect a JSON {type(content).__name__} here")
    return content


def _without_masks(record: dict[str, Any]) -> dict[str, Any]:
    """Masks are most of a COCO file, and would take a gigabyte as Python lists."""
    if "bbox" in record or "box" in record:
        record.pop("segmentation", None)
        record.pop("rle", None)
    return record
