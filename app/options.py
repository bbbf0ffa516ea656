"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Kb = Annotated[
    str | None,
    typer.Option(
        "--kb",
        help="Knowledge base: a folder or a neo4j:// address. Default: KBGROUND_KB, else your own.",
    ),
]
Model = Annotated[
    Path | None, typer.Option("--model", help="A trained model's folder. Default: the shipped one.")
]
Device = Annotated[
    str | None, typer.Option("--device", help="cpu, cuda or cuda:N. Default: the best present.")
]
Ray = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Work on this Ray cluster: auto, or its head's HOST:PORT."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON only.")]
