"""Making a new case on the photo and boxes of an old one."""

import random
from collections.abc import Sequence

from ..cases import Case

EVERY = "every"
"""The kind of a generated case whose targets are all that fit its phrase."""

_TWIN_SHARE = 0.06
_TWIN_SHARE_WITH_FACT = 0.35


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
