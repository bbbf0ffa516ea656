"""From the outcome of each case to the figures of a report."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .cases import BadCase, Case

NAMED_ERRORS = 100

_Z = 1.959964  # 95%
_WORDS_OF_A_PART = 8
_GRAMMAR = frozenset({"a", "an", "the", "is", "are", "has", "have"})


@dataclass(frozen=True)
class FactOutcome:
    """What became of a case's gold fact."""

    source: str | None
    """Where the knowledge base has it from; None when it lacks the fact."""
    cited: bool = False
    """It is among the first match's top three pieces of evidence."""
    attended: bool = False
    """It has the highest attention among the target's facts."""
    retrieved: bool = False
    """It is among the top K facts that the coarse stage found for the target."""


@dataclass(frozen=True)
class Outcome:
    case: Case | BadCase
    photo: Hashable
    result: dict[str, Any] | None = None
    error: str | None = None
    hit: bool = False
    chance: float = 0.0
    """The share of the candidates that are right."""
    seen: bool = False
    """The model was trained on this photo."""
    fact: FactOutcome | None = None

    @property
    def absent(self) -> bool:
        return isinstance(self.case, Case) and self.case.absent

    @property
    def refused(self) -> bool:
        return self.result is not None and not self.result["found"]


def words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.casefold()))


def same_fact(first: str, second: str) -> bool:
    """Datasets and knowledge bases differ in articles, punctuation and where they cut long sentences."""
    a, b = _content(first), _content(second)
    shorter, longer = (a, b) if len(a) < len(b) else (b, a)
    return shorter in longer and (a == b or shorter.count(" ") > _WORDS_OF_A_PART)


@lru_cache(maxsize=2**17)
def _content(sentence: str) -> str:
    return f" {' '.join(word for word in words(sentence) if word not in _GRAMMAR)} "


def confidence_interval(hits_by_photo: Sequence[Sequence[bool]]) -> tuple[float, float]:
    """Wilson's 95% interval, widened for cases of one photo succeeding or failing together (Kish)."""
    hits = np.array([sum(photo) for photo in hits_by_photo])
    sizes = np.array([len(photo) for photo in hits_by_photo])
    count, share = int(sizes.sum()), float(hits.sum() / sizes.sum())
    if 0 < share < 1:
        count /= max(1.0, float(np.square(hits - share * sizes).sum()) / (count * share * (1 - share)))
    middle = share + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return max(0.0, (middle - spread) / scale), min(1.0, (middle + spread) / scale)


def calibration_error(scores: Sequence[float], hits: Sequence[bool], bins: int = 10) -> float:
    """Expected calibration error: the mean gap between score and accuracy, in bins of equal width."""
    values = np.asarray(scores, dtype=float)
    places = np.clip((values * bins).astype(int), 0, bins - 1)
    return float(np.abs(np.bincount(places, weights=values - np.asarray(hits))).sum() / len(values))


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Every figure is over the photos that the model was not trained on, but for those under "seen"."""
    unseen = [outcome for outcome in outcomes if not outcome.seen]
    scored = [outcome for outcome in unseen if not outcome.absent]
    absent = [outcome for outcome in unseen if outcome.absent]
    answered = [outcome for outcome in unseen if outcome.result and outcome.result["matches"]]
    scores = [outcome.result["matches"][0]["score"] for outcome in answered if outcome.result]
    errors = [{"id": outcome.case.id, "error": outcome.error} for outcome in outcomes if outcome.error]
    photos = _grouped(scored, lambda outcome: outcome.photo).values()
    return _accuracy(scored) | {
        "photos": len(photos),
        "accuracy_per_photo": _mean(np.mean([outcome.hit for outcome in photo]) for photo in photos),
        "chance": _mean(outcome.chance for outcome in scored),
        "proposal_recall": _mean(outcome.chance > 0 for outcome in scored),
        "calibration_error": calibration_error(scores, [one.hit for one in answered]) if scores else None,
        "refusals": {
            "absent_cases": len(absent),
            "absent_refused": _mean(outcome.refused for outcome in absent),
            "others_refused": _mean(outcome.refused for outcome in scored),
        },
        "facts": _facts([outcome.fact for outcome in scored if outcome.fact]),
        "by": _breakdowns(scored),
        "seen": {
            "photos": len({outcome.photo for outcome in outcomes if outcome.seen}),
            "cases": sum(outcome.seen and not outcome.absent for outcome in outcomes),
            "full_split": _accuracy([outcome for outcome in outcomes if not outcome.absent]),
        },
        "errors": len(errors),
        "first_errors": errors[:NAMED_ERRORS],
    }


def _mean(values: Iterable[Any]) -> float | None:
    values = list(values)
    return float(np.mean(values)) if values else None


def _grouped(outcomes: Iterable[Outcome], key: Callable[[Outcome], Hashable]) -> dict[Any, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        if (value := key(outcome)) is not None:
            groups[value].append(outcome)
    return groups


def _accuracy(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    photos = _grouped(outcomes, lambda outcome: outcome.photo).values()
    hits = [[outcome.hit for outcome in photo] for photo in photos]
    return {
        "accuracy": _mean(outcome.hit for outcome in outcomes),
        "cases": len(outcomes),
        "interval": list(confidence_interval(hits)) if hits else None,
    }


def _facts(facts: Sequence[FactOutcome]) -> dict[str, Any] | None:
    if not facts:
        return None
    return {
        "cases": len(facts),
        "in_knowledge_base": _mean(fact.source is not None for fact in facts),
        "in_top_3_evidence": _mean(fact.cited for fact in facts),
        "grounding_accuracy": _mean(fact.attended for fact in facts),
        "coarse_recall": _mean(fact.retrieved for fact in facts),
    }


def _breakdowns(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
    keys: dict[str, Callable[[Outcome], Hashable]] = {
        "split": lambda outcome: outcome.case.split,
        "source": lambda outcome: getattr(outcome.case, "source", None),
        "kind": lambda outcome: getattr(outcome.case, "kind", None),
        "fact_source": lambda outcome: outcome.fact and (outcome.fact.source or "unknown"),
    }
    return {
        name: {value: _accuracy(groups[value]) for value in sorted(groups)}
        for name, key in keys.items()
        if (groups := _grouped(outcomes, key))
    }
