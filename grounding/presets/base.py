"""What a preset gives to the one trainer and the one `Grounder`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel

from ...kg.errors import InputError
from ...kg.progress import track
from ...retrieval.encoder import SentenceEncoder
from ..ablation import Ablation
from ..case_scenes import Candidates, by_scene, scene_of
from ..cases import BadCase, Case
from ..knowledge import Knowledge
from ..results import Evidence
from ..scene import Observer, Scene

if TYPE_CHECKING:
    import torch

Arrays: TypeAlias = dict[str, np.ndarray]
Supervision: TypeAlias = Literal["boxes", "weak"]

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

    def tuned(self, tuning: Path | None) -> "Tools":
        """With the sentence encoder that a model was trained on."""
        encoder = SentenceEncoder(device=self.device, tuning=tuning)
        return self if encoder.identity == self.encoder.identity else replace(self, encoder=encoder)


class Preset(ABC):
    """Turns scenes and phrases into a network's inputs, and its outputs into a verdict.

    Arrays are flat and ragged: `collate` joins cases by concatenating them. Only `network` needs torch.
    """

    Settings: ClassVar[type[BaseModel]]
    """All that is needed to build the network again; saved with the weights."""

    INDEXES: ClassVar[Mapping[str, str]]
    """For each array of row numbers, the array whose rows it numbers."""

    TRAINING: ClassVar[Mapping[str, Any]] = {}
    """Its own defaults for the fields of `TrainingConfig`."""

    SUPERVISIONS: ClassVar[Sequence[Supervision]] = ("boxes", "weak")
    """How it can be trained, the usual way first."""

    def __init__(self, settings: Any, tools: Tools, ablation: Ablation) -> None:
        self.settings = settings
        self.tools = tools
        self.ablation = ablation
        self._skipped: dict[str, BadCase] = {}

    def settings_for(self, cases: Sequence[Case], knowledge: Knowledge) -> Any:
        """The settings with whatever the training data decides, such as a vocabulary, filled in."""
        return self.settings

    @abstractmethod
    def network(self) -> "torch.nn.Module":
        """With fresh weights. Called on a collated batch, as a dict of tensors, it returns named losses."""

    @abstractmethod
    def examples(
        self,
        cases: Sequence[Case],
        knowledge: Knowledge,
        supervision: Supervision,
        seed: int,
        validating: bool = False,
    ) -> Sequence[Example]:
        """What to train on. Under weak supervision the cases come without their labels.

        Examples draw any random numbers from NumPy's global generator, so that runs resume exactly.
        """

    @abstractmethod
    def judge(self, weights: Path) -> Callable[[Scene, str], Verdict]:
        """Load trained weights. The result is safe to call from many threads."""

    def collate(self, cases: Sequence[Arrays]) -> Arrays:
        batch = joined(cases)
        for key in self.INDEXES.keys() & batch.keys():
            sizes = [len(case[self.INDEXES[key]]) for case in cases]
            offsets = np.repeat(np.cumsum(sizes) - sizes, [len(case[key]) for case in cases])
            batch[key] = batch[key] + offsets
        return batch

    def scenes(
        self, cases: Iterable[Case], knowledge: Knowledge, candidates: Candidates = "labelled"
    ) -> Iterator[tuple[Scene, list[Case]]]:
        """Each photo's scene, made once, with the cases that ask about it. Unusable ones go to `skipped`."""
        for members in track(by_scene(list(cases), candidates), "Looking at photos"):
            group = list(members.values())
            try:
                scene = scene_of(group[0], candidates, self.tools.observer, knowledge)
            except InputError as error:
                self.skip(group, error)
            else:
                yield scene, group

    def skip(self, cases: Iterable[Case], reason: object) -> None:
        for case in cases:
            self._skipped.setdefault(case.id, BadCase(id=case.id, error=f"case {case.id}: {reason}"))

    @property
    def skipped(self) -> list[BadCase]:
        """Each once, in however many settings it was tried."""
        return list(self._skipped.values())


def joined(cases: Sequence[Arrays]) -> Arrays:
    return {key: np.concatenate([case[key] for case in cases]) for key in cases[0]}


def load_weights(network: "torch.nn.Module", weights: Path) -> None:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        network.load_state_dict(load_file(weights))
    except SafetensorError as error:
        raise InputError(f"{weights}: damaged ({error})") from error
    except RuntimeError as error:
        raise InputError(f"{weights}: the weights do not fit the model's settings") from error
