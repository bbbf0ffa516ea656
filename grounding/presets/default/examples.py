"""Cases, real and generated, as examples for the default network."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ....kg.errors import InputError
from ... import geometry
from ...case_scenes import Candidates, right_boxes
from ...cases import Box, Case
from ...knowledge import Knowledge
from ...photos import load_photo
from ...practice import EVERY, GUESSED, absent_twins, practice_sets, pseudo_labelled
from ...scene import CONFIDENT_LOGIT, Scene
from ..base import Arrays, Supervision
from .inputs import Question, Reading
from .phrase import read_phrase

if TYPE_CHECKING:
    from . import DefaultPreset

_GENERATED_WEIGHT = 0.7


@dataclass(frozen=True, slots=True)
class LabelledQuestion:
    question: Question
    labels: Arrays

    def __call__(self) -> Arrays:
        return self.question.arrays() | self.labels


def training_examples(
    preset: "DefaultPreset",
    cases: Sequence[Case],
    knowledge: Knowledge,
    supervision: Supervision,
    seed: int,
    validating: bool,
) -> list[LabelledQuestion]:
    rng = random.Random(seed)
    if supervision == "weak":
        cases = _with_candidates(preset, cases, knowledge)
        real = pseudo_labelled(cases, knowledge)
    else:
        real = list(cases)
    examples = list(_in_every_mode(preset, real, knowledge, 1.0, lambda case: True))
    if validating:
        return examples
    with_pixels = [example for example in examples if example.question.looks.features.any()]
    if len(with_pixels) < len(examples) / 2:
        examples += with_pixels * (preset.settings.photo_repeats - 1)
    layouts = [case for case in cases if _labelled(case)]
    twins = absent_twins([case for case in real if _labelled(case)], rng)

    def thumbnail(case: Case) -> np.ndarray | None:
        with suppress(InputError):
            detector = preset.tools.observer.detector
            return detector.regions(load_photo(case.image or b"", detector.longest_side)).thumbnail

    sets = practice_sets(
        layouts,
        knowledge,
        preset.settings.practice,
        preset.settings.held_out,
        thumbnail,
        rng,
        preset.ablation.facts,
    )
    for world, generated in chain([(knowledge, twins)], sets):
        examples += _in_every_mode(
            preset, generated, world, _GENERATED_WEIGHT, lambda case: rng.random() < 0.5
        )
    return examples


def _in_every_mode(
    preset: "DefaultPreset",
    cases: Sequence[Case],
    knowledge: Knowledge,
    weight: float,
    wanted: Callable[[Case], bool],
) -> Iterator[LabelledQuestion]:
    """One model serves labelled boxes, bare boxes and the photo alone, so it trains on all three."""
    photos = [case for case in cases if case.image]
    modes: dict[Candidates, list[Case]] = {
        "labelled": [case for case in cases if case.candidates and (not case.image or wanted(case))],
        "detected": photos,
        "boxes": [case for case in photos if _labelled(case)][::3],
    }
    encoder, detector = preset.tools.encoder, preset.tools.observer.detector
    texts = list(dict.fromkeys(case.expression for case in cases))
    states = encoder.token_states_cached(texts)
    phrases = {
        text: read_phrase(text, own, encoder.tokenizer) for text, own in zip(texts, states, strict=True)
    }
    clues = list({clue for case in photos for clue in phrases[case.expression].clues})
    queries = dict(zip(clues, detector.cached_queries(clues), strict=True))

    def queries_of(own: list[str]) -> np.ndarray:
        return np.stack([queries[clue] for clue in own])

    for mode, some in modes.items():
        for scene, group in preset.scenes(some, knowledge, mode):
            reading = Reading(scene, preset.settings, preset.ablation)
            for case in group:
                question = reading.ask(phrases[case.expression], queries_of)
                yield LabelledQuestion(question, _labels(case, scene, question, weight))


def _labels(case: Case, scene: Scene, question: Question, weight: float) -> Arrays:
    recalled, padding = question.recalled, np.zeros(len(question.looks.landmarks), bool)
    names = {case.candidates[target].label for target in case.targets or ()} - {None}
    alike = [box.label in names for box in case.candidates]
    same_kind = [box.xyxy for box, is_alike in zip(case.candidates, alike, strict=True) if is_alike]
    hits = right_boxes(scene, case)
    kin = (
        np.array(alike) if scene.given and case.targets is not None else geometry.hits(scene.boxes, same_kind)
    )

    things = {thing for name in names if name and case.fact for thing in scene.knowledge.things_called(name)}
    meant = np.array([thing in things for thing in recalled.things])
    gold = np.zeros(len(recalled.rows) + len(meant), bool)
    for fact in np.flatnonzero(meant[recalled.owners]):
        sentences = recalled.things[recalled.owners[fact]].table.facts["sentence"]
        gold[fact] = sentences[recalled.rows[fact]].as_py() == case.fact
    # Several guessed targets mean doubt, not that all of them are right.
    known = hits.any() and not (case.kind == GUESSED and len(case.target_boxes) > 1)
    return {
        "hits": np.concatenate([hits, padding]),
        "kin": np.concatenate([kin, padding]),
        "meant": meant,
        "gold": gold,
        "absent": np.array([not hits.any()], np.float32),
        "fits_known": np.array([known], np.float32),
        "several": np.array([known and sum(alike) > 1], np.float32),
        "any_will_do": np.array([len(case.target_boxes) > 1], np.float32),
        "all_wanted": np.array([case.kind == EVERY and bool(scene.given) and hits.sum() > 1]),
        "cue_shares": question.phrase.cue_shares[None],
        "weight": np.array([weight], np.float32),
    }


def _labelled(case: Case) -> bool:
    return bool(case.candidates) and all(box.label for box in case.candidates)


def _with_candidates(preset: "DefaultPreset", cases: Sequence[Case], knowledge: Knowledge) -> list[Case]:
    """Where a case has no labelled boxes, the detector's confident ones stand in."""
    ready = [case for case in cases if _labelled(case)]
    bare = [case for case in cases if not _labelled(case)]
    for scene, group in preset.scenes(bare, knowledge, "boxes"):
        boxes = [
            Box(scene.boxes[guess.candidate].tolist(), guess.thing.name)
            for guess in scene.first_guesses
            if scene.given or guess.logit > CONFIDENT_LOGIT or guess.candidate == 0
        ]
        update = {"candidates": boxes, "width": scene.size[0], "height": scene.size[1]}
        ready += [case.model_copy(update=update) for case in group]
    return ready
