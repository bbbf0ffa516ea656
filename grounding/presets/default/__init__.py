"""The default preset: KB-Ref's fact retrieval and memory, joined to EARN's modules at entity enhancement."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...cases import Case
from ...knowledge import Knowledge
from ...scene import Scene
from ..base import Example, Preset, Supervision, Verdict
from . import inputs
from .judge import Judge
from .settings import DefaultSettings

if TYPE_CHECKING:
    from .losses import Losses

_TRAINING = {
    "epochs": 3,
    "batch_size": 64,
    "learning_rate": 3e-3,
    "weight_decay": 0.05,
    "clip_norm": 2.0,
    "schedule": "cosine",
    "warmup": 0.03,
    "keep": "last",
    "encoder": "tuned",
}


class DefaultPreset(Preset):
    Settings = DefaultSettings
    INDEXES = inputs.INDEXES
    TRAINING = _TRAINING

    def network(self) -> "Losses":
        from .losses import Losses
        from .network import Network

        return Losses(Network(self.settings, self.ablation))

    def examples(
        self,
        cases: Sequence[Case],
        knowledge: Knowledge,
        supervision: Supervision,
        seed: int,
        validating: bool = False,
    ) -> Sequence[Example]:
        from .examples import training_examples

        return training_examples(self, cases, knowledge, supervision, seed, validating)

    def judge(self, weights: Path) -> Callable[[Scene, str], Verdict]:
        return Judge(self, weights)
