"""Exploring and copying the knowledge graph: facts, path, stats, cypher, export and copy."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ... import kg
from ...kg.cypher.limits import DEFAULT_ROWS, DEFAULT_SECONDS
from ...kg.errors import InputError
from ..options import Json, Kb
from ..output import counted, err, out, plain, print_json

commands = typer.Typer()

ConceptName = Annotated[str, typer.Argument(help="A concept's name or alias, in any spelling.")]
_FACTS_SHOWN = 50


def _print_table(columns: Sequence[str], rows: Iterable[Iterable[object]], unbroken: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    headers = [Column(plain(name), overflow="fold", no_wrap=name == unbroken) for name in columns]
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    # In a pipe, each row stays on one line for grep.
    console = out if out.is_terminal else Console(markup=False, highlight=False, emoji=False, width=100_000)
    console.print(table)


@commands.command()
def facts(
    concept: ConceptName,
    source: Annotated[str | None, typer.Option(help="Only the facts of this source.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"At most this many. Default: {_FACTS_SHOWN} on a terminal, else all."),
    ] = None,
    kb: Kb = None,
    as_json: Json = False,
) -> None:
    """List the facts about a concept, the most trusted first."""
    from ...kg.explore import concept_facts

    if limit is None and out.is_terminal and not as_json:
        limit = _FACTS_SHOWN
    with kg.open_store(kb) as store:
        found = concept_facts(store, concept, source=source, limit=limit)
    if as_json:
        print_json([{"id": fact.id, **fact.model_dump()} for fact in found.facts])
        return
    about = {fact.concept for fact in found.facts}
    for meaning in [meaning for meaning in found.concepts if meaning.name in about] or found.concepts:
        notes = ["visible"] * meaning.visible + [f"also {', '.join(meaning.aliases)}"] * bool(meaning.aliases)
        out.print(
            plain(meaning.name + (f" ({'; '.join(notes)})" if notes else "")), style="bold", soft_wrap=True
        )
        if about:
            rows = [(f.sentence, f.source, f.id) for f in found.facts if f.concept == meaning.name]
            _print_table(["fact", "source", "id"], rows, unbroken="id")
        out.print()
    more = f"; showing {len(found.facts)} (--limit shows more)" if found.total > len(found.facts) else ""
    out.print(counted(found.total, "fact") + more)


@commands.command()
def path(
    start: ConceptName,
    end: ConceptName,
    max_steps: Annotated[int, typer.Option(help="Give up on longer paths.")] = 6,
    kb: Kb = None,
    as_json: Json = False,
) -> None:
    """Show how two concepts are connected, with the fact behind each step."""
    from ...kg.explore import find_path

    with kg.open_store(kb) as store:
        steps = find_path(store, start, end, max_steps=max_steps)
    if as_json:
        names = [*(step.start for step in steps[:1]), *(step.end for step in steps)] if steps else []
        print_json(
            {"found": steps is not None, "concepts": names, "steps": [s.model_dump() for s in steps or []]}
        )
    elif steps is None:
        out.print(plain(f"No path of up to {counted(max_steps, 'step')} joins {start} and {end}."))
    elif not steps:
        out.print(plain(f"{start} and {end} are the same concept."))
    else:
        hops = (f"-{s.relation}-> {s.end}" if s.forward else f"<-{s.relation}- {s.end}" for s in steps)
        out.print(plain(" ".join([steps[0].start, *hops])), style="bold", soft_wrap=True)
        for number, step in enumerate(steps, 1):
            out.print(f"  {number}. {plain(step.sentence)} ({plain(step.source)})", soft_wrap=True)


@commands.command()
def stats(kb: Kb = None, as_json: Json = False) -> None:
    """Count the facts, concepts and links of a knowledge base."""
    with kg.open_store(kb) as store:
        counts = store.stats()
    if as_json:
        print_json(counts.model_dump())
        return
    out.print(plain(store.location), style="bold", soft_wrap=True)
    out.print(
        f"{counted(counts.facts, 'fact')}, {counted(counts.concepts, 'concept')} ({counts.visible:,} visible)"
    )
    out.print(f"{counted(counts.related, 'RELATED edge')}, {counted(counts.mentions, 'MENTIONS edge')}")
    if counts.sources:
        out.print()
        width = len(f"{counts.facts:,}")
        _print_table(["source", "facts"], [(name, f"{n:>{width},}") for name, n in counts.sources.items()])


def _parameter(pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise InputError(f"a parameter is NAME=VALUE, not {pair!r}")
    try:
        # Python would read "nan" as text but "NaN" and "Infinity" as numbers.
        return name.removeprefix("$"), json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return name.removeprefix("$"), text


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cell(value: Any) -> str:
    """A spreadsheet runs text that starts like a formula."""
    text = plain(_text(value))
    return f"'{text}" if isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@")) else text


@commands.command()
def cypher(
    query: Annotated[str, typer.Argument(help="A query that only reads, or - for standard input.")],
    param: Annotated[
        list[str] | None,
        typer.Option("--param", "-p", help="NAME=VALUE for $NAME; VALUE is JSON, else text. Repeatable."),
    ] = None,
    limit: Annotated[int, typer.Option(help="At most this many rows.")] = DEFAULT_ROWS,
    timeout: Annotated[float, typer.Option(help="Stop the query after this many seconds.")] = DEFAULT_SECONDS,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    kb: Kb = None,
    as_json: Json = False,
) -> None:
    """Run a read-only Cypher query."""
    from ...kg.cypher.run import run_cypher

    if as_csv and as_json:
        raise InputError("choose --csv or --json, not both")
    if query == "-":
        query = sys.stdin.buffer.read(1 << 20).decode("utf-8-sig", errors="replace")
    parameters = dict(map(_parameter, param or []))
    with kg.open_store(kb) as store:
        result = run_cypher(store, query, parameters, limit=limit, timeout=timeout)
    if as_json:
        print_json(result.rows)
    elif as_csv:
        rows = [result.columns, *(row.values() for row in result.rows)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    else:
        _print_table(result.columns, (map(_text, row.values()) for row in result.rows))
        err.print(counted(len(result.rows), "row"))
    if result.truncated:
        err.print(f"Only the first {counted(limit, 'row')} shown; --limit shows more.")


@commands.command()
def export(
    concept: ConceptName,
    files: Annotated[
        list[Path],
        typer.Option("--out", "-o", help="A .graphml file, or a .png, .jpg or .webp picture. Repeatable."),
    ],
    depth: Annotated[int, typer.Option(help="How many steps from the concept.")] = 1,
    limit: Annotated[int, typer.Option(help="At most this many concepts.")] = 40,
    kb: Kb = None,
) -> None:
    """Write a concept's neighbourhood as GraphML or as a picture."""
    from ...kg.explore import neighbourhood
    from ...kg.export import export_graph

    with kg.open_store(kb) as store:
        around = neighbourhood(store, concept, depth=depth, limit=limit)
    for file in files:
        export_graph(around, file)
        size = f"{counted(len(around), 'concept')} and {counted(len(around.edges), 'link')}"
        out.print(f"Wrote {size} to {plain(file)}", soft_wrap=True)


@commands.command()
def copy(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A folder or a neo4j:// address.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="Another; what it already holds stays.")],
    as_json: Json = False,
) -> None:
    """Copy a whole knowledge base into another, between folders and Neo4j in either direction."""
    from ...kg.copying import copy_store

    with kg.open_store(source) as origin, kg.open_store(target, create=True) as destination:
        added = copy_store(origin, destination)
        counts = destination.stats()
    if as_json:
        print_json({"added": added, **counts.model_dump()})
    else:
        holds = f"{counted(counts.facts, 'fact')} and {counted(counts.concepts, 'concept')}"
        out.print(
            f"Copied {counted(added, 'new fact')}; {plain(destination.location)} holds {holds}.",
            soft_wrap=True,
        )
