"""A checked query on the embedded store, through a Ladybug file derived from it.

Ladybug runs in a child process, so that it can be stopped at any moment and a crash stays its own.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
from filelock import FileLock

from ..arrow import pc
from ..embedded import EmbeddedStore
from ..embedded.snapshot import Snapshot
from ..errors import InputError, KbgroundError
from ..progress import announce
from ..records import FACT_SCHEMA
from .guard import Query
from .limits import MAX_MEMORY_BYTES, too_large, too_slow

_FORMAT = 1
_CHILD = [sys.executable, "-P", "-m", f"{__package__}.ladybug_process"]
_START_SECONDS = 1
_SLOW_BUILD_FACTS = 100_000


def run(
    store: EmbeddedStore, query: Query, parameters: dict[str, Any], limit: int, timeout: float
) -> tuple[list[str], list[list[Any]]]:
    request = {"query": query.text, "parameters": parameters, "limit": limit, "timeout": timeout}
    while True:
        database = _database(store)
        reply = _ask(database, request, timeout)
        if "error" not in reply:
            break
        if database.exists():  # Else the store changed and another query replaced the file.
            raise _explained(reply["error"], timeout)
    same = len(query.columns) == len(reply["columns"]) and "*" not in query.columns
    return query.columns if same else reply["columns"], reply["rows"]


def _explained(message: str, timeout: float) -> InputError:
    if message.startswith("Interrupted"):
        return too_slow(timeout)
    if message.startswith("Buffer manager") or "bad_alloc" in message:
        return too_large()
    return InputError(f"the query failed: {message.splitlines()[0]}")


def _ask(database: Path, request: dict[str, Any], timeout: float) -> dict[str, Any]:
    deadline = time.monotonic() + timeout + _START_SECONDS
    pipe = subprocess.PIPE
    with psutil.Popen([*_CHILD, "query", database], stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            message = json.dumps(request).encode()
            while True:
                try:
                    output, errors = child.communicate(message, timeout=0.05)
                    break
                except subprocess.TimeoutExpired:
                    message = None
                if time.monotonic() > deadline:
                    raise too_slow(timeout)
                if child.memory_info().rss > MAX_MEMORY_BYTES:
                    raise too_large()
        finally:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    if not output:
        raise KbgroundError(f"the Cypher engine failed: {_last_line(errors) or 'it crashed on this query'}")
    return json.loads(output, parse_constant=lambda _: None)


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def _database(store: EmbeddedStore) -> Path:
    """The file for the store's present state. It is built whole: updating it in place is unsafe."""
    folder = store.index_dir / "cypher"

    def path_for(snapshot: Snapshot) -> Path:
        return folder / f"{_FORMAT}-{snapshot.revision}.lbug"

    if (path := path_for(store.snapshot())).exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "build.lock"):
        snapshot = store.snapshot()
        if not (path := path_for(snapshot)).exists():
            for stale in folder.glob("*.lbug"):
                with suppress(PermissionError):
                    stale.unlink()
            scratch = folder / "building"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                _build(snapshot, scratch).replace(path)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return path


def _build(snapshot: Snapshot, folder: Path) -> Path:
    from pyarrow import parquet

    def write(table: str, number: int, rows: pa.Table) -> None:
        if len(rows):
            parquet.write_table(rows, folder / f"{table}-{number}.parquet", row_group_size=50_000)

    if (count := sum(map(len, snapshot.of("facts")))) > _SLOW_BUILD_FACTS:
        announce(f"Preparing {count:,} facts for Cypher; later queries start at once until the facts change.")
    for number, rows in enumerate(snapshot.concept_rows()):
        write("Concept", number, rows.select(["name", "visible", "aliases"]))
    for number, segment in enumerate(snapshot.of("facts")):
        facts = segment.rows()
        owners = facts["id"].take(pc.list_parent_indices(facts["mentions"]))
        write("Fact", number, facts.select(FACT_SCHEMA.names).drop_columns("mentions"))
        write("ABOUT", number, facts.select(["id", "concept"]).drop_null())
        write("MENTIONS", number, pa.table({"id": owners, "name": pc.list_flatten(facts["mentions"])}))
        write("RELATED", number, facts.select(["concept", "object", "relation", "id"]).drop_null())
    done = subprocess.run([*_CHILD, "build", "graph"], cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise KbgroundError(f"could not prepare the graph for Cypher: {_last_line(done.stderr)}")
    return folder / "graph"
