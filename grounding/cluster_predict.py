"""`predict` on a cluster: each batch carries its photos, and their features where this machine has them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..kg import Store, open_store
from ..kg.errors import InputError
from ..kg.progress import track
from ..kg.workers import Workers
from .case_scenes import Candidates
from .cases import BadCase, Case
from .evaluation_runs import error_row, in_order, predict_batch
from .features import PHOTOS_PER_BATCH
from .grounder import DEFAULT_TOP, Grounder
from .owlvit import OwlVit
from .photos import load_photo, portable
from .portable_grounder import PortableGrounder

_CASES_PER_BATCH = 128

Row = dict[str, Any]


class _Batch(NamedTuple):
    cases: dict[int, Case | BadCase]  # By place in the input.
    features: dict[str, bytes]
    failed: dict[int, Row]  # Cases whose photo could not be read.


@dataclass
class _Predict:
    portable: PortableGrounder
    device: str | None
    candidates: Candidates
    top: int

    @cached_property
    def _grounder(self) -> Grounder:
        return self.portable.load(self.device)

    def __call__(self, batch: _Batch) -> dict[int, Row]:
        OwlVit("cpu").keep(batch.features)
        rows = predict_batch(self._grounder, list(batch.cases.values()), self.candidates, self.top)
        return batch.failed | dict(zip(batch.cases, rows, strict=True))


def predict_on(
    workers: Workers,
    cases: Sequence[Case | BadCase],
    candidates: Candidates,
    top: int = DEFAULT_TOP,
    *,
    kb: str | Path | Store | None = None,
    model: str | Path | None = None,
    device: str | None = None,
) -> Iterator[Row]:
    """The rows of `predict`, in input order, by the knowledge base as it stands at the start."""
    device = workers.choose_device(device)
    usable = [case for case in cases if isinstance(case, Case)] if candidates == "labelled" else []
    labels = {box.label for case in usable for box in case.candidates if box.label}
    task = _Predict(PortableGrounder(open_store(kb), model, labels), device, candidates, top)
    groups = list(_groups(cases))
    answers = workers.map(task, (_batch(cases, group) for group in groups), device)
    answers = (rows for rows, _ in zip(answers, track(groups, "Grounding"), strict=True))
    return in_order(row for rows in answers for row in rows.items())


def _groups(cases: Sequence[Case | BadCase]) -> Iterator[list[int]]:
    """The places of each batch's cases. Those of one photo stay together where they fit."""
    by_photo: dict[object, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        by_photo[case.image if isinstance(case, Case) else None].append(index)
    photos = list(by_photo.values())
    for first in range(0, len(photos), PHOTOS_PER_BATCH):
        indices = [index for members in photos[first : first + PHOTOS_PER_BATCH] for index in members]
        for start in range(0, len(indices), _CASES_PER_BATCH):
            yield indices[start : start + _CASES_PER_BATCH]


def _batch(cases: Sequence[Case | BadCase], indices: list[int]) -> _Batch:
    batch, cache = _Batch({}, {}, {}), OwlVit("cpu")
    files: dict[Path | bytes, bytes] = {}
    for index in indices:
        case = cases[index]
        if isinstance(case, Case) and case.image is not None:
            try:
                files[case.image] = files.get(case.image) or portable(case.image)
            except InputError as error:
                batch.failed[index] = error_row(case, str(error))
                continue
            case = case.model_copy(update={"image": files[case.image]})
        batch.cases[index] = case
    for file in files.values():
        with suppress(InputError):  # The worker reports what is wrong with it.
            digest = load_photo(file).digest
            if packed := cache.cached(digest):
                batch.features[digest] = packed
    return batch
