"""One phrase about one scene, as the arrays that the default network takes."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...ablation import Ablation
from ...scene import Scene
from ..base import Arrays
from .appearance import Appearance, Looks
from .layout import Guesses, Layout
from .phrase import Phrase
from .recall import Recall, recall
from .settings import DefaultSettings

INDEXES = {
    "token_case": "summary",
    "thing_case": "summary",
    "concept_case": "summary",
    "box_case": "summary",
    "fact_thing": "thing_names",
    "guess_thing": "thing_names",
    "edge_fact": "facts",
    "edge_concept": "concepts",
    "guess_box": "boxes",
    "pair_box": "boxes",
    "pair_other": "boxes",
}


@dataclass(frozen=True, slots=True)
class Question:
    """Compact: it holds row numbers, and gathers the encodings only when asked for `arrays`."""

    layout: Layout
    phrase: Phrase
    recalled: Recall
    prompted: Guesses
    looks: Looks

    def arrays(self) -> Arrays:
        phrase = self.phrase
        return {
            "states": phrase.states.astype(np.float32),
            "tags": phrase.tags.astype(np.float32),
            "token_case": np.zeros(len(phrase.states), np.int64),
            "summary": phrase.summary[None],
            "clue_tokens": phrase.clue_tokens.astype(np.float32),
            "lead_tokens": phrase.lead_tokens.astype(np.float32),
            "clue_signs": phrase.clue_signs[None],
            **self.recalled.arrays(phrase.encoding),
            "looks": self.looks.features.astype(np.float32),
            **self.layout.arrays(self.looks.landmarks, self.prompted),
        }


class Reading:
    """What the default model keeps of a scene between phrases."""

    def __init__(self, scene: Scene, settings: DefaultSettings, ablation: Ablation) -> None:
        # The scene keeps its reading, so a strong reference back would delay freeing both.
        self._scene, self._ablation = weakref.proxy(scene), ablation
        self._top_k = ablation.top_k or settings.top_k
        regions = scene.regions if ablation.image else None
        self._layout = Layout(scene, pixels=regions is not None)
        self._appearance = None
        if regions is not None and scene.pooling is not None:
            self._appearance = Appearance(self._layout, regions, scene.pooling)

    def ask(self, phrase: Phrase, queries: Callable[[list[str]], np.ndarray]) -> Question:
        """`queries` encodes clues for the detector, and is called only if there are pixels to look at."""
        layout, appearance, knowledge = self._layout, self._appearance, self._scene.knowledge
        recalled = recall(layout.things, phrase, knowledge, self._top_k, self._ablation)
        looks = appearance.looks(phrase, queries(phrase.clues)) if appearance else Looks.blind(layout)
        return Question(layout, phrase, recalled, layout.second_look(self._scene, recalled), looks)
