"""Searching facts: search, index and eval-retrieval."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ... import retrieval
from ...retrieval.modes import Mode
from ..options import Device, Json, Kb
from ..output import counted, err, out, plain, print_json

if TYPE_CHECKING:
    from ...retrieval import FactRetriever, Hit

commands = typer.Typer()

SearchMode = Annotated[
    Mode,
    typer.Option(help="Trade speed for accuracy, or rank by plain mean Word2Vec as the KB-Ref paper does."),
]


@commands.command()
def search(
    query: Annotated[str, typer.Argument(help="A question or a few words, in quotes.")],
    k: Annotated[int, typer.Option("-k", min=1, help="At most this many facts.")] = 10,
    concept: Annotated[
        list[str] | None, typer.Option(help="Only facts about this concept. Repeatable.")
    ] = None,
    source: Annotated[list[str] | None, typer.Option(help="Only facts of this source. Repeatable.")] = None,
    min_score: Annotated[float, typer.Option(help="Only facts that score at least this (0 to 1).")] = 0.0,
    expand: Annotated[int, typer.Option(min=0, help="Add this many facts linked to each hit.")] = 0,
    mode: SearchMode = "balanced",
    kb: Kb = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find the facts that best answer a query."""
    retriever = retrieval.FactRetriever.open(kb, device)
    with retriever.store:
        hits = retriever.search(
            query, k, concepts=concept, sources=source, min_score=min_score, expand=expand, mode=mode
        )
        if not hits:
            err.print(plain(_why_nothing(retriever, concept or [], source or [])))
    if as_json:
        print_json([hit.model_dump() for hit in hits])
        return
    for hit in hits:
        _print_hit(hit)
        for related in hit.related:
            _print_hit(related, indent="      -> ")


def _print_hit(hit: "Hit", indent: str = "") -> None:
    from rich.text import Text

    provenance = "; ".join(filter(None, (hit.concept, hit.source)))
    line = Text.assemble(
        f"{indent}{hit.score:.2f}  {plain(hit.sentence)}  ", (f"[{plain(provenance)}]", "dim")
    )
    out.print(line, soft_wrap=True)


def _why_nothing(retriever: "FactRetriever", concepts: list[str], sources: list[str]) -> str:
    known = retriever.store.stats().sources
    if not known:
        return "The knowledge base holds no facts; `kbground ingest` adds some."
    if unknown := [name for name, meanings in retriever.store.lookup(concepts).items() if not meanings]:
        return f"No facts found: no concept is called {unknown[0]!r}."
    if unknown := [name for name in sources if name not in known]:
        return (
            f"No facts found: no source is called {unknown[0]!r}. There are: {', '.join(list(known)[:20])}."
        )
    return "No facts found."


@commands.command()
def index(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Start afresh.")] = False,
    encode: Annotated[
        bool,
        typer.Option("--encode", help="Encode every fact of a large knowledge base: slow, but resumable."),
    ] = False,
    kb: Kb = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Bring the search index up to date now, so that no search has to."""
    retriever = retrieval.FactRetriever.open(kb, device)
    with retriever.store:
        status = retriever.build_index(rebuild=rebuild, encode=encode)
    if as_json:
        print_json(status._asdict())
        return
    kind = "exact" if status.exact else "compressed"
    summary = f"{status.facts:,} facts indexed ({kind}, {status.megabytes:,} MB) in {status.folder}"
    out.print(plain(summary), soft_wrap=True)
    if estimated := status.facts - status.encoded:
        out.print(
            f"{estimated:,} have estimated encodings; `kbground index --encode` computes the true ones."
        )


@commands.command("eval-retrieval")
def eval_retrieval(
    queries: Annotated[Path, typer.Argument(help='JSON Lines, each with a "query" and its gold "fact".')],
    k: Annotated[
        list[int] | None, typer.Option("-k", min=1, help="Report recall at this k. Default: 1, 10 and 50.")
    ] = None,
    mode: SearchMode = "balanced",
    kb: Kb = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Measure recall@k and MRR on queries whose gold facts are in the knowledge base."""
    from ...retrieval.evaluation import DEFAULT_KS, evaluate_retrieval, read_queries

    gold = read_queries(queries)
    retriever = retrieval.FactRetriever.open(kb, device)
    with retriever.store:
        report = evaluate_retrieval(retriever, gold, k or DEFAULT_KS, mode)
    if report.unanswerable:
        err.print(
            f"Queries counted as misses, since the knowledge base lacks their facts: {report.unanswerable:,}."
        )
    if as_json:
        print_json(report._asdict())
        return
    out.print(f"{counted(report.queries, 'query', 'queries')}, {report.ms_per_query:.1f} ms each")
    for depth, recall in report.recall.items():
        out.print(f"recall@{depth:<4} {recall:6.1%}")
    out.print(f"MRR         {report.mrr:6.3f}")
