"""From candidates to a ranking: cheap scores for all of them, then costlier models for ever fewer."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from .candidates import Candidates
from .encoder import SentenceEncoder
from .modes import BM25_WEIGHT, COSINE_WEIGHT, WORD_MATCH_WEIGHT, Stage
from .rerankers import CrossEncoder, Reranker, TokenMatcher
from .segment import Segment
from .word_match import word_match


def rescore(
    query: str,
    found: Candidates,
    segments: Sequence[Segment],
    stages: Sequence[Stage],
    encoder: SentenceEncoder,
) -> Iterator[np.ndarray]:
    """The candidates' scores after matching words, then after each stage: a weighted mean of all so far."""
    sentences = found.sentences(segments)
    matches = word_match(query, sentences, [segment.words for segment in segments], encoder)
    total = COSINE_WEIGHT * found.cosine + BM25_WEIGHT * found.bm25 + WORD_MATCH_WEIGHT * matches
    weight = COSINE_WEIGHT + BM25_WEIGHT + WORD_MATCH_WEIGHT
    yield total / weight
    for stage in stages:
        order = np.argsort(-total, kind="stable")
        distinct = list(dict.fromkeys(sentences[place] for place in order))
        scores = _reranker(stage.reader, stage.model, encoder.device).scores(query, distinct, stage.tokens)
        # A fact that the budget did not reach gets the worst score seen, so it overtakes none that was read.
        read, worst = dict(zip(distinct, scores, strict=False)), scores.min()
        total = total + stage.weight * np.array([read.get(sentence, worst) for sentence in sentences])
        weight += stage.weight
        yield total / weight


@cache
def _reranker(reader: str, model: str, device: str) -> Reranker:
    return (CrossEncoder if reader == "cross" else TokenMatcher)(model, device)
