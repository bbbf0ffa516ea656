"""A trained default model at work."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....retrieval import runtime
from ....retrieval.runtime import Exportable, Runner, load_runner
from ... import geometry
from ...evidence import evidence_of
from ...groups import Group, asks_for_a_tool, in_group, is_member
from ...results import Evidence
from ...scene import Guess, Scene
from ..base import Arrays, Verdict, load_weights
from .inputs import Question, Reading
from .phrase import read_phrase
from .settings import DefaultSettings

if TYPE_CHECKING:
    from . import DefaultPreset

_SAME_OBJECT_IOU = 0.5
_UNRELATED = 0.25  # The coarse score of a user's fact that has little to do with the phrase.
_STATED_USE = 0.22  # Added to the cosines of a thing that has just the use asked for.
_TRUST_IN_DETECTOR = 0.8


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
        score, _, own, _ = arrays["fact_features"].T
        arrays["fact_doubt"] -= preset.settings.own_fact_bonus * own * (score - _UNRELATED)
        whole_graph = preset.ablation.facts and preset.ablation.sources is None
        group = phrase.group if whole_graph else None
        if group and group[0] == "UsedFor" and asks_for_a_tool(text):
            members = np.array([is_member(thing, group) for thing in question.recalled.things])
            # A user's own facts seldom come with triples, so one that is close counts the same.
            stated = members[arrays["fact_thing"]] | ((own > 0) & (score > 2 * _UNRELATED))
            arrays["fact_doubt"] -= _STATED_USE * stated
        if self._run is None:
            self._run = self._load(arrays)
        return _verdict(scene, question, self._run(arrays), group, preset.settings)

    def _load(self, example: Arrays) -> Runner:
        def build() -> Exportable:
            from .network import Exported

            trained = self._preset.network()
            load_weights(trained, self._weights)
            # Two cases, so that no size is exported as a constant one.
            twice = self._preset.collate([example, example])
            return Exportable(Exported(trained.network, list(twice)), twice, {key: [0] for key in twice})

        # The export outlives an upgrade of kbground, so its name covers the code of the network as well.
        here, retrieval = Path(__file__).parent, Path(runtime.__file__).parent
        files = [
            *sorted(here.glob("*.py")),
            here.parent / "modules.py",
            retrieval / "fine_stage.py",
            retrieval / "grouped.py",
        ]
        code = [path.read_bytes() for path in files]
        digest = hashlib.sha256(b"".join([self._weights.read_bytes(), self._options.encode(), *code]))
        return load_runner(f"scorer {digest.hexdigest()[:12]}", build, self._preset.tools.device)


def _verdict(
    scene: Scene,
    question: Question,
    outputs: list[np.ndarray],
    group: Group | None,
    settings: DefaultSettings,
) -> Verdict:
    count, recalled, prompted = len(scene.boxes), question.recalled, question.prompted
    first = question.layout.guesses
    logits, absent, fits, any_will_do, cues, log_posterior, attention = outputs
    labelled = bool(scene.given) and all(box.label for box in scene.given or ())
    chances = np.exp(logits[:count] / (1 if scene.given else settings.temperature))
    chances /= chances.sum()
    same_object = np.eye(count, dtype=np.float32)
    if scene.given is None:
        # Several detections of one object share its chance; the one that agrees most with the rest gets it.
        overlap = ((geometry.iou(scene.boxes, scene.boxes) - _SAME_OBJECT_IOU) / 0.2 + 0.5).clip(0, 1)
        same_object = 0.9 * overlap + 0.1 * same_object
    # Where any object of the kind will do, the others take nothing from the likeliest.
    kinds = np.zeros((count, len(recalled.things)), np.float32)
    boxes, things = np.hstack([first[:2], prompted[:2]])
    kinds[boxes, things] = np.exp(log_posterior)
    own = same_object @ chances
    others = (kinds @ kinds.T * (1 - same_object) * np.minimum(1, own[:, None] / (own + 1e-9))) @ chances
    shares = own + _sigmoid(any_will_do[0]) * others
    members = in_group(scene, group, int(shares.argmax()))
    # The network would miss "food" in a bowl of apples, since the graph knows of more typical food.
    absence = 0 if labelled and members.any() else _sigmoid(absent[0])
    found = absence <= (settings.refuse_labelled_above if labelled else settings.refuse_above)

    def guesses_of(candidate: int) -> list[tuple[float, Guess, int]]:
        """The chance of each guess given the phrase, the guess, and its row among the recalled things."""
        rows = np.flatnonzero(first.box == candidate)
        guesses, things = [scene.guesses[row] for row in rows], first.thing[rows].tolist()
        # A refused phrase must not name the box: the nearest guess for "a dog" is still the cup that it is.
        if found and scene.logits is not None:
            extra = np.flatnonzero(prompted.box == candidate)
            rows = np.concatenate([rows, len(first.box) + extra])
            for number in prompted.thing[extra].tolist():
                thing = recalled.things[number]
                guesses.append(Guess(candidate, thing, scene.logits[candidate, thing.number], False))
                things.append(number)
        # The network learns which box is meant, and so is lax about which of two like things the box is.
        beliefs = found * log_posterior[rows] + _TRUST_IN_DETECTOR * np.array(
            [guess.logit for guess in guesses]
        )
        beliefs = np.exp(beliefs - beliefs.max())
        return list(zip((beliefs / beliefs.sum()).tolist(), guesses, things, strict=True))

    def label(candidate: int) -> str:
        return max(guesses_of(candidate), key=lambda item: item[0])[1].thing.name

    def evidence(candidate: int, limit: int | None) -> list[Evidence]:
        attended = (
            (float(chance * attention[fact]), guess, int(recalled.rows[fact]))
            for chance, guess, thing in guesses_of(candidate)
            for fact in range(*np.searchsorted(recalled.owners, [thing, thing + 1]))
        )
        return evidence_of(attended, limit)

    return Verdict(shares * (1 - absence), (fits[:count] > 0) | members, found, cues[0], label, evidence)


def _sigmoid(logit: np.ndarray) -> float:
    return float(1 / (1 + np.exp(-logit.clip(-30, 30))))
