"""The coarse stage for one scene and phrase: which facts of which things go on to the fine stage."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from ....retrieval.coarse import top_rows
from ...ablation import Ablation
from ...knowledge import Knowledge
from ...things import NEIGHBOURS_PER_FACT, Thing
from ..base import Arrays
from .phrase import Phrase

FACT_FEATURES = 4
THING_FEATURES = 5
RIVALS = 12
# A detected scene has a hundred things or more. Those that lead get their top K facts read, the rest one.
_LEADERS = 6
_NAME_WEIGHT = 0.3
_FAR_BEHIND = 0.45
_READ_IN_FULL = 12
_SHARPNESS = 20


@dataclass(frozen=True, slots=True)
class Recall:
    """The scene's things, then its *rivals*: things that suit the phrase but were not seen."""

    things: list[Thing]
    seen: int
    leaders: list[int]
    owners: np.ndarray  # (facts,): the thing of each, ascending
    rows: np.ndarray  # (facts,): rows of that thing's table
    scores: np.ndarray  # (facts,)
    support: np.ndarray  # (things,): see `_Scores.support`

    def arrays(self, encoding: np.ndarray) -> Arrays:
        """Each thing's name follows the facts as one more of its own, so that no thing is left with none."""
        count = len(self.things)
        width, start = len(encoding), 0
        names, centroids, facts, doubt, own, concepts, links = [], [], [], [], [], [], []
        for table, things in groupby(self.things, lambda thing: thing.table):
            numbers = [thing.number for thing in things]
            rows = self.rows[slice(*np.searchsorted(self.owners, [start, start + len(numbers)]))]
            start += len(numbers)
            names.append(table.name_vectors[numbers])
            centroids.append(table.centroids[numbers, :width])
            facts.append(table.keys[rows, :width])
            doubt.append(table.doubt[rows])
            own.append(table.own[rows])
            neighbours = table.neighbours[rows].ravel()
            distinct, link = np.unique(neighbours[neighbours >= 0], return_inverse=True)
            slots = np.full(len(neighbours), -1)
            slots[neighbours >= 0] = link + count + sum(map(len, concepts))
            links.append(slots)
            concepts.append(table.neighbour_vectors[distinct])
        mentioned = np.concatenate(links)
        linked = np.flatnonzero(mentioned >= 0)
        owners = np.concatenate([self.owners, np.arange(count)])
        ranks = np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners)
        features = np.zeros((len(owners), FACT_FEATURES), np.float32)
        features[: len(ranks), :3] = np.column_stack([self.scores, ranks == 0, np.concatenate(own)])
        features[len(ranks) :, 3] = 1
        read = np.bincount(self.owners, minlength=count)
        overall = np.concatenate(centroids) @ encoding * (read > 0)
        thing_features = [np.arange(count) >= self.seen, read > 0, read > 1, 4 * self.support, 4 * overall]
        return {
            "thing_names": np.concatenate(names),
            "thing_case": np.zeros(count, np.int64),
            "thing_features": np.column_stack(thing_features).astype(np.float32),
            "facts": np.concatenate([*facts, *names]),
            "fact_thing": owners,
            "fact_doubt": np.concatenate([*doubt, np.zeros(count, np.float32)]),
            "fact_features": features,
            "concepts": np.concatenate([*names, *concepts]),
            "concept_case": np.zeros(count + sum(map(len, concepts)), np.int64),
            "edge_fact": np.concatenate([np.arange(len(owners)), linked // NEIGHBOURS_PER_FACT]),
            "edge_concept": np.concatenate([owners, mentioned[linked]]),
        }


def recall(seen: list[Thing], phrase: Phrase, knowledge: Knowledge, top_k: int, ablation: Ablation) -> Recall:
    visible, key = knowledge.visible, knowledge.keys.of_phrase(phrase.text, phrase.encoding)
    by_name = visible.name_vectors @ key[: visible.name_vectors.shape[1]]
    affinity = by_name + (visible.centroids @ key if ablation.facts else 0)
    affinity[[thing.number for thing in seen if thing.table is visible]] = -np.inf
    rivals = [number for number in np.argsort(-affinity)[:RIVALS].tolist() if np.isfinite(affinity[number])]
    things = seen + [Thing(visible, number) for number in rivals]

    def compared(thing: Thing, whole: bool) -> np.ndarray:
        table, number = thing
        rows = table.runs[number] if whole else table.heads[number]
        if not ablation.facts:
            rows = slice(0)
        scores = table.keys[rows] @ key - table.doubt[rows]
        if ablation.sources is not None:
            sources = table.facts["source"][rows].to_pylist()
            scores[[source not in ablation.sources for source in sources]] = -np.inf
        return scores

    named = _NAME_WEIGHT * np.array([by_name[number] if table is visible else 0 for table, number in things])
    each = [compared(thing, whole=False) for thing in things]
    heads = _Scores.of(each)
    support = heads.support()
    # Past a thing's trusted facts come bulk ones, which are compared only for the most promising things.
    for number in np.argsort(-heads.best - named, kind="stable")[:_READ_IN_FULL].tolist():
        table, place = things[number]
        if table.runs[place] != table.heads[place]:
            each[number] = compared(things[number], whole=True)

    scores, owners, starts, best = _Scores.of(each)
    leaders = np.argsort(-(best + support) / 2 - named, kind="stable")[:_LEADERS]
    limits, least = np.ones(len(things), np.int64), best.copy()
    limits[leaders], least[leaders] = top_k, best[leaders] - _FAR_BEHIND
    contenders = np.flatnonzero(scores >= least[owners])
    chosen = contenders[top_rows(scores[contenders], owners[contenders], limits)]
    first_rows = np.array([thing.rows.start for thing in things]) - starts
    owners = owners[chosen]
    rows = chosen + first_rows[owners]
    return Recall(things, len(seen), leaders.tolist(), owners, rows, scores[chosen], support)


class _Scores(NamedTuple):
    flat: np.ndarray
    owners: np.ndarray
    starts: np.ndarray
    best: np.ndarray

    @classmethod
    def of(cls, each: list[np.ndarray]) -> Self:
        counts, flat = np.array([len(scores) for scores in each]), np.concatenate(each)
        starts, best = np.cumsum(counts) - counts, np.full(len(each), -1.0, np.float32)
        best[counts > 0] = np.maximum.reduceat(flat, starts[counts > 0]).clip(min=-1)
        return cls(flat, np.repeat(np.arange(len(each)), counts), starts, best)

    def support(self) -> np.ndarray:
        """A soft maximum of each thing's scores: several facts that agree count for more than a lucky one."""
        sums, counts = (
            np.bincount(self.owners, weights, len(self.best))
            for weights in (np.exp(_SHARPNESS * self.flat), None)
        )
        return np.log((sums + 1) / (counts + 1)) / _SHARPNESS
