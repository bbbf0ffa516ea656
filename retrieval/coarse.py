"""The coarse stage of grounding: the facts of each concept that are nearest to a phrase."""

import numpy as np

TOP_K = 50


def top_facts(query: np.ndarray, facts: np.ndarray, concepts: np.ndarray, k: int = TOP_K) -> np.ndarray:
    """The rows of the `k` facts of each concept that are most like the query.

    `query` (width,) and `facts` (facts, width) come from `WordVectors.embed`; `concepts` (facts,) numbers
    each fact's concept. The rows come concept by concept, best first, and ties go to the earlier row.
    One exact product serves: a photo's concepts have thousands of facts, not millions.
    """
    return top_rows(facts @ query, concepts, k)


def top_rows(scores: np.ndarray, groups: np.ndarray, k: int | np.ndarray) -> np.ndarray:
    """The rows of each group's best scores, group by group and best first. `k` may be one per group."""
    order = np.lexsort((-scores, groups))
    ranked_groups = groups[order]
    ranks = np.arange(len(order)) - np.searchsorted(ranked_groups, ranked_groups)
    return order[ranks < (k if isinstance(k, int) else k[ranked_groups])]
