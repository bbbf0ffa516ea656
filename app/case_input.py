"""What the commands that read cases share: their options, the reading, and naming what went wrong."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .output import err, plain

if TYPE_CHECKING:
    from ..grounding.cases import BadCase, Case

PANEL = "Data"
_ERRORS_NAMED = 10

Data = Annotated[list[Path], typer.Argument(help="JSON Lines files of cases, or datasets' own folders.")]
Images = Annotated[
    list[Path] | None, typer.Option(help="A folder of photos. Repeatable.", rich_help_panel=PANEL)
]
Proposals = Annotated[
    Path | None, typer.Option(help="Another detector's boxes, in place of the data's.", rich_help_panel=PANEL)
]
Categories = Annotated[
    Path | None,
    typer.Option(help="A COCO file that names the proposals' ids. Default: COCO's.", rich_help_panel=PANEL),
]
MinScore = Annotated[float, typer.Option(help="Drop proposals below this.", rich_help_panel=PANEL)]


def split_option(default: str) -> typer.models.OptionInfo:
    return typer.Option(help=f"As val, testA,testB or google/val. Default: {default}.", rich_help_panel=PANEL)


def read_data(
    paths: Sequence[Path],
    split: str | None,
    images: list[Path] | None,
    *,
    folder_split: str | None,
    labels: bool = True,
    merge_boxes: bool = False,
) -> "list[Case | BadCase]":
    """Without a `split`, a file is read whole and a dataset's folder gives its `folder_split`."""
    from ..grounding.datasets import has_splits, read_cases

    cases = []
    for path in paths:
        wanted = split or (folder_split if has_splits(path) else None)
        cases += read_cases(path, wanted, images or (), labels=labels, merge_boxes=merge_boxes)
    return cases


def name_errors(lines: Sequence[str], count: int) -> None:
    """`lines` are the first of `count` errors, or all."""
    for line in lines[:_ERRORS_NAMED]:
        err.print(plain(line))
    if count > _ERRORS_NAMED:
        err.print(f"and {count - _ERRORS_NAMED:,} more")
