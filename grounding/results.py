"""The answer to a phrase."""

from pydantic import BaseModel, ConfigDict


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Evidence(_Record):
    """A fact that the model attended to. `path` walks the graph from the object to what the fact says."""

    sentence: str
    source: str
    weight: float
    path: list[str]
    id: str
    url: str | None = None


class Cues(_Record):
    """How much of the phrase is about the object itself, its place in the photo and its surroundings."""

    subject: float
    location: float
    context: float


class Match(_Record):
    """`score` estimates the chance that this is the object meant. `candidate` indexes the user's boxes."""

    xyxy: tuple[float, float, float, float]
    label: str
    score: float
    candidate: int | None
    cues: Cues
    evidence: list[Evidence]


class Result(_Record):
    """`matches` is ranked, and holds the nearest guesses even when `found` is false."""

    phrase: str
    found: bool
    matches: list[Match]
