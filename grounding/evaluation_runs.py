"""Grounding many cases, with one look at each photo."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..kg.errors import InputError
from ..kg.progress import progress_bar
from .cases import BadCase, Case
from .grounder import DEFAULT_TOP, Grounder
from .photos import load_photo
from .presets.base import Candidates
from .scene import Scene

_SHAPE_TOLERANCE = 0.05


def choose_candidates(cases: Sequence[Case | BadCase], wanted: Candidates | None) -> Candidates:
    """By default, the data's boxes and labels if it has any."""
    usable = [case for case in cases if isinstance(case, Case)]
    has_boxes = any(case.candidates for case in usable)
    if usable and not has_boxes and wanted in ("labelled", "boxes"):
        raise InputError("these cases have no candidate boxes: use --candidates detected")
    return wanted or ("labelled" if has_boxes else "detected")


def scenes(
    grounder: Grounder, cases: Sequence[Case | BadCase], candidates: Candidates
) -> Iterator[tuple[int, Scene | str]]:
    """Each case's index with its scene, or with the reason why it has none, photo by photo.

    A thread reads and looks at the next photo meanwhile. A photo in the feature cache is not decoded.
    """
    groups: dict[object, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        if isinstance(case, BadCase):
            yield index, case.error
        else:
            groups[case.image, case.size, () if candidates == "detected" else tuple(case.candidates)].append(
                index
            )

    def look(indices: list[int]) -> Scene | str:
        case = cases[indices[0]]
        assert isinstance(case, Case)
        try:
            return _look(grounder, case, candidates)
        except InputError as error:
            return str(error)

    members = list(groups.values())
    with progress_bar("Grounding", sum(map(len, members))) as advance, ThreadPoolExecutor(1) as pool:
        ahead = None
        for indices, following in zip(members, [*members[1:], None], strict=False):
            # The first look may download and export models; in this thread, that can be interrupted.
            scene = ahead.result() if ahead else look(indices)
            ahead = pool.submit(look, following) if following else None
            for index in indices:
                yield index, scene
                advance(1)


def _look(grounder: Grounder, case: Case, candidates: Candidates) -> Scene:
    if candidates != "detected" and not case.candidates:
        raise InputError("the case has no candidate boxes")
    photo = (
        None if case.image is None else load_photo(case.image, grounder.tools.observer.detector.longest_side)
    )
    if photo and case.size:
        (width, height), (real_width, real_height) = case.size, photo.size
        # A scaled copy is fine. Another shape is another photo, or boxes drawn before its EXIF rotation.
        if abs(width * real_height / (height * real_width) - 1) > _SHAPE_TOLERANCE:
            raise InputError(
                f"{photo.name}: is shown {real_width} x {real_height}, but the case says {width} x {height}"
            )
    boxes = {"labelled": case.candidates, "boxes": [box.xyxy for box in case.candidates], "detected": None}
    return grounder.look(photo, boxes[candidates], size=case.size)


def predict(
    grounder: Grounder, cases: Sequence[Case | BadCase], candidates: Candidates, top: int = DEFAULT_TOP
) -> Iterator[dict[str, Any]]:
    """One JSON row for each case, in input order. A bad case gets a row with `error` and no matches."""
    looked = scenes(grounder, cases, candidates)
    return in_order((index, _row(grounder, cases[index], scene, top)) for index, scene in looked)


def in_order(rows: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[dict[str, Any]]:
    """Each numbered row, as soon as all before it have come."""
    waiting, position = {}, 0
    for index, row in rows:
        waiting[index] = row
        while position in waiting:
            yield waiting.pop(position)
            position += 1


def predict_batch(
    grounder: Grounder, cases: Sequence[Case | BadCase], candidates: Candidates, top: int = DEFAULT_TOP
) -> list[dict[str, Any]]:
    """The unit of work for a cluster: cases and rows are plain data, and batches are independent."""
    return list(predict(grounder, cases, candidates, top))


def error_row(case: Case | BadCase, error: str) -> dict[str, Any]:
    phrase = case.expression if isinstance(case, Case) else None
    return {"id": case.id, "phrase": phrase, "found": False, "matches": [], "error": error}


def _row(grounder: Grounder, case: Case | BadCase, scene: Scene | str, top: int) -> dict[str, Any]:
    if isinstance(scene, str):
        return error_row(case, scene)
    assert isinstance(case, Case)
    return {"id": case.id, **grounder.ground(scene, case.expression, top=top).model_dump(mode="json")}
