"""How much work a search does. The weights were chosen on training queries; see docs/retrieval.md."""

from typing import Literal, NamedTuple

Mode = Literal["fast", "balanced", "accurate", "word2vec"]


class Stage(NamedTuple):
    """A model that rescores the best facts so far. Its budget of tokens, not a clock, bounds its time."""

    reader: Literal["tokens", "cross"]
    model: str
    tokens: int
    weight: float


class Plan(NamedTuple):
    """How many candidates come by vector and as many by BM25, and the stages that rescore them."""

    candidates: int
    stages: tuple[Stage, ...]


COSINE_WEIGHT = 1.0
BM25_WEIGHT = 0.3
WORD_MATCH_WEIGHT = 0.6

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_MPNET = "sentence-transformers/all-mpnet-base-v2"
_CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"

PLANS: dict[Mode, Plan] = {
    "fast": Plan(50, ()),
    "balanced": Plan(64, (Stage("tokens", _MINILM, 700, 1.5), Stage("cross", _CROSS_ENCODER, 400, 0.7))),
    "accurate": Plan(
        200,
        (
            Stage("tokens", _MINILM, 1400, 0.5),
            Stage("tokens", _MPNET, 600, 2.5),
            Stage("cross", _CROSS_ENCODER, 600, 0.7),
        ),
    ),
    "word2vec": Plan(50, ()),
}
