"""Exploring the graph over HTTP. Names travel in the query string, since one may hold a slash."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from ...kg import explore
from ...kg.cypher.limits import DEFAULT_ROWS
from ...kg.cypher.run import CypherResult, run_cypher
from ...kg.errors import InputError, LimitError
from ...kg.records import MAX_NAME_LENGTH
from ...kg.store import Stats
from . import limits
from .engine import Shared

router = APIRouter(prefix="/v1", tags=["graph"])

Spelling = Annotated[
    str, Query(min_length=1, max_length=MAX_NAME_LENGTH, description="A name or alias.", examples=["spoon"])
]


class Node(BaseModel):
    name: str
    visible: bool
    depth: int


class Edge(BaseModel):
    start: str
    relation: str
    end: str
    fact_id: str
    sentence: str
    source: str


class Neighbourhood(BaseModel):
    """The concepts asked about are those of depth 0."""

    nodes: list[Node]
    edges: list[Edge]


class Path(BaseModel):
    found: bool
    steps: list[explore.Step]


class Cypher(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [{"query": "MATCH (c:Concept {visible: true}) RETURN c.name LIMIT 5"}]
        },
    )

    query: str
    parameters: dict[str, Any] = {}
    limit: int = Field(DEFAULT_ROWS, ge=1, le=limits.MAX_CYPHER_ROWS)
    timeout: float = Field(limits.MAX_CYPHER_SECONDS, gt=0, le=limits.MAX_CYPHER_SECONDS)


@router.get("/facts")
async def facts(
    concept: Spelling,
    engine: Shared,
    request: Request,
    source: str | None = None,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_FACTS)] = 100,
) -> explore.ConceptFacts:
    """A concept's facts, the most trusted first."""
    work = partial(explore.concept_facts, engine.store, concept, source=source, limit=limit)
    return await engine.exploring.run(request, work)


@router.get("/neighbourhood")
async def neighbourhood(
    concept: Spelling,
    engine: Shared,
    request: Request,
    depth: Annotated[int, Query(ge=1, le=limits.MAX_DEPTH)] = 1,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_NEIGHBOURS)] = 40,
) -> Neighbourhood:
    """The concepts around one, and the best link between each pair."""
    work = partial(explore.neighbourhood, engine.store, concept, depth=depth, limit=limit)
    graph = await engine.exploring.run(request, work)
    return Neighbourhood(
        nodes=[Node(name=name, **fields) for name, fields in graph.nodes(data=True)],
        edges=[Edge(start=start, end=end, **fields) for start, end, fields in graph.edges(data=True)],
    )


@router.get("/path")
async def path(start: Spelling, end: Spelling, engine: Shared, request: Request) -> Path:
    """How two concepts are connected, with the fact behind each step."""
    work = partial(explore.find_path, engine.store, start, end, max_steps=limits.MAX_PATH_STEPS)
    steps = await engine.exploring.run(request, work)
    return Path(found=steps is not None, steps=steps or [])


@router.get("/stats")
async def stats(engine: Shared, request: Request) -> Stats:
    """Counts of facts, concepts and links."""
    return await engine.exploring.run(request, engine.store.stats)


@router.post("/cypher")
async def cypher(body: Cypher, engine: Shared, request: Request) -> CypherResult:
    """Run a query that only reads."""
    work = partial(
        run_cypher, engine.store, body.query, body.parameters, limit=body.limit, timeout=body.timeout
    )
    try:
        return await engine.querying.run(request, work)
    except LimitError as error:  # 413 would blame the body's size for a query that ran too long.
        raise InputError(str(error)) from error
