"""The child process that holds Ladybug: `build FILE` from the Parquet files beside it, or `query FILE`."""

import json
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any, cast

import ladybug

_TABLES = {
    "Concept": "NODE TABLE Concept(name STRING PRIMARY KEY, visible BOOLEAN, aliases STRING[])",
    "Fact": """NODE TABLE Fact(id STRING PRIMARY KEY, concept STRING, sentence STRING, source STRING,
               weight DOUBLE, url STRING, license STRING, relation STRING, object STRING)""",
    "ABOUT": "REL TABLE ABOUT(FROM Fact TO Concept)",
    "MENTIONS": "REL TABLE MENTIONS(FROM Fact TO Concept)",
    "RELATED": "REL TABLE RELATED(FROM Concept TO Concept, relation STRING, fact_id STRING)",
}
# Functions that Neo4j has under another name.
_MACROS = (
    "type(r) AS label(r)",
    "toString(x) AS cast(x, 'STRING')",
    "toInteger(x) AS cast(floor(cast(x, 'DOUBLE')), 'INT64')",
    "toFloat(x) AS cast(x, 'DOUBLE')",
)
_SIZES: dict[str, Any] = {"buffer_pool_size": 768 << 20, "max_db_size": 1 << 36, "max_num_threads": 2}


def build(path: str) -> None:
    with ladybug.Database(path, **_SIZES) as database, ladybug.Connection(database) as connection:
        for name, definition in _TABLES.items():
            connection.execute(f"CREATE {definition}")
            if any(Path().glob(f"{name}-*.parquet")):
                connection.execute(f"COPY {name} FROM '{name}-*.parquet'")
        for macro in _MACROS:
            connection.execute(f"CREATE MACRO {macro}")
        connection.execute("CHECKPOINT")


def answer(path: str, query: str, parameters: dict[str, Any], limit: int, timeout: float) -> str:
    with (
        ladybug.Database(path, read_only=True, **_SIZES) as database,
        ladybug.Connection(database) as connection,
    ):
        connection.set_query_timeout(max(1, round(timeout * 1000)))
        result = cast(ladybug.QueryResult, connection.execute(query, parameters))
        return json.dumps({"columns": result.get_column_names(), "rows": _plain(result.get_n(limit))})


def _plain(value: Any) -> Any:
    """A value in the form that Neo4j's takes."""
    match value:
        case {"_NODES": nodes, "_RELS": relationships}:
            return {"nodes": _plain(nodes), "relationships": _plain(relationships)}
        case {"_LABEL": label}:
            kept = {key: item for key, item in sorted(value.items()) if key[0] != "_" and item is not None}
            return {"type": label, **kept} if "_SRC" in value else kept
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case None | int() | float() | str():
            return value
        case _:
            return str(value)


if __name__ == "__main__":
    action, file = sys.argv[1:]
    if action == "build":
        build(file)
    else:
        try:
            print(answer(file, **json.load(sys.stdin)))
        except (RuntimeError, MemoryError) as error:
            print(json.dumps({"error": str(error)}))
