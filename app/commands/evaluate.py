"""Predicting and scoring many cases."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from ...kg.errors import InputError
from ...kg.workers import connect
from ..case_input import (
    PANEL,
    Categories,
    Data,
    Images,
    MinScore,
    Proposals,
    name_errors,
    read_data,
    split_option,
)
from ..dataset_facts import kb_for
from ..options import Device, Json, Kb, Model, Ray
from ..output import counted, err, out, plain, print_json

commands = typer.Typer()

Candidates = Annotated[
    Literal["labelled", "boxes", "detected"] | None,
    typer.Option(
        help="The data's boxes with their labels, its boxes alone, or the photo alone. "
        "Default: labelled where the data has boxes."
    ),
]
Split = Annotated[str | None, split_option("all of a file, all but train of a folder")]


def _ablation(*names: str, help: str, min: int | None = None) -> typer.models.OptionInfo:
    return typer.Option(*names, help=help, min=min, rich_help_panel="Ablations")


@commands.command()
def predict(
    data: Annotated[Path, typer.Argument(help="A JSON Lines file of cases, or a dataset's own folder.")],
    results: Annotated[Path, typer.Option("--out", help="The JSON Lines file to write, one result a case.")],
    candidates: Candidates = None,
    top: Annotated[int, typer.Option(min=1, help="Matches in each result.")] = 3,
    split: Split = None,
    images: Images = None,
    kb: Kb = None,
    model: Model = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Ground many cases. A bad case gets a line with its error, and the rest go on."""
    from ...grounding import evaluation_runs
    from ...grounding.cluster_predict import predict_on
    from ...grounding.datasets import HELD_OUT
    from ...grounding.grounder import Grounder

    cases = read_data([data], split, images, folder_split=HELD_OUT, labels=False)
    chosen = evaluation_runs.choose_candidates(cases, candidates)
    failed = []
    with _replacing(results, [data]) as file, connect(ray) as workers:
        kb = kb_for([data], kb)
        if ray is None:
            rows = evaluation_runs.predict(Grounder.load(kb, model, device), cases, chosen, top)
        else:
            rows = predict_on(workers, cases, chosen, top, kb=kb, model=model, device=device)
        for row in rows:
            print(json.dumps(row), file=file)
            if "error" in row:
                failed.append(row)
    _name_bad_cases(failed, len(failed))
    summary = f"{counted(len(cases), 'case')}, {len(failed):,} bad; the results are in {plain(results)}"
    if len(failed) == len(cases):
        raise InputError(summary)
    err.print(summary)


@commands.command("eval")
def evaluate(
    data: Data,
    candidates: Candidates = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML gallery of hits and misses.")] = None,
    split: Split = None,
    images: Images = None,
    without_phrases_of: Annotated[
        list[Path] | None,
        typer.Option(
            help="Leave out phrases that this training data has too. Repeatable.", rich_help_panel=PANEL
        ),
    ] = None,
    merge_boxes: Annotated[
        bool, typer.Option("--merge-boxes", help="Flickr30k's merged-box protocol.", rich_help_panel=PANEL)
    ] = False,
    proposals: Proposals = None,
    categories: Categories = None,
    min_score: MinScore = 0.0,
    no_facts: Annotated[bool, _ablation("--no-facts", help="Use no knowledge.")] = False,
    no_image: Annotated[bool, _ablation("--no-image", help="Hide the boxes' appearance.")] = False,
    no_gnn: Annotated[bool, _ablation("--no-gnn", help="Skip the graph network.")] = False,
    partial_expression: Annotated[
        bool, _ablation("--partial-expression", help="Keep only the subject and what describes it.")
    ] = False,
    sources: Annotated[list[str] | None, _ablation("--source", help="Only its facts. Repeatable.")] = None,
    top_k: Annotated[int | None, _ablation("--top-k", min=1, help="Facts retrieved a candidate.")] = None,
    hops: Annotated[int | None, _ablation("--hops", min=1, help="Passes of the episodic memory.")] = None,
    narrowing: Annotated[
        Literal["none", "soft", "hard"] | None, _ablation("--filter", help="Entity enhancement's filter.")
    ] = None,
    pooling: Annotated[
        Literal["nearest", "max", "soft"] | None, _ablation("--pooling", help="How context is gathered.")
    ] = None,
    kb: Kb = None,
    model: Model = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled cases."""
    from ...grounding import datasets, evaluation
    from ...grounding.ablation import Ablation
    from ...grounding.evaluation_gallery import gallery
    from ...grounding.evaluation_report import report_rows
    from ...grounding.grounder import Grounder

    cases = read_data(data, split, images, folder_split=datasets.HELD_OUT, merge_boxes=merge_boxes)
    if proposals:
        if candidates == "detected":
            raise InputError("--proposals replace the detector's boxes: use --candidates labelled or boxes")
        cases = datasets.with_proposals(cases, datasets.read_proposals(proposals, categories, min_score))
    training = read_data(without_phrases_of or [], None, None, folder_split="train", labels=False)
    ablation = Ablation(
        facts=not no_facts,
        image=not no_image,
        gnn=not no_gnn,
        partial_expression=partial_expression,
        sources=tuple(sources) if sources else None,
        top_k=top_k,
        hops=hops,
        filter=narrowing,
        pooling=pooling,
    )
    with _replacing(report, data) if report else nullcontext() as page:
        done = evaluation.evaluate(
            Grounder.load(kb_for(data, kb), model, device, ablation),
            cases,
            candidates,
            known_phrases=[case.expression for case in training if isinstance(case, datasets.Case)],
            proposals=proposals.name if proposals else None,
        )
        if page:
            title = f"kbground on {', '.join(path.absolute().name for path in data)}"
            page.write(gallery(title, done.report, done.outcomes))
    _name_bad_cases(done.report["first_errors"], done.report["errors"])
    if as_json:
        return print_json(done.report)
    rows = report_rows(done.report)
    width = max(len(heading) for heading, _ in rows)
    return out.print(
        "\n".join(plain(f"{heading:{width}}  {value}") for heading, value in rows), soft_wrap=True
    )


@commands.command()
def features(
    data: Data,
    split: Annotated[str | None, split_option("every case")] = None,
    images: Images = None,
    device: Device = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Run the detector on the cases' photos now, so that training and evaluation find them cached."""
    from ...grounding.datasets import BadCase, Case
    from ...grounding.features import extract_features
    from ...retrieval.feature_cache import MAX_BYTES

    cases = read_data(data, split, images, folder_split=None, labels=False)
    photos = [case.image for case in cases if isinstance(case, Case) and case.image is not None]
    with connect(ray) as workers:
        done = extract_features(photos, device=device, workers=workers)
    errors = [case.error for case in cases if isinstance(case, BadCase)] + done.errors
    name_errors([f"skipped: {error}" for error in errors], len(errors))
    if not done.computed + done.cached:
        raise InputError("no case has a photo that can be read")
    if done.size > MAX_BYTES:
        err.print(
            f"These features take {done.size / 2**30:.1f} GB, but the cache holds {MAX_BYTES >> 30} GB: "
            "the earliest were dropped, and will be computed again on use."
        )
    if as_json:
        print_json({"computed": done.computed, "cached": done.cached, "skipped": len(errors)})
    else:
        out.print(
            f"Photos: {done.computed:,} computed, {done.cached:,} cached already, {len(errors):,} skipped."
        )


@contextmanager
def _replacing(path: Path, inputs: Sequence[Path]) -> Iterator[TextIO]:
    """Fails before the work starts if it cannot write, and keeps an earlier file until the work is done."""
    if path.exists() and any(path.samefile(given) for given in inputs):
        raise InputError(f"{path}: writing here would replace the input")
    # A device, a pipe or a link, such as /dev/stdout, must not be replaced.
    is_stream = path.is_symlink() or (path.exists() and not path.is_file())
    partial = path if is_stream else path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("w", encoding="utf-8", errors="backslashreplace", newline="\n")
    except OSError as error:
        raise InputError(f"{path}: cannot write here ({error.strerror})") from error
    try:
        with file:
            yield file
        if not is_stream:
            partial.replace(path)
    finally:
        # The results of an interrupted run are worth keeping.
        if not is_stream and partial.exists() and not partial.stat().st_size:
            partial.unlink()


def _name_bad_cases(rows: Sequence[dict[str, str]], count: int) -> None:
    name_errors([f"bad case {row['id']}: {row['error']}" for row in rows], count)
