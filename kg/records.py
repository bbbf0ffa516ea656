"""Facts and concepts, one at a time as records and in bulk as Arrow tables."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from .names import bare_name, concept_name

MAX_NAME_LENGTH = 300
MAX_SENTENCE_LENGTH = 10_000

# In a table, names are already in normal form, `mentions` is sorted and never null, and `id` is `fact_id`.
FACT_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("concept", pa.string()),
        ("sentence", pa.string()),
        ("source", pa.string()),
        ("weight", pa.float64()),
        ("url", pa.string()),
        ("license", pa.string()),
        ("relation", pa.string()),
        ("object", pa.string()),
        ("mentions", pa.list_(pa.string())),
    ]
)


def fact_id(source: str, concept: str | None, sentence: str) -> str:
    """Sixteen hex digits that are the same whenever the same fact is ingested."""
    return blake2b(f"{source}\x1f{concept or ''}\x1f{sentence}".encode(), digest_size=8).hexdigest()


def id_keys(ids: Iterable[str]) -> np.ndarray:
    """Facts' ids as 64-bit numbers, which sort as the ids do."""
    return np.frombuffer(bytes.fromhex("".join(ids)), ">u8").astype(np.uint64)


def _one_line(text: str) -> str:
    if line := " ".join(text.split()):
        return line
    raise ValueError("is empty")


def _names(spellings: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({concept_name(spelling) for spelling in spellings} - {""}))


_Spelling = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
_OptionalName = Annotated[_Spelling | None, AfterValidator(lambda text: concept_name(text or "") or None)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Fact(_Record):
    """One sentence of knowledge. `weight` says how far it is trusted."""

    sentence: Annotated[str, Field(max_length=MAX_SENTENCE_LENGTH), AfterValidator(_one_line)]
    concept: _OptionalName = None
    source: Annotated[_Spelling, AfterValidator(_one_line)] = "user"
    weight: Annotated[float, Field(gt=0, le=1)] = 1.0
    url: Annotated[str, Field(max_length=MAX_SENTENCE_LENGTH)] | None = None
    license: _Spelling | None = None
    relation: _Spelling | None = None
    object: _OptionalName = None
    mentions: Annotated[tuple[_Spelling, ...], AfterValidator(_names)] = ()

    @property
    def id(self) -> str:
        return fact_id(self.source, self.concept, self.sentence)

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        """A row of a fact table, which needs no checking."""
        return cls.model_construct(None, **row | {"mentions": tuple(row["mentions"])})


class Concept(_Record):
    """A thing or idea that facts are about. It is visible if it can be seen in a photo."""

    name: Annotated[_Spelling, AfterValidator(concept_name), AfterValidator(_one_line)]
    visible: bool = False
    aliases: Annotated[tuple[_Spelling, ...], Field(validate_default=True)] = ()

    @field_validator("aliases")
    @classmethod
    def _with_bare_name(cls, aliases: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        name = info.data.get("name", "")
        return tuple(alias for alias in _names([*aliases, bare_name(name)]) if alias != name)

    @classmethod
    def stored(cls, name: str, visible: bool, aliases: Iterable[str]) -> Self:
        """From names that are already in normal form."""
        return cls.model_construct(name=name, visible=visible, aliases=tuple(sorted(aliases)))

    def merged(self, other: "Concept") -> "Concept":
        if self.visible >= other.visible and self.aliases == other.aliases:
            return self
        return Concept.stored(self.name, self.visible or other.visible, {*self.aliases, *other.aliases})


def merge_concepts(concepts: Iterable[Concept]) -> dict[str, Concept]:
    """One record per name."""
    merged: dict[str, Concept] = {}
    for concept in concepts:
        known = merged.get(concept.name)
        merged[concept.name] = known.merged(concept) if known else concept
    return merged


def fact_table(facts: Iterable[Fact]) -> pa.Table:
    facts = list(facts)
    columns = {name: [getattr(fact, name) for fact in facts] for name in FACT_SCHEMA.names}
    return pa.table(columns, schema=FACT_SCHEMA)


def concepts_named(facts: pa.Table) -> pa.Array:
    """Every name that the facts use, once."""
    mentions = [chunk.flatten() for chunk in facts["mentions"].chunks]
    names = pa.chunked_array([*facts["concept"].chunks, *facts["object"].chunks, *mentions], pa.string())
    return names.unique().drop_null()
