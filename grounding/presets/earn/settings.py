"""EARN's sizes and switches."""

from pathlib import Path
from typing import Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from ..modules import Pooling


class EarnSettings(BaseModel):
    """The paper's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: PositiveInt = 512
    """Of word embeddings, LSTM states and hidden layers."""
    max_words: PositiveInt = 20
    dropout: float = Field(0.5, ge=0, lt=1)
    appearance_scale: PositiveFloat = 20.0
    """The length that the parts of subject and context features start with. High rates need a short one."""

    filter: Literal["none", "soft", "hard"] = "hard"
    threshold: float = Field(0.6, ge=0, lt=1)
    """The hard filter keeps the boxes whose subject score exceeds this share of the best one."""
    pooling: Pooling = "soft"
    distance_penalty: NonNegativeFloat = 0.0
    """Max pooling takes this much off an object's score for each diagonal of the photo between the boxes."""
    context: bool = True
    """The paper leaves the context cue out on Flickr30k Entities."""
    listening: float = Field(0.1, ge=0, lt=1)
    """For this share of weak training, boxes are weighed only by the parser's "left" or "right", if any.

    Reconstruction is as happy with "left" picking the rightmost box as the leftmost. This lets it first
    learn which way the words point. The paper has no such phase.
    """

    word_vectors: Path | None = None
    """A GloVe or word2vec file for word similarity, in place of the sentence encoder."""
    min_count: PositiveInt = 6
    max_attributes: NonNegativeInt = 50

    # Training fills these in from its data.
    vocabulary: tuple[str, ...] = ()
    attributes: dict[str, PositiveInt] = {}
    word_width: PositiveInt = 384


class SmallEarnSettings(EarnSettings):
    """Trains in a minute on a CPU."""

    width: PositiveInt = 48
    max_words: PositiveInt = 8
    dropout: float = Field(0.0, ge=0, lt=1)
    appearance_scale: PositiveFloat = 2.0
    listening: float = Field(0.3, ge=0, lt=1)
