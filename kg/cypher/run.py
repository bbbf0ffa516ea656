"""Checking a query and sending it to the store's engine."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from ..embedded import EmbeddedStore
from ..errors import InputError
from ..store import Store
from .guard import checked
from .limits import DEFAULT_ROWS, DEFAULT_SECONDS, MAX_ROWS, MAX_SECONDS


class CypherResult(BaseModel):
    """Values are plain JSON. `truncated` says that the row cap cut the result short."""

    columns: list[str]
    rows: list[dict[str, Any]]
    truncated: bool


def run_cypher(
    store: Store,
    query: str,
    parameters: Mapping[str, Any] | None = None,
    *,
    limit: int = DEFAULT_ROWS,
    timeout: float = DEFAULT_SECONDS,
) -> CypherResult:
    """Run a query that only reads. A refused, faulty or overlong one raises InputError."""
    if not 1 <= limit <= MAX_ROWS:
        raise InputError(f"the row limit must be from 1 to {MAX_ROWS:,}")
    if not 0 < timeout <= MAX_SECONDS:
        raise InputError(f"the timeout must be above 0 and at most {MAX_SECONDS} seconds")
    safe = checked(query)
    parameters = parameters or {}
    if missing := safe.parameters - parameters.keys():
        raise InputError(f"the query needs a value for ${min(missing)}")
    used = {name: parameters[name] for name in safe.parameters}
    if isinstance(store, EmbeddedStore):
        from . import on_ladybug

        columns, rows = on_ladybug.run(store, safe, used, limit + 1, timeout)
    else:
        from ..neo4j import Neo4jStore
        from . import on_neo4j

        assert isinstance(store, Neo4jStore)
        columns, rows = on_neo4j.run(store, safe, used, limit + 1, timeout)
    named = [dict(zip(columns, row, strict=True)) for row in rows[:limit]]
    return CypherResult(columns=columns, rows=named, truncated=len(rows) > limit)
