"""Targets guessed from a phrase's own words, for weak supervision.

As in EARN's entity enhancement, the subject word picks the boxes that could be meant. A side word and
size then narrow them. Where several are left, any counts as right, and training finds what is consistent.
"""

from collections.abc import Sequence

import numpy as np

from .. import geometry
from ..cases import Case
from ..knowledge import Knowledge
from ..parser import Parse, parse
from ..parser_words import CLOTHES, PEOPLE
from .cases import GUESSED, asking
from .spatial import fractions, ordering

_SIMILAR = 0.45
# What a box gains by the likeness of its label, by lying towards the side named, and by the log of its area.
_BY_NAME, _BY_SIDE, _BY_AREA = 20, 8, 2
# People seldom refer to a small box, and among large ones they have no favourite.
_NOTICED = 0.1
_CLOSE_BEHIND = 1.0


def pseudo_labelled(cases: Sequence[Case], knowledge: Knowledge) -> list[Case]:
    parses = [parse(case.expression) for case in cases]
    subjects = [_subject(parsed) for parsed in parses]
    names = sorted({*subjects, *(box.label or "" for case in cases for box in case.candidates)})
    vectors = dict(zip(names, knowledge.keys.encoder.encode_cached(names), strict=True))
    labelled = []
    for case, parsed, subject in zip(cases, parses, subjects, strict=True):
        labels, boxes = [box.label or "" for box in case.candidates], fractions(case)
        similarity = np.array([vectors[label] for label in labels]) @ vectors[subject] * bool(subject)
        if similarity.max() <= _SIMILAR and (parsed.purpose or len(parsed.words) > 5):
            continue
        scores = _BY_NAME * similarity.clip(min=_SIMILAR - 0.1) + _BY_AREA * np.log(
            geometry.areas(boxes).clip(1e-6, _NOTICED)
        )
        rank, origin = parsed.ordinal or (1, " ".join(parsed.location))
        # "Left one" is of a kind that the photo has several of.
        scores += [min(labels.count(label), 2) for label in labels]
        if origin and rank != 1:
            peers = np.flatnonzero(scores > scores.max() - 2 * _CLOSE_BEHIND)
            peers = peers[np.argsort(ordering(boxes[peers], origin))][[min(rank, len(peers)) - (rank > 0)]]
        else:
            scores -= _BY_SIDE * ordering(boxes, origin) if origin else 0
            peers = np.flatnonzero(scores > scores.max() - _CLOSE_BEHIND * (0.3 if origin else 1))
        labelled.append(asking(case, case.expression, peers.tolist()).model_copy(update={"kind": GUESSED}))
    return labelled


def _subject(parsed: Parse) -> str:
    if parsed.generic:
        return ""
    return "person" if parsed.subject[-1] in PEOPLE | CLOTHES else " ".join(parsed.subject)
