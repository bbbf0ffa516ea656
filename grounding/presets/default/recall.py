"""The coarse stage for one scene and phrase: which facts of which things go on to the fine stage."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ....retrieval.coarse import top_rows
from ...ablation import Ablation
from ...knowledge import Knowledge
from ...things import NEIGHBOURS_PER_FACT, Thing
from ..base import Arrays

FACT_FEATURES = 3
THING_FEATURES = 4
RIVALS = 5
# A detected scene has a hundred things or more. Those that lead get their top K facts read, the rest one.
_LEADERS = 5
_TRUST_WEIGHT = 0.15


@dataclass(frozen=True, slots=True)
class Recall:
    """The scene's things, then its *rivals*: things that suit the phrase but were not seen."""

    things: list[Thing]
    seen: int
    owners: np.ndarray  # (facts,): the thing of each, ascending
    rows: np.ndarray  # (facts,): rows of that thing's table
    scores: np.ndarray  # (facts,)

    def arrays(self, encoding: np.ndarray) -> Arrays:
        """Each thing's name follows the facts as one more of its own, so that no thing is left with none."""
        count = len(self.things)
        width, start = len(encoding), 0
        names, centroids, facts, trust, concepts, links = [], [], [], [], [], []
        for table, things in groupby(self.things, lambda thing: thing.table):
            numbers = [thing.number for thing in things]
            rows = self.rows[slice(*np.searchsorted(self.owners, [start, start + len(numbers)]))]
            start += len(numbers)
            names.append(table.name_vectors[numbers])
            centroids.append(table.centroids[numbers, :width])
            facts.append(table.keys[rows, :width])
            trust.append(table.trust[rows])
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
        features[: len(ranks), :2] = np.column_stack([self.scores, ranks == 0])
        features[len(ranks) :, 2] = 1
        read = np.bincount(self.owners, minlength=count)
        overall = np.concatenate(centroids) @ encoding * (read > 0)
        thing_features = [np.arange(count) >= self.seen, read > 0, read > 1, 4 * overall]
        return {
            "thing_names": np.concatenate(names),
            "thing_case": np.zeros(count, np.int64),
            "thing_features": np.column_stack(thing_features).astype(np.float32),
            "facts": np.concatenate([*facts, *names]),
            "fact_thing": owners,
            "fact_doubt": _TRUST_WEIGHT * (1 - np.concatenate([*trust, np.ones(count, np.float32)])),
            "fact_features": features,
            "concepts": np.concatenate([*names, *concepts]),
            "concept_case": np.zeros(count + sum(map(len, concepts)), np.int64),
            "edge_fact": np.concatenate([np.arange(len(owners)), linked // NEIGHBOURS_PER_FACT]),
            "edge_concept": np.concatenate([owners, mentioned[linked]]),
        }


def recall(
    seen: list[Thing], key: np.ndarray, knowledge: Knowledge, top_k: int, ablation: Ablation
) -> Recall:
    """`key` is the phrase's, from `FactKeys.of_phrase`."""
    visible = knowledge.visible
    known = visible.centroids @ key if ablation.facts else 0
    affinity = known + visible.name_vectors @ key[: visible.name_vectors.shape[1]]
    affinity[[thing.number for thing in seen if thing.table is visible]] = -np.inf
    rivals = [number for number in np.argsort(-affinity)[:RIVALS].tolist() if np.isfinite(affinity[number])]
    things = seen + [Thing(visible, number) for number in rivals]

    runs = [thing.rows if ablation.facts else slice(0, 0) for thing in things]
    counts = np.array([run.stop - run.start for run in runs])
    scores = np.concatenate([thing.table.keys[run] @ key for thing, run in zip(things, runs, strict=True)])
    trust = np.concatenate([thing.table.trust[run] for thing, run in zip(things, runs, strict=True)])
    scores -= _TRUST_WEIGHT * (1 - trust)
    if ablation.sources is not None:
        sources = (t.table.facts["source"][run].to_pylist() for t, run in zip(things, runs, strict=True))
        scores[[source not in ablation.sources for some in sources for source in some]] = -np.inf

    starts = np.cumsum(counts) - counts
    best = np.full(len(things), -np.inf)
    best[counts > 0] = np.maximum.reduceat(scores, starts[counts > 0]) if len(scores) else ()
    limits = np.ones(len(things), np.int64)
    limits[np.argsort(-best, kind="stable")[:_LEADERS]] = top_k
    groups = np.repeat(np.arange(len(things)), counts)
    contenders = np.flatnonzero(
        (scores >= np.repeat(np.where(limits > 1, -9, best), counts)) & (scores > -np.inf)
    )
    chosen = contenders[top_rows(scores[contenders], groups[contenders], limits)]
    owners = groups[chosen]
    rows = chosen - starts[owners] + np.array([run.start for run in runs])[owners]
    return Recall(things, len(seen), owners, rows, scores[chosen])
