"""Making a new case on the photo and boxes of an old one."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from ..cases import Case

EVERY = "every"
"""The kind of a generated case whose targets are all that fit its phrase."""
GUESSED = "guessed"
"""The kind of a case whose targets were guessed from its phrase."""

_TWIN_SHARE = 0.06
_TWIN_SHARE_WITH_FACT = 0.35


class Clue(NamedTuple):
    """Words to put before and after a description of the kind of object, and the box that they single out."""

    before: str
    after: str
    target: int


def with_clue(request: str, clue: Clue, rng: random.Random) -> str:
    request = request.rstrip("?")
    if request.startswith("the ") and (clue.before or rng.random() < 0.4):
        _, head, *rest = request.split()
        if rest[:1] in (["that"], ["for"], ["you"], ["with"], ["used"]) and rng.random() < 0.3:
            return tidy(f"the {clue.before} {head} {clue.after} {' '.join(rest)}")
        return tidy(f"the {clue.before} {request[4:]} {clue.after}")
    if not clue.before and rng.random() < 0.4:
        return tidy(f"{request}, {clue.after}")
    return tidy(f"{request}, the {clue.before} one {clue.after}")


def tidy(phrase: str) -> str:
    return " ".join(phrase.split())


def asking(layout: Case, phrase: str, targets: Sequence[int], fact: str | None = None) -> Case:
    boxes = [layout.candidates[target].xyxy for target in targets]
    return layout.model_copy(
        update={
            "expression": phrase,
            "targets": list(targets),
            "target_boxes": boxes,
            "fact": fact,
            "kind": EVERY,
        }
    )


def boxes_called(layout: Case, label: str | None) -> list[int]:
    return [index for index, box in enumerate(layout.candidates) if box.label == label]


def absent_twins(cases: Sequence[Case], rng: random.Random) -> list[Case]:
    """Real phrases, asked of photos that lack their object."""
    photos = [case for case in cases if case.image]
    twins = []
    for case in cases:
        if case.targets and rng.random() < (_TWIN_SHARE_WITH_FACT if case.fact else _TWIN_SHARE):
            other = rng.choice(photos if case.image else cases)
            if not boxes_called(other, case.candidates[case.targets[0]].label):
                twins.append(asking(other, case.expression, []))
    return twins
