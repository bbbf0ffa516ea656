"""Searching facts over HTTP."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field

from ...kg.records import MAX_NAME_LENGTH
from ...retrieval import Hit
from ...retrieval.retriever import MAX_QUERY_LENGTH
from . import limits
from .engine import Engine, Shared

router = APIRouter(prefix="/v1", tags=["search"])

Query = Annotated[str, Field(min_length=1, max_length=MAX_QUERY_LENGTH)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Names = Name | Annotated[list[Name], Field(min_length=1, max_length=limits.MAX_RESULTS)] | None


class _Options(BaseModel):
    k: int = Field(10, ge=1, le=limits.MAX_RESULTS)
    concept: Names = Field(None, description="Only facts about this concept, or these.")
    source: Names = Field(None, description="Only facts from this source, or these.")
    min_score: float = Field(0, ge=0, le=1)
    expand: int = Field(0, ge=0, le=limits.MAX_EXPAND, description="Related facts to add to each hit.")


class Search(_Options):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"query": "what keeps food cold", "k": 5}]}
    )

    query: Query


class SearchMany(_Options):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"queries": ["what barks", "what cuts bread"]}]}
    )

    queries: list[Query] = Field(min_length=1, max_length=limits.MAX_BATCH)


@router.post("/search")
async def search(body: Search, engine: Shared, request: Request) -> list[Hit]:
    """The facts that best answer a query."""
    return (await _hits(engine, request, [body.query], body))[0]


@router.post("/search/many")
async def search_many(body: SearchMany, engine: Shared, request: Request) -> list[list[Hit]]:
    """One list of facts for each query, in their order."""
    return await _hits(engine, request, body.queries, body)


async def _hits(engine: Engine, request: Request, queries: list[str], options: _Options) -> list[list[Hit]]:
    work = partial(
        engine.retriever.search_many,
        queries,
        options.k,
        concepts=options.concept,
        sources=options.source,
        min_score=options.min_score,
        expand=options.expand,
        mode=engine.search_mode,
    )
    return await engine.searching.run(request, work)
