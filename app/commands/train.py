"""Training."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from ...kg.progress import show_progress
from ..dataset_facts import kb_for
from ..options import Device, Json, Kb
from ..output import err, out, plain, print_json

commands = typer.Typer()

_SKIPPED_NAMED = 10


@commands.command()
def train(
    data: Annotated[list[Path], typer.Argument(help="JSON Lines files of cases, or datasets' own folders.")],
    folder: Annotated[Path, typer.Option("--out", help="The folder for the model.")],
    preset: Annotated[
        Literal["default", "ecifa", "ecifa-small", "earn", "earn-small"] | None,
        typer.Option(help="The model to train. Default: that of --model, else default."),
    ] = None,
    supervision: Annotated[
        Literal["boxes", "weak"] | None,
        typer.Option(help="weak reads no target boxes. Default: weak for earn, else boxes."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A TOML file of options, loss weights, settings and ablations.")
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--set", help="One option of the configuration, as loss_weights.attributes=0. Repeatable."
        ),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the data.")] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Examples a step, over all processes.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Decides first weights and the order.")] = None,
    model: Annotated[Path | None, typer.Option(help="A trained model's folder, to fine-tune.")] = None,
    split: Annotated[
        str | None, typer.Option(help="Default: train for a dataset's folder, every case of a file.")
    ] = None,
    images: Annotated[list[Path] | None, typer.Option(help="A folder of photos. Repeatable.")] = None,
    proposals: Annotated[
        Path | None, typer.Option(help="Another detector's boxes, in place of the data's.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model or unfinished run in --out.")
    ] = False,
    kb: Kb = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Train a model. After a kill, the same command resumes."""
    from ...grounding.datasets import has_splits, read_cases, read_proposals, with_proposals

    speaks = os.environ.get("RANK", "0") == "0"  # Under `accelerate launch`, one process reports for all.
    show_progress(speaks)
    labels = supervision == "boxes" or (not supervision and preset not in ("earn", "earn-small"))
    cases = [
        case
        for path in data
        for case in read_cases(
            path, split or ("train" if has_splits(path) else None), images or (), labels=labels
        )
    ]
    if proposals:
        cases = with_proposals(cases, read_proposals(proposals))

    from ...grounding import training
    from ...grounding.training.config import overlay, parse_option

    flags = {"epochs": epochs, "batch_size": batch_size, "seed": seed}
    done = training.train(
        cases,
        folder,
        preset=preset,
        supervision=supervision,
        config=overlay(
            training.read_config(config) if config else {},
            *map(parse_option, options or ()),
            {name: value for name, value in flags.items() if value is not None},
        ),
        kb=kb_for(data, kb),
        start_from=model,
        device=device,
        overwrite=overwrite,
    )
    if not speaks:
        return
    for case in done.skipped[:_SKIPPED_NAMED]:
        err.print(f"skipped: {plain(case.error)}")
    counts = {"cases": done.cases, "skipped": len(done.skipped), "steps": done.progress.step}
    if as_json:
        print_json({"model": str(folder), **counts, "validation_loss": done.progress.best_loss})
    else:
        summary = "Trained on {cases:,} cases ({skipped:,} skipped) in {steps:,} steps.".format(**counts)
        out.print(f"{summary} Use it with --model {plain(folder)}", soft_wrap=True)
