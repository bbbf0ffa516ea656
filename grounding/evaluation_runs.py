"""Grounding many cases, with one look at each photo."""

import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..kg.errors import InputError
from ..kg.progress import progress_bar
from .case_scenes import Candidates, by_scene, scene_of
from .cases import BadCase, Case
from .grounder import DEFAULT_TOP, Grounder
from .scene import Scene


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
    yield from ((index, case.error) for index, case in enumerate(cases) if isinstance(case, BadCase))

    def look(group: dict[int, Case]) -> Scene | str:
        case = next(iter(group.values()))
        if candidates != "detected" and not case.candidates:
            return "the case has no candidate boxes"
        try:
            return scene_of(case, candidates, grounder.tools.observer, grounder.knowledge())
        except InputError as error:
            return str(error)

    groups = by_scene(cases, candidates)
    with progress_bar("Grounding", sum(map(len, groups))) as advance, ThreadPoolExecutor(1) as pool:
        ahead = None
        for group, following in zip(groups, [*groups[1:], None], strict=False):
            # The first look may download and export models; in this thread, that can be interrupted.
            scene = ahead.result() if ahead else look(group)
            ahead = pool.submit(look, following) if following else None
            for index in group:
                yield index, scene
                advance(1)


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
        if index == position:
            yield row
            position += 1
        else:
            # In a shuffled file nearly all rows wait, and as text they take a fraction of the memory.
            waiting[index] = json.dumps(row)
        while position in waiting:
            yield json.loads(waiting.pop(position))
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
