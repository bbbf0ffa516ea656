"""The coarse stage of grounding: the facts of each concept that are nearest to a phrase."""

import numpy as np

TOP_K = 50


def top_facts(query: np.ndarray, facts: np.ndarray, concepts: np.ndarray, k: int = TOP_K) -> np.ndarray:
    """The rows of the `k` facts of each concept that are most like the query.

    `query` (width,) and `facts` (facts, width) come from `WordVectors.embed`; `concepts` (facts,) numbers
    each fact's concept. The rows come concept by concept, best first, and ties go to the earlier row.
    One exact product serves: a photo's concepts have thousands of facts, not millions.
    """
    order = np.lexsort((-(facts @ query), concepts))
    ranked_concepts = concepts[order]
    ranks = np.arange(len(order)) - np.searchsorted(ranked_concepts, ranked_concepts)
    return order[ranks < k]
