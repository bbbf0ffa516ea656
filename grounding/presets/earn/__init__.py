"""EARN, the entity-enhanced adaptive reconstruction network (Liu et al. 2022)."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ....kg.errors import InputError
from ....retrieval.words import words
from ...case_scenes import right_boxes
from ...cases import Case
from ...knowledge import Knowledge
from ...parser import parse
from ...parser_words import GENERIC
from ...scene import Scene
from ..base import Example, Preset, Supervision, Verdict
from ..papers import fitting, predictor
from ..vocabulary import common_words
from .inputs import Reader, attribute_words
from .losses import Earn
from .settings import EarnSettings, SmallEarnSettings
from .similarity import WordSpace


class EarnPreset(Preset):
    """One example is a photo with all of its phrases."""

    Settings = EarnSettings
    SUPERVISIONS = ("weak", "boxes")
    INDEXES: ClassVar[Mapping[str, str]] = {
        "row_phrase": "words",
        "row_box": "locations",
        "pair_row": "row_box",
        "pair_other": "row_box",
    }
    TRAINING: ClassVar[Mapping[str, Any]] = {
        "optimizer": "adam",
        "learning_rate": 4e-4,
        "momentum": 0.8,
        "weight_decay": 5e-4,
        "clip_value": 0.1,
        "batch_size": 1,
        "epochs": 30,
        "max_steps": 30_000,
        "schedule": "steps",
        "decay": 0.1,
        "decay_every": 8000,
        "validate_every": 2000,
        "validation_share": 0.05,
        "keep": "last",
        "loss_weights": {
            "subject": 1,
            "object": 1,
            "adaptive_visual": 0.01,
            "adaptive_language": 1,
            "language": 1,
            "attributes": 1,
        },
    }
    settings: EarnSettings

    def settings_for(self, cases: Sequence[Case], knowledge: Knowledge) -> EarnSettings:
        settings, phrases = self.settings, [case.expression for case in cases]
        labels = {box.label for case in cases for box in case.candidates if box.label}
        names = {word for label in labels for word in words(label)}
        vocabulary = settings.vocabulary or tuple(
            sorted({*common_words(phrases, settings.min_count), *names})
        )
        counts = Counter(word for phrase in phrases for word in attribute_words(parse(phrase)))
        commonest = sorted(counts.keys() - names - GENERIC, key=lambda word: (-counts[word], word))
        file = settings.word_vectors and settings.word_vectors.expanduser().resolve()
        self.space = WordSpace(file, self.tools.encoder, vocabulary)
        learned = {
            "vocabulary": vocabulary,
            "attributes": {word: counts[word] for word in commonest[: settings.max_attributes]},
            "word_vectors": file,
            "word_width": self.space.width,
        }
        return settings.model_copy(update=learned)

    def network(self) -> Earn:
        switches = self.ablation.model_dump(include={"filter", "pooling"}, exclude_none=True)
        return Earn(self.settings.model_copy(update=switches))

    def examples(
        self,
        cases: Sequence[Case],
        knowledge: Knowledge,
        supervision: Supervision,
        seed: int,
        validating: bool = False,
    ) -> Sequence[Example]:
        examples = []
        for scene, group in self.scenes(cases, knowledge):
            labels = {}
            if supervision == "boxes":
                right = np.array([right_boxes(scene, case) for case in group])
                answerable = right.sum(axis=1) > 0
                self.skip(compress(group, ~answerable), "no candidate is right, and EARN always picks one")
                group, labels = list(compress(group, answerable)), {"right": right[answerable].ravel()}
            if group:
                examples.append(self.reader.questions(scene, [case.expression for case in group], **labels))
        return examples

    def judge(self, weights: Path) -> Callable[[Scene, str], Verdict]:
        predict, reader = predictor(self.network(), weights, self.tools.device), self.reader

        def verdict(scene: Scene, phrase: str) -> Verdict:
            scores, [cues] = predict(reader.questions(scene, [phrase])())
            return Verdict(scores, fitting(scores), True, cues, scene.labels.__getitem__, lambda *_: [])

        return verdict

    @cached_property
    def space(self) -> WordSpace:
        return WordSpace(self.settings.word_vectors, self.tools.encoder, self.settings.vocabulary)

    @cached_property
    def reader(self) -> Reader:
        if self.space.width != self.settings.word_width:
            raise InputError(
                f"{self.settings.word_vectors}: not the word vectors that the model was trained with"
            )
        return Reader(self.settings, self.space, self.ablation.image)


class SmallEarnPreset(EarnPreset):
    Settings = SmallEarnSettings
    TRAINING: ClassVar[Mapping[str, Any]] = {
        **EarnPreset.TRAINING,
        "learning_rate": 3e-3,
        "weight_decay": 0,
        "clip_value": 0,
        "clip_norm": 5,
        "batch_size": 8,
        "max_steps": 1600,
        "schedule": "cosine",
        "validate_every": 200,
    }
