"""What a search returns, and what narrows it."""

from typing import NamedTuple

from pydantic import computed_field

from ..kg.records import Fact


class Hit(Fact):
    """A fact, with its provenance and how well it answers the query."""

    score: float
    """From 0 to 1. Scores of one mode can be compared between queries; they are not probabilities."""

    related: tuple["Hit", ...] = ()
    """With `expand`: the best facts about the other concepts that this fact names."""

    @computed_field
    @property
    def id(self) -> str:
        return super().id


class Filter(NamedTuple):
    """The concepts and the sources that a fact may have, by their exact names. None allows all."""

    concepts: frozenset[str] | None = None
    sources: frozenset[str] | None = None
