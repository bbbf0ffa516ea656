"""Targets guessed from a phrase's own words, for weak supervision.

As in EARN's entity enhancement, the subject word picks the boxes that could be meant. A side word then
narrows them to one. Where several are left, any counts as right, and training finds what is consistent.
"""

from collections.abc import Sequence

import numpy as np

from .. import geometry
from ..cases import Case
from ..knowledge import Knowledge
from ..parser import Parse, parse
from ..parser_words import CLOTHES, PEOPLE
from .cases import asking
from .spatial import fractions, ordering

_SIMILAR = 0.45
# People seldom refer to a box that is small beside the largest of its kind.
_NOTICED = 0.3


def pseudo_labelled(cases: Sequence[Case], knowledge: Knowledge) -> list[Case]:
    parses = [parse(case.expression) for case in cases]
    subjects = [_subject(parsed) for parsed in parses]
    names = sorted({*subjects, *(box.label or "" for case in cases for box in case.candidates)})
    vectors = dict(zip(names, knowledge.keys.encoder.encode_cached(names), strict=True))
    labelled = []
    for case, parsed, subject in zip(cases, parses, subjects, strict=True):
        labels, boxes = [box.label or "" for box in case.candidates], fractions(case)
        areas = geometry.areas(boxes)
        similarity = np.array([vectors[label] for label in labels]) @ vectors[subject]
        if subject and similarity.max() > _SIMILAR:
            label = labels[similarity.argmax()]
        elif not parsed.purpose and len(parsed.words) <= 5:
            # "Left one" is of the kind that the photo has several large boxes of.
            label = max(
                sorted(set(labels)), key=lambda label: np.sort([0, *areas[np.equal(labels, label)]])[-2]
            )
        else:
            continue
        peers = np.flatnonzero(np.equal(labels, label))
        peers = peers[areas[peers] >= _NOTICED * areas[peers].max()]
        rank, origin = parsed.ordinal or (1, " ".join(parsed.location))
        if origin:
            peers = peers[np.argsort(ordering(boxes[peers], origin))][[min(rank, len(peers)) - (rank > 0)]]
        labelled.append(asking(case, case.expression, peers.tolist()).model_copy(update={"kind": None}))
    return labelled


def _subject(parsed: Parse) -> str:
    if parsed.generic:
        return ""
    return "person" if parsed.subject[-1] in PEOPLE | CLOTHES else " ".join(parsed.subject)
