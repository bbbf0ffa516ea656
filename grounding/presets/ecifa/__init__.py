"""ECIFA, the model of the KB-Ref paper (Wang et al. 2020)."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from ....kg.errors import InputError
from ...case_scenes import right_boxes
from ...cases import Case
from ...evidence import evidence_of
from ...knowledge import Knowledge
from ...results import Evidence
from ...scene import Scene
from ..base import Arrays, Example, Preset, Supervision, Verdict
from ..papers import fitting, predictor
from ..vocabulary import common_words
from .inputs import Reader, readable_facts
from .network import Ecifa
from .settings import EcifaSettings, SmallEcifaSettings


class EcifaPreset(Preset):
    Settings = EcifaSettings
    SUPERVISIONS = ("boxes",)
    INDEXES: ClassVar[Mapping[str, str]] = {
        "fact_sentence": "sentences",
        "fact_thing": "thing_case",
        "thing_case": "phrases",
        "box_case": "phrases",
        "box_thing": "thing_case",
    }
    TRAINING: ClassVar[Mapping[str, Any]] = {
        "optimizer": "sgd",
        "learning_rate": 1e-4,
        "weight_decay": 1e-5,
        "batch_size": 16,
        "epochs": 40,
        "schedule": "plateau",
        "decay": 0.5,
        "checkpoint_seconds": 600,
        "loss_weights": {"box": 1},
    }
    settings: EcifaSettings

    def settings_for(self, cases: Sequence[Case], knowledge: Knowledge) -> EcifaSettings:
        settings = self.settings
        given = {box.label for case in cases for box in case.candidates}
        # A box without a label may turn out to be any visible thing.
        guessed = () if given and all(given) else knowledge.visible.names
        labels = [*filter(None, given), *guessed]
        things = {thing for label in labels for thing in knowledge.things_called(label)}
        texts = [sentence for thing in things for sentence in readable_facts(thing, self.ablation)[1]]
        texts += [case.expression for case in cases]
        vocabulary = settings.vocabulary or common_words(texts, settings.min_count, settings.max_vocabulary)
        return settings.model_copy(update={"vocabulary": vocabulary})

    def network(self) -> Ecifa:
        network = Ecifa(self.settings, self.ablation)
        if self.settings.pretrained_words:
            network.start_words(torch.from_numpy(self.tools.encoder.encode_cached(self.settings.vocabulary)))
        return network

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
            try:
                view = self.reader.view(scene)
            except InputError as error:
                self.skip(group, error)
                continue
            for case in group:
                if (right := right_boxes(scene, case)).any():
                    examples.append(self.reader.question(view, case.expression, knowledge, right))
                else:
                    self.skip([case], "no candidate is right, and ECIFA always picks one")
        return examples

    def collate(self, cases: Sequence[Arrays]) -> Arrays:
        """Cases share many facts, and encoding them is most of the work: each is encoded once a batch."""
        batch = super().collate(cases)
        sentences = batch["sentences"]
        as_bytes = sentences.view(f"V{sentences.shape[1] * sentences.itemsize}").ravel()
        _, first, batch["fact_sentence"] = np.unique(as_bytes, return_index=True, return_inverse=True)
        return batch | {"sentences": sentences[first]}

    def judge(self, weights: Path) -> Callable[[Scene, str], Verdict]:
        predict = predictor(Ecifa(self.settings, self.ablation), weights, self.tools.device)
        reader = self.reader

        def verdict(scene: Scene, phrase: str) -> Verdict:
            if (view := scene.derived.get(name := f"ecifa {weights} {self.ablation}")) is None:
                view = scene.derived[name] = reader.view(scene)
            question = reader.question(view, phrase, scene.knowledge)
            arrays = question()
            log_chances, attention = predict(arrays)
            guesses, scores = scene.first_guesses, np.exp(log_chances)

            def evidence(candidate: int, limit: int | None) -> list[Evidence]:
                number = view.box_thing[candidate]
                rows = view.facts[number].rows[question.retrieved[number]]
                shares = attention[arrays["fact_thing"] == number]
                return evidence_of(zip(shares.tolist(), repeat(guesses[candidate]), rows.tolist()), limit)

            return Verdict(
                scores, fitting(scores), True, np.array([1, 0, 0]), scene.labels.__getitem__, evidence
            )

        return verdict

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.settings, self.ablation, self.tools.device)


class SmallEcifaPreset(EcifaPreset):
    Settings = SmallEcifaSettings
    TRAINING: ClassVar[Mapping[str, Any]] = {
        "optimizer": "adamw",
        "learning_rate": 3e-3,
        "weight_decay": 0.05,
        "batch_size": 32,
        "epochs": 8,
        "schedule": "cosine",
        "warmup": 0.05,
        "clip_norm": 5,
        "loss_weights": {"box": 1},
    }
