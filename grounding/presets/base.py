"""What a preset gives to the one trainer and the one `Grounder`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel

from ...retrieval.encoder import SentenceEncoder
from ..ablation import Ablation
from ..cases import Case
from ..knowledge import Knowledge
from ..photos import load_photo
from ..results import Evidence
from ..scene import Observer, Scene

if TYPE_CHECKING:
    import torch

Arrays: TypeAlias = dict[str, np.ndarray]
Supervision: TypeAlias = Literal["boxes", "weak"]
Candidates: TypeAlias = Literal["labelled", "boxes", "detected"]

# A case ready for training. It gathers its arrays when called, so that cases share their large tables.
Example: TypeAlias = Callable[[], Arrays]


@dataclass(frozen=True)
class Verdict:
    """A model's view of every candidate of a scene, for one phrase."""

    scores: np.ndarray  # (candidates,): the chance that each is the object meant
    fits: np.ndarray  # (candidates,) bool: those that fit the phrase, when several may
    found: bool
    cues: np.ndarray  # subject, location, context; they sum to one
    label: Callable[[int], str]
    evidence: Callable[[int, int | None], list[Evidence]]
    """(candidate, limit) -> the facts retrieved for it, the most attended first."""


@dataclass(frozen=True)
class Tools:
    """The frozen parts that all presets share."""

    observer: Observer
    encoder: SentenceEncoder
    device: str


class Preset(ABC):
    """Turns scenes and phrases into a network's inputs, and its outputs into a verdict.

    Arrays are flat and ragged: `collate` joins cases by concatenating them. Nothing but `network` needs torch.
    """

    Settings: ClassVar[type[BaseModel]]
    """All that is needed to build the network again; saved with the weights."""

    INDEXES: ClassVar[Mapping[str, str]]
    """For each array of row numbers, the array whose rows it numbers."""

    def __init__(self, settings: Any, tools: Tools, ablation: Ablation) -> None:
        self.settings = settings
        self.tools = tools
        self.ablation = ablation

    @abstractmethod
    def network(self) -> "torch.nn.Module":
        """With fresh weights. Called on a collated batch, as a dict of tensors, it returns named losses."""

    @abstractmethod
    def examples(
        self, cases: Sequence[Case], knowledge: Knowledge, supervision: Supervision, seed: int
    ) -> Sequence[Example]:
        """What to train on. Under weak supervision the cases come without their labels."""

    @abstractmethod
    def judge(self, weights: Path) -> Callable[[Scene, str], Verdict]:
        """Load trained weights. The result is safe to call from many threads."""

    def collate(self, cases: Sequence[Arrays]) -> Arrays:
        batch = {key: np.concatenate([case[key] for case in cases]) for key in cases[0]}
        for key in self.INDEXES.keys() & batch.keys():
            sizes = [len(case[self.INDEXES[key]]) for case in cases]
            offsets = np.repeat(np.cumsum(sizes) - sizes, [len(case[key]) for case in cases])
            batch[key] = batch[key] + offsets
        return batch

    def scenes(
        self, cases: Iterable[Case], knowledge: Knowledge, candidates: Candidates = "labelled"
    ) -> Iterator[tuple[Scene, list[Case]]]:
        """Each photo's scene, made once, with the cases that ask about it."""
        groups: dict[object, list[Case]] = {}
        for case in cases:
            groups.setdefault((case.image, case.size, tuple(case.candidates)), []).append(case)
        for group in groups.values():
            case = group[0]
            photo = load_photo(case.image, self.tools.observer.detector.longest_side) if case.image else None
            boxes = {
                "labelled": case.candidates,
                "boxes": [box.model_copy(update={"label": None}) for box in case.candidates],
                "detected": None,
            }[candidates]
            yield self.tools.observer.look(knowledge, photo, boxes or None, case.size), group
