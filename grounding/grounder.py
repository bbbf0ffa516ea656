"""Photo and phrase in, boxes and reasons out."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from ..kg import Store, open_store
from ..kg.errors import InputError
from ..retrieval.encoder import SentenceEncoder
from ..retrieval.runtime import choose_device
from ..retrieval.threads import one_blas_thread
from . import geometry
from .ablation import Ablation
from .cases import check_phrase, first_problem, parse_boxes
from .knowledge import Knowledge
from .model_folder import read_model
from .owlvit import OwlVit
from .photos import PhotoSource, load_photo
from .presets import Tools, Verdict, preset_class
from .results import Cues, Match, Result
from .scene import Observer, Scene

DEFAULT_TOP = 3
EVIDENCE_PER_MATCH = 3
_SAME_OBJECT_IOU = 0.5


def load_tools(device: str | None = None) -> Tools:
    device = choose_device(device)
    return Tools(Observer(OwlVit(device)), SentenceEncoder(device=device), device)


class Grounder:
    """Finds what a phrase means in a photo. Safe to share between threads; follows changes to its store."""

    def __init__(
        self, store: Store, model: str | Path | None, tools: Tools, ablation: Ablation | None
    ) -> None:
        self.store = store
        self.model, weights = read_model(model)
        self.tools = tools.tuned(self.model.tuning(weights))
        changed = ablation.model_dump(exclude_defaults=True) if ablation else {}
        self.ablation = self.model.ablation.model_copy(update=changed)
        preset = preset_class(self.model.preset)
        try:
            settings = preset.Settings.model_validate(self.model.settings)
        except ValidationError as error:
            raise InputError(f"{weights.parent}: settings: {first_problem(error)}") from error
        self._judge = preset(settings, self.tools, self.ablation).judge(weights)
        self._knowledge: Knowledge | None = None
        self._catching_up = Lock()

    @classmethod
    def load(
        cls,
        kb: str | Path | Store | None = None,
        model: str | Path | None = None,
        device: str | None = None,
        ablation: Ablation | None = None,
    ) -> Self:
        """By default the user's own knowledge base, the shipped model and the best device present."""
        return cls(open_store(kb), model, load_tools(device), ablation)

    @property
    def trained_photos(self) -> set[str]:
        return set(self.model.trained_photos)

    def knowledge(self) -> Knowledge:
        """The knowledge base as it stands now."""
        state = self.store.state()
        with self._catching_up:
            if self._knowledge is None or self._knowledge.state != state:
                self._knowledge = Knowledge(self.store, self.tools.encoder)
            return self._knowledge

    def look(
        self,
        photo: PhotoSource | None,
        boxes: Sequence[Any] | None = None,
        *,
        size: tuple[int, int] | None = None,
    ) -> Scene:
        """Run perception once, for any number of phrases.

        `photo` is a path, a file's bytes, a PIL image or an array. `boxes` replace the detector's: each is
        `{"xyxy": [...], "label": optional}` or four numbers. `size` is the (width, height) that boxes refer
        to, if not the photo's; with it and labelled boxes, `photo` may be None.
        """
        observer = self.tools.observer
        opened = None if photo is None else load_photo(photo, observer.detector.longest_side)
        given = None if boxes is None else parse_boxes(boxes)
        return observer.look(self.knowledge(), opened, given, size)

    def ground(
        self, scene: Scene | PhotoSource, phrase: str, *, top: int = DEFAULT_TOP, every: bool = False
    ) -> Result:
        """The `top` likeliest objects or, with `every`, all that fit the phrase."""
        check_phrase(phrase)
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}")
        scene = self.refreshed(scene if isinstance(scene, Scene) else self.look(scene))
        return self.result(scene, phrase, self.inspect(scene, phrase), top=top, every=every)

    def refreshed(self, scene: Scene) -> Scene:
        """The scene as the knowledge base now sees it. The detector does not run again."""
        knowledge = self.knowledge()
        if scene.knowledge is knowledge:
            return scene
        latest = scene.derived.get("refreshed")
        if latest is None or latest.knowledge is not knowledge:
            latest = self.tools.observer.look(knowledge, scene.photo, scene.given, scene.size)
            scene.derived["refreshed"] = latest
        return latest

    @one_blas_thread()
    def inspect(self, scene: Scene, phrase: str) -> Verdict:
        """The score, label and retrieved facts of every candidate of this very scene."""
        return self._judge(scene, self.ablation.phrase(phrase))

    @staticmethod
    def result(
        scene: Scene, phrase: str, verdict: Verdict, *, top: int = DEFAULT_TOP, every: bool = False
    ) -> Result:
        if scene.given:
            ranked = np.argsort(-verdict.scores, kind="stable")
        else:
            ranked = geometry.nms(scene.boxes, verdict.scores, _SAME_OBJECT_IOU)
        if every and verdict.found:
            ranked = np.concatenate([ranked[:1], ranked[1:][verdict.fits[ranked[1:]]]])
        else:
            ranked = ranked[:top]
        subject, location, context = verdict.cues.astype(float).round(3).tolist()
        matches = [
            Match(
                xyxy=scene.given[index].xyxy
                if scene.given
                else scene.boxes[index].astype(float).round(1).tolist(),
                label=(scene.given[index].label if scene.given else None) or verdict.label(index),
                score=round(float(verdict.scores[index]), 4),
                candidate=index if scene.given else None,
                cues=Cues(subject=subject, location=location, context=context),
                evidence=verdict.evidence(index, EVIDENCE_PER_MATCH),
            )
            for index in ranked.tolist()
        ]
        return Result(phrase=phrase, found=verdict.found, matches=matches)
