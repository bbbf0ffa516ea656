"""A trained default model at work."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....retrieval.runtime import Exportable, Runner, load_runner
from ... import geometry
from ...evidence import evidence_of
from ...results import Evidence
from ...scene import Scene
from ..base import Arrays, Verdict, load_weights
from .inputs import Question, Reading
from .phrase import read_phrase

if TYPE_CHECKING:
    from . import DefaultPreset

_SAME_OBJECT_IOU = 0.5


class Judge:
    def __init__(self, preset: "DefaultPreset", weights: Path) -> None:
        self._preset, self._weights = preset, weights
        self._options = f"{preset.settings.model_dump_json()} {preset.ablation.model_dump_json()}"
        self._run: Runner | None = None

    def __call__(self, scene: Scene, text: str) -> Verdict:
        preset, encoder = self._preset, self._preset.tools.encoder
        if (reading := scene.derived.get(self._options)) is None:
            reading = scene.derived[self._options] = Reading(scene, preset.settings, preset.ablation)
        phrase = read_phrase(text, encoder.token_states([text])[0], encoder.tokenizer)
        question = reading.ask(phrase, preset.tools.observer.detector.queries)
        arrays = question.arrays()
        if self._run is None:
            self._run = self._load(arrays)
        return verdict_of(scene, question, self._run(arrays), preset.settings)

    def _load(self, example: Arrays) -> Runner:
        def build() -> Exportable:
            from .network import Exported

            trained = self._preset.network()
            load_weights(trained, self._weights)
            # Two cases, so that no size is exported as a constant one.
            twice = self._preset.collate([example, example])
            return Exportable(Exported(trained.network, list(twice)), twice, {key: [0] for key in twice})

        code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
        digest = hashlib.sha256(b"".join([self._weights.read_bytes(), self._options.encode(), *code]))
        return load_runner(f"scorer {digest.hexdigest()[:12]}", build, self._preset.tools.device)


def verdict_of(scene: Scene, question: Question, outputs: list[np.ndarray], settings: Any) -> Verdict:
    count, recalled, layout = len(scene.boxes), question.recalled, question.layout
    chances, absent, fits, cues, guesses, attention = outputs
    chances = np.exp(chances[:count] / settings.temperature)
    chances /= chances.sum()
    if scene.given is None:
        # Several detections of one object share its chance; the one that agrees most with the rest gets it.
        overlap = geometry.iou(scene.boxes, scene.boxes)
        chances = ((overlap - _SAME_OBJECT_IOU + 0.1) / 0.2).clip(0, 1) @ chances * 0.9 + chances * 0.1
    absence = float(1 / (1 + np.exp(-absent[0].clip(-30, 30))))

    def guesses_of(candidate: int) -> np.ndarray:
        return np.flatnonzero(layout.guess_box == candidate)

    def label(candidate: int) -> str:
        mine = guesses_of(candidate)
        best = scene.guesses[mine[guesses[mine].argmax()]]
        return best.thing.name

    def evidence(candidate: int, limit: int | None) -> list[Evidence]:
        weighted = [
            (float(np.exp(guesses[guess]) * attention[fact]), guess, int(recalled.rows[fact]))
            for guess in guesses_of(candidate).tolist()
            for fact in np.flatnonzero(recalled.owners == layout.guess_thing[guess])
        ]
        return evidence_of(((weight, scene.guesses[guess], row) for weight, guess, row in weighted), limit)

    found = absence <= settings.refuse_above
    return Verdict(chances * (1 - absence), fits[:count] > 0, found, cues[0], label, evidence)
