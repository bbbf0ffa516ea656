"""Scoring a model on labelled cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..kg.errors import InputError
from . import geometry
from .case_scenes import Candidates, right_boxes
from .cases import BadCase, Case
from .datasets.identity import content_id
from .evaluation_metrics import FactOutcome, Outcome, same_fact, summarise, words
from .evaluation_runs import choose_candidates, predict, predict_batch, scenes
from .grounder import Grounder
from .presets import Verdict
from .results import Result
from .scene import Scene
from .things import Thing

__all__ = ["Evaluation", "evaluate", "predict", "predict_batch"]


@dataclass(frozen=True)
class Evaluation:
    report: dict[str, Any]
    """What `kbground eval --json` prints."""
    outcomes: list[Outcome]
    """In input order."""


def evaluate(
    grounder: Grounder,
    cases: Sequence[Case | BadCase],
    candidates: Candidates | None = None,
    *,
    known_phrases: Iterable[str] = (),
    proposals: str | None = None,
) -> Evaluation:
    """Bad cases and unreadable photos count as misses. Unlabelled cases and `known_phrases` are left out.

    `proposals` names the outside detections that stand in for the data's boxes, if any do.
    """
    candidates = choose_candidates(cases, candidates)
    grounder.ablation.check_sources(grounder.store)
    labelled = [c for c in cases if isinstance(c, BadCase) or c.targets is not None or c.target_boxes]
    known = set(map(words, known_phrases))
    chosen = [case for case in labelled if isinstance(case, BadCase) or words(case.expression) not in known]
    if not chosen:
        raise InputError(
            "every phrase is a known one" if labelled else "no case has targets to score against"
        )

    scorer = _Scorer(grounder)
    by_index = {
        index: scorer.outcome(chosen[index], scene) for index, scene in scenes(grounder, chosen, candidates)
    }
    outcomes = [by_index[index] for index in range(len(chosen))]
    if all(outcome.error for outcome in outcomes):
        raise InputError(f"none of the {len(outcomes):,} cases could be used; the first: {outcomes[0].error}")
    report = summarise(outcomes) | {
        "unlabelled": len(cases) - len(labelled),
        "known_phrases": len(labelled) - len(chosen),
        "setting": _setting(grounder, chosen, candidates, proposals),
    }
    return Evaluation(report, outcomes)


def _setting(
    grounder: Grounder, cases: Sequence[Case | BadCase], candidates: Candidates, proposals: str | None
) -> dict[str, Any]:
    given = f"the detections in {proposals}" if proposals else "the data's annotations"
    predicted = "predicted by kbground's detector"
    has_labels = any(box.label for case in cases if isinstance(case, Case) for box in case.candidates)
    by_overlap = candidates == "detected" or proposals
    return {
        "candidates": candidates,
        "boxes": predicted if candidates == "detected" else given,
        "labels": given if candidates == "labelled" and has_labels else predicted,
        "hit": f"the first match {'has IoU > 0.5 with' if by_overlap else 'is'} a target",
        "sources": sorted({case.source for case in cases if isinstance(case, Case) and case.source}),
        "preset": grounder.model.preset,
        "supervision": grounder.model.supervision,
        "top_k": grounder.ablation.top_k or grounder.model.settings.get("top_k"),
        "ablation": grounder.ablation.model_dump(mode="json", exclude_defaults=True),
    }


class _Scorer:
    """The only place where a case's labels meet the model's answer."""

    def __init__(self, grounder: Grounder) -> None:
        self._grounder = grounder
        self._trained = grounder.trained_photos
        self._facts_of = lru_cache(maxsize=256)(_sentences_and_sources)

    def outcome(self, case: Case | BadCase, scene: Scene | str) -> Outcome:
        photo = case.photo_id or getattr(case, "image", None) or case.id
        seen = case.photo_id in self._trained
        if isinstance(scene, str) or isinstance(case, BadCase):
            fact = FactOutcome(None) if isinstance(case, Case) and case.fact else None
            return Outcome(case, photo, error=str(scene), seen=seen, fact=fact)
        verdict = self._grounder.inspect(scene, case.expression)
        result = self._grounder.result(scene, case.expression, verdict, top=1)
        right = right_boxes(scene, case)
        if scene.given:
            hit = right[result.matches[0].candidate]
        else:
            hit = geometry.hits([match.xyxy for match in result.matches], case.target_boxes).any()
        return Outcome(
            case,
            photo,
            result.model_dump(mode="json"),
            hit=bool(hit),
            chance=float(right.mean()) if len(right) else 0.0,
            seen=seen or (scene.photo is not None and content_id(scene.photo) in self._trained),
            fact=self._fact(case, case.fact, scene, verdict, result, right) if case.fact else None,
        )

    def _fact(
        self, case: Case, gold: str, scene: Scene, verdict: Verdict, result: Result, right: np.ndarray
    ) -> FactOutcome:
        retrieved = []
        if right.any():
            retrieved = verdict.evidence(int(np.where(right, verdict.scores, -np.inf).argmax()), None)
        matching = [same_fact(gold, fact.sentence) for fact in retrieved]
        labels = {case.candidates[index].label for index in case.targets or ()}
        things = [thing for label in labels if label for thing in scene.knowledge.things_called(label)]
        things += [kind for thing in things for kind in scene.knowledge.kinds_of(thing)]
        known = [pair for thing in things for pair in self._facts_of(thing)]
        known += [(fact.sentence, fact.source) for fact in retrieved]
        return FactOutcome(
            source=min((source for sentence, source in known if same_fact(gold, sentence)), default=None),
            retrieved=any(matching),
            attended=any(matching[:1]),
            cited=any(same_fact(gold, fact.sentence) for m in result.matches for fact in m.evidence[:3]),
        )


def _sentences_and_sources(thing: Thing) -> list[tuple[str, str]]:
    facts = thing.table.facts[thing.rows]
    return list(zip(facts["sentence"].to_pylist(), facts["source"].to_pylist(), strict=True))
