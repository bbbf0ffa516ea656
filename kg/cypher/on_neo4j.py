"""A checked query on Neo4j, in a reading transaction that is never committed."""

import math
import threading
from concurrent.futures import Future
from itertools import islice
from typing import Any, LiteralString, cast

import neo4j
from neo4j.exceptions import Neo4jError
from neo4j.graph import Node, Path, Relationship

from ..errors import InputError
from ..neo4j import Neo4jStore
from ..neo4j.connection import first_line
from .guard import Query
from .limits import too_large, too_slow

_Rows = tuple[list[str], list[list[Any]]]


def run(store: Neo4jStore, query: Query, parameters: dict[str, Any], limit: int, timeout: float) -> _Rows:
    result: Future[_Rows] = Future()

    def work() -> None:
        try:
            result.set_result(_fetch(store, query, parameters, limit, timeout))
        except Exception as error:
            result.set_exception(error)

    # The server checks its own deadline only now and then, and not at all inside one long expression.
    threading.Thread(target=work, daemon=True).start()
    try:
        return result.result(timeout)
    except TimeoutError:
        raise too_slow(timeout) from None


def _fetch(store: Neo4jStore, query: Query, parameters: dict[str, Any], limit: int, timeout: float) -> _Rows:
    with store.connection.session(default_access_mode=neo4j.READ_ACCESS, fetch_size=limit) as session:
        transaction = session.begin_transaction(timeout=timeout)
        try:
            records = transaction.run(cast(LiteralString, query.text), parameters)
            return list(records.keys()), [[_plain(cell) for cell in row] for row in islice(records, limit)]
        except OverflowError:
            raise InputError("a parameter is a number that does not fit in 64 bits") from None
        except Neo4jError as error:
            if "TimedOut" in error.code:
                raise too_slow(timeout) from None
            if "Memory" in error.code:
                raise too_large() from None
            if ".Statement." in error.code:
                raise InputError(f"the query failed: {first_line(error.message)}") from None
            raise
        finally:
            transaction.close()


def _plain(value: Any) -> Any:
    match value:
        case Node():
            return {key: _plain(item) for key, item in sorted(value.items()) if key != "added"}
        case Relationship():
            return {"type": value.type, **dict(sorted(value.items()))}
        case Path():
            return {"nodes": _plain(list(value.nodes)), "relationships": _plain(list(value.relationships))}
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case _:
            return str(value)
