"""ECIFA's sizes."""

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class EcifaSettings(BaseModel):
    """The paper's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: PositiveInt = 2048
    """Of word embeddings, LSTM states and the memory."""
    attention: PositiveInt = 512
    appearance: PositiveInt = 512
    geometry: PositiveInt = 128
    top_k: PositiveInt = 50
    hops: PositiveInt = 5
    max_words: PositiveInt = 50
    dropout: float = Field(0.1, ge=0, lt=1)
    crop_dropout: float = Field(0.0, ge=0, lt=1)
    pretrained_words: bool = False
    """Start the embeddings from the sentence encoder's encodings of single words, not at random."""
    photo_side: int = Field(224, ge=32, le=1024)
    crop_side: int = Field(224, ge=32, le=1024)
    min_count: PositiveInt = 2
    max_vocabulary: PositiveInt = 15_733
    vocabulary: tuple[str, ...] = ()
    """If empty, the commonest words of the training phrases and of their candidates' facts."""


class SmallEcifaSettings(EcifaSettings):
    """Trains in minutes on a CPU."""

    width: PositiveInt = 64
    attention: PositiveInt = 32
    appearance: PositiveInt = 32
    geometry: PositiveInt = 16
    top_k: PositiveInt = 10
    hops: PositiveInt = 2
    max_words: PositiveInt = 24
    dropout: float = Field(0.3, ge=0, lt=1)
    crop_dropout: float = Field(0.5, ge=0, lt=1)
    pretrained_words: bool = True
    min_count: PositiveInt = 1
    photo_side: int = Field(128, ge=32, le=1024)
    crop_side: int = Field(64, ge=32, le=1024)
