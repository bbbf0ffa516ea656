"""Switches that take a part out of a model, to measure what it adds."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from ..kg import Store
from ..kg.errors import InputError
from .parser import parse


class Ablation(BaseModel):
    """The same switches serve evaluation and training. None keeps the model's own setting."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    facts: bool = True
    image: bool = True
    """False hides the appearance of the boxes; where they are and what they are called stays."""
    partial_expression: bool = False
    """Keep only the subject of the phrase and what describes it."""
    sources: tuple[str, ...] | None = None
    top_k: PositiveInt | None = None
    hops: PositiveInt | None = None
    gnn: bool = True
    filter: Literal["none", "soft", "hard"] | None = None
    """How entity enhancement narrows down the candidates."""
    pooling: Literal["nearest", "max", "soft"] | None = None
    """How context is gathered: the five nearest boxes, the best box, or all by their scores."""

    def check_sources(self, store: Store) -> None:
        """A misspelt source would silently leave the model with no facts."""
        present = store.stats().sources if self.sources else ()
        for source in (source for source in self.sources or () if source not in present):
            raise InputError(f"no facts have the source {source!r}; there are {', '.join(sorted(present))}")

    def phrase(self, phrase: str) -> str:
        """As much of the phrase as the model may read."""
        if not self.partial_expression:
            return phrase
        return " ".join(word.text for word in parse(phrase).words if word.entity == 0) or phrase
