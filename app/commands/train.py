"""Training."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from ...kg.progress import show_progress
from ..case_input import Categories, Data, Images, MinScore, Proposals, name_errors, read_data, split_option
from ..dataset_facts import kb_for
from ..options import Device, Json, Kb
from ..output import counted, out, plain, print_json

commands = typer.Typer()


@commands.command()
def train(
    data: Data,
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
    split: Annotated[str | None, split_option("all of a file, train of a folder")] = None,
    images: Images = None,
    proposals: Proposals = None,
    categories: Categories = None,
    min_score: MinScore = 0.0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model or unfinished run in --out.")
    ] = False,
    kb: Kb = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Train a model. After a kill, the same command resumes."""
    from ...grounding.datasets import read_proposals, with_proposals

    speaks = os.environ.get("RANK", "0") == "0"  # Under `accelerate launch`, one process reports for all.
    show_progress(speaks)
    labels = supervision == "boxes" or (not supervision and preset not in ("earn", "earn-small"))
    cases = read_data(data, split, images, folder_split="train", labels=labels)
    if proposals:
        cases = with_proposals(cases, read_proposals(proposals, categories, min_score))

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
    skipped, steps = len(done.skipped), done.progress.step
    name_errors([f"skipped: {case.error}" for case in done.skipped], skipped)
    if as_json:
        counts = {"cases": done.cases, "skipped": skipped, "steps": steps}
        print_json({"model": str(folder), **counts, "validation_loss": done.progress.best_loss})
    else:
        summary = (
            f"Trained on {counted(done.cases, 'case')} ({skipped:,} skipped) in {counted(steps, 'step')}."
        )
        out.print(f"{summary} Use it with --model {plain(folder)}", soft_wrap=True)
