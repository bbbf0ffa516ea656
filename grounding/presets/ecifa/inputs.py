"""ECIFA's first stage, the facts nearest to a phrase by plain Word2Vec means, and its network's inputs."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....retrieval.coarse import top_facts
from ... import geometry
from ...ablation import Ablation
from ...knowledge import Knowledge
from ...scene import Scene
from ...things import Thing
from ..base import Arrays
from ..vocabulary import Vocabulary
from .settings import EcifaSettings
from .vgg import CHANNELS, STRIDE, Vgg

_THINGS_KEPT = 2048


class Facts(NamedTuple):
    """Those of one thing that the model may read."""

    rows: np.ndarray  # of the thing's table
    vectors: np.ndarray
    words: np.ndarray


@dataclass(frozen=True, slots=True)
class View:
    """What is read of a scene, whatever the phrase. A box counts as its likeliest thing alone."""

    facts: list[Facts]
    box_thing: np.ndarray
    cells: np.ndarray
    crops: np.ndarray
    places: np.ndarray


@dataclass(frozen=True, slots=True)
class Question:
    """A phrase about a scene."""

    view: View
    words: np.ndarray
    retrieved: list[np.ndarray]  # For each thing, positions in its `Facts`, best first.
    right: np.ndarray | None

    def __call__(self) -> Arrays:
        view = self.view
        sentences = np.concatenate(
            [facts.words[some] for facts, some in zip(view.facts, self.retrieved, strict=True)]
        )
        return {
            "phrases": self.words,
            "cells": view.cells[None],
            "sentences": sentences,
            "fact_sentence": np.arange(len(sentences)),
            "fact_thing": np.repeat(np.arange(len(view.facts)), [len(some) for some in self.retrieved]),
            "thing_case": np.zeros(len(view.facts), np.int64),
            "box_case": np.zeros(len(view.box_thing), np.int64),
            "box_thing": view.box_thing,
            "crops": view.crops,
            "places": view.places,
        } | ({} if self.right is None else {"right": self.right})


class Reader:
    def __init__(self, settings: EcifaSettings, ablation: Ablation, device: str) -> None:
        self._settings, self._ablation = settings, ablation
        self._vocabulary = Vocabulary(settings.vocabulary, settings.max_words)
        self._vgg = Vgg(device)
        self._facts_of = lru_cache(_THINGS_KEPT)(self._read_facts)

    def view(self, scene: Scene) -> View:
        settings, places = self._settings, geometry.absolute_location(scene.boxes, scene.size)
        if scene.photo and self._ablation.image:
            cells = self._vgg.cells(scene.photo, settings.photo_side)
            crops = self._vgg.crops(scene.photo, places[:, :4], settings.crop_side)
        else:
            counts = ((settings.photo_side // STRIDE) ** 2, len(places))
            cells, crops = (np.broadcast_to(np.float16(0), (count, CHANNELS)) for count in counts)
        numbers: dict[Thing, int] = {}
        box_thing = np.array([numbers.setdefault(guess.thing, len(numbers)) for guess in scene.first_guesses])
        facts = [self._facts_of(thing, scene.knowledge) for thing in numbers]
        return View(facts, box_thing, cells, crops, places)

    def question(
        self, view: View, phrase: str, knowledge: Knowledge, right: np.ndarray | None = None
    ) -> Question:
        query = knowledge.keys.words.embed([phrase], weighted=False)[0]
        top_k = self._ablation.top_k or self._settings.top_k
        retrieved = [
            top_facts(query, facts.vectors, np.zeros_like(facts.rows), top_k) for facts in view.facts
        ]
        return Question(view, self._vocabulary.encode([phrase]), retrieved, right)

    def _read_facts(self, thing: Thing, knowledge: Knowledge) -> Facts:
        rows, sentences = readable_facts(thing, self._ablation)
        return Facts(
            rows, knowledge.keys.words.embed(sentences, weighted=False), self._vocabulary.encode(sentences)
        )


def readable_facts(thing: Thing, ablation: Ablation) -> tuple[np.ndarray, list[str]]:
    """The rows and sentences of the thing's facts that the ablation leaves."""
    table = thing.table.facts[thing.rows if ablation.facts else slice(0, 0)]
    sentences, sources = table["sentence"].to_pylist(), table["source"].to_pylist()
    kept = [n for n, source in enumerate(sources) if ablation.sources is None or source in ablation.sources]
    return thing.rows.start + np.array(kept, np.int64), [sentences[n] for n in kept]
