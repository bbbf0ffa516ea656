"""What a parse holds.

The things that a phrase mentions are numbered: entity 0 is the subject, and entity k is the object of
`chain[k - 1]`.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from .parser_words import GENERIC


class Role(StrEnum):
    SUBJECT = "subject"
    COLOUR = "colour"
    SIZE = "size"
    LOCATION = "location"
    RELATION = "relation"
    OBJECT = "object"
    ATTRIBUTE = "attribute"
    OTHER = "other"


class Word(NamedTuple):
    """`phrase[start:end]` in lower case, with the entity that it describes."""

    text: str
    start: int
    end: int
    role: Role
    entity: int
    negated: bool


class Ordinal(NamedTuple):
    """Counted from 1, from the side `direction`. "Last" has the rank -1."""

    rank: int
    direction: str | None


class Comparison(NamedTuple):
    """ "Bigger" is the quality "big", not superlative."""

    quality: str
    superlative: bool
    entity: int


class Relation(NamedTuple):
    """Entity `anchor` stands in this relation to `object`; `description` adds the object's modifiers."""

    name: str
    object: str
    description: str
    anchor: int
    negated: bool


@dataclass(frozen=True, slots=True)
class Parse:
    """The seven slots hold what is said of the subject and not negated; `words` and `chain` hold the rest."""

    subject: tuple[str, ...]
    """The head noun, last, after the noun that it forms a name with: ("wine", "glass")."""
    colour: tuple[str, ...]
    size: tuple[str, ...]
    location: tuple[str, ...]
    """Of left, right, top, bottom, middle, front and back."""
    relation: tuple[str, ...]
    object: tuple[str, ...]
    attribute: tuple[str, ...]
    words: tuple[Word, ...]
    chain: tuple[Relation, ...]
    ordinal: Ordinal | None
    comparisons: tuple[Comparison, ...]
    purpose: str
    """The clauses on what the subject does or is for: "to cut bread with". Their words are attributes."""

    @property
    def generic(self) -> bool:
        """The subject is not named, as in "something to stir with"."""
        return all(word in GENERIC for word in self.subject)
