"""Loading and removing facts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...ingest.defaults import CONCEPTNET_URL, MAX_SENTENCES
from ...kg.errors import InputError
from ...kg.workers import connect
from ..options import Json, Kb, Ray
from ..output import counted, out, plain, print_json

if TYPE_CHECKING:
    from ...ingest import Report

commands = typer.Typer()
sources = typer.Typer(
    help="Load facts into a knowledge base. Loading twice changes nothing.", no_args_is_help=True
)
commands.add_typer(sources, name="ingest")


def _show(report: "Report", as_json: bool) -> None:
    if as_json:
        print_json(report.model_dump())
        return
    lines = [f"Added {counted(report.added, 'fact')} to {report.kb} in {report.seconds:.1f} s."]
    if report.known:
        lines.append(f"{report.known:>12,}  known already")
    if report.visible:
        lines.append(f"{report.visible:>12,}  visible concept{'' if report.visible == 1 else 's'}")
    if report.aliases:
        lines.append(f"{report.aliases:>12,}  aliases from redirects")
    lines += [f"{count:>12,}  skipped: {reason}" for reason, count in report.skipped.items()]
    if report.renamed:
        pairs = ", ".join(f"{alias} under {name}" for alias, name in report.renamed.items())
        lines.append(f"Filed {pairs} (--exact-names keeps them apart).")
    for line in lines:
        out.print(plain(line), soft_wrap=True)


@sources.command()
def starter(kb: Kb = None, as_json: Json = False) -> None:
    """The model-written facts about everyday things that ship with kbground."""
    from ...ingest import ingest_starter

    _show(ingest_starter(kb=kb), as_json)


@sources.command()
def facts(
    paths: Annotated[list[Path], typer.Argument(help="JSON Lines, CSV, TSV or plain text.")],
    source: Annotated[str, typer.Option(help="The source of facts that name none.")] = "user",
    visible: Annotated[bool, typer.Option(help="Look for the concepts named here in photos.")] = True,
    exact_names: Annotated[
        bool, typer.Option("--exact-names", help="Keep a concept apart from the one whose alias it is.")
    ] = False,
    kb: Kb = None,
    as_json: Json = False,
) -> None:
    """Your own facts: a sentence each, with optional concept, source, relation, object and weight."""
    from ...ingest import ingest_facts

    _show(ingest_facts(paths, kb=kb, source=source, visible=visible, exact_names=exact_names), as_json)


@sources.command()
def conceptnet(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="The dump, gzipped or not. Default: download it.")
    ] = None,
    language: Annotated[str, typer.Option(help="Keep assertions with both ends in this language.")] = "en",
    all_relations: Annotated[
        bool, typer.Option("--all-relations", help="Also keep relations between words, such as FormOf.")
    ] = False,
    url: Annotated[
        str, typer.Option(envvar="KBGROUND_CONCEPTNET_URL", help="Where to download from.")
    ] = CONCEPTNET_URL,
    kb: Kb = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """ConceptNet's assertions, put into sentences."""
    from ...ingest import ingest_conceptnet

    with connect(ray) as workers:
        report = ingest_conceptnet(
            paths or (), kb=kb, language=language, all_relations=all_relations, url=url, workers=workers
        )
    _show(report, as_json)


@sources.command()
def wikipedia(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="XML dumps, JSON Lines or Parquet files.")
    ] = None,
    title: Annotated[
        list[str] | None, typer.Option(help="Fetch this article from Wikipedia; repeatable.")
    ] = None,
    for_visible: Annotated[
        bool, typer.Option("--for-visible", help="Fetch an article for every visible concept.")
    ] = False,
    contact: Annotated[
        str | None, typer.Option(help="Your e-mail or web address, for fetching. Default: KBGROUND_CONTACT.")
    ] = None,
    max_sentences: Annotated[
        int, typer.Option(min=1, help="Facts to take from each article.")
    ] = MAX_SENTENCES,
    kb: Kb = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Sentences of Wikipedia articles, from files or fetched live."""
    from ...ingest import ingest_wikipedia, ingest_wikipedia_live

    if bool(paths) + bool(title) + for_visible != 1:
        raise InputError("give one of: files, --title, --for-visible")
    if paths:
        with connect(ray) as workers:
            report = ingest_wikipedia(paths, kb=kb, max_sentences=max_sentences, workers=workers)
    elif ray is not None:
        raise InputError("--ray is for files: fetching waits on Wikipedia's rate limit, not on this machine")
    else:
        report = ingest_wikipedia_live(title or None, kb=kb, contact=contact, max_sentences=max_sentences)
    _show(report, as_json)


@sources.command()
def webchild(
    paths: Annotated[list[Path], typer.Argument(help="Part-whole, property or comparative files.")],
    kb: Kb = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """WebChild's parts, properties and comparisons, at low trust."""
    from ...ingest import ingest_webchild

    with connect(ray) as workers:
        _show(ingest_webchild(paths, kb=kb, workers=workers), as_json)


@sources.command()
def kbref(
    paths: Annotated[list[Path], typer.Argument(help="A KB-Ref folder, or its fact files.")],
    kb: Kb = None,
    as_json: Json = False,
) -> None:
    """The facts of the KB-Ref release. Its categories become visible."""
    from ...ingest import ingest_kbref

    _show(ingest_kbref(paths, kb=kb), as_json)


@commands.command()
def forget(
    ids: Annotated[
        list[str] | None, typer.Argument(help="Ids of facts, as `kbground facts` shows them.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="Remove every fact of this source.")] = None,
    kb: Kb = None,
    as_json: Json = False,
) -> None:
    """Remove facts, by id or by source. Indexes follow by themselves."""
    from ...kg import open_store

    with open_store(kb) as store:
        if unknown := set(ids or ()) - set(store.facts_by_id(ids or ())["id"].to_pylist()):
            raise InputError(f"no fact has the id {min(unknown)!r}; to remove a source, use --source")
        if source is not None and source not in (known := store.stats().sources):
            raise InputError(
                f"no fact has the source {source!r}; there are: {', '.join(list(known)[:20]) or 'none'}"
            )
        forgotten = store.forget(source=source, ids=ids or ())
    if as_json:
        print_json({"forgotten": forgotten})
    else:
        out.print(plain(f"Forgot {counted(forgotten, 'fact')}."))
