"""Grounding one phrase."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding
from rich.text import Text

from ...kg.errors import InputError
from ..options import Device, Json, Kb, Model
from ..output import out, plain

if TYPE_CHECKING:
    from ...grounding import Match, Result

commands = typer.Typer()

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_WORTH_SHOWING = 0.1


@commands.command()
def ground(
    photo: Annotated[Path, typer.Argument(help="JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP.")],
    phrase: Annotated[str, typer.Argument(help='Such as "something to stir with".')],
    boxes: Annotated[
        Path | None, typer.Option(help='Your own boxes: a JSON list of {"xyxy": \\[...], "label": optional}.')
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many matches to return.")] = 3,
    every: Annotated[bool, typer.Option("--all", help="Return every object that fits.")] = False,
    draw: Annotated[Path | None, typer.Option(help="Save the photo with the answer drawn on it.")] = None,
    as_json: Json = False,
    kb: Kb = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Find the object that a phrase means in a photo. Exits with 1 if nothing fits."""
    from ...grounding import Grounder
    from ...grounding.cases import check_phrase, read_boxes
    from ...grounding.owlvit import OwlVit
    from ...grounding.photos import load_photo

    # Bad input is refused before any model is downloaded or loaded.
    check_phrase(phrase)
    given = read_boxes(boxes) if boxes else None
    opened = load_photo(photo, OwlVit.longest_side)
    if draw:
        _check_picture_path(draw, photo)

    grounder = Grounder.load(kb, model, device)
    result = grounder.ground(grounder.look(opened, given), phrase, top=top, every=every)
    answers = len(result.matches) if every else 1
    if draw:  # First: a reader such as `head` may close the output.
        from ...grounding import drawing

        drawing.draw(photo, result, answers).save(draw, compress_level=3, quality=90)
    if as_json:
        print(result.model_dump_json(ensure_ascii=True))
    else:
        _show(result, answers if result.found else 0)
    if not result.found:
        raise typer.Exit(1)


def _check_picture_path(picture: Path, photo: Path) -> None:
    if picture.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"{picture}: --draw writes {', '.join(_PICTURE_SUFFIXES)} files")
    if picture.is_dir() or not picture.parent.is_dir():
        raise InputError(f"{picture}: --draw needs a file in a folder that exists")
    if picture.exists() and picture.samefile(photo):
        raise InputError(f"{picture}: --draw would overwrite the photo")


def _show(result: "Result", answers: int) -> None:
    if not answers:
        out.print(f'Nothing in the photo fits "{plain(result.phrase)}".', style="bold yellow")
    for match in result.matches[:answers]:
        out.print(_headline(match, "bold green"))
        shown = match.evidence[:1] + [fact for fact in match.evidence[1:] if fact.weight >= _WORTH_SHOWING]
        for fact in shown:
            origin = f"\n{plain(fact.source)}: {plain(' > '.join(fact.path))}"
            out.print(Padding(Text.assemble(plain(fact.sentence), (origin, "dim")), (0, 2), expand=False))
    if others := result.matches[answers:]:
        out.print("Runners-up" if answers else "Nearest guesses", style="dim")
        for match in others:
            out.print(Text("  ") + _headline(match, ""))


def _headline(match: "Match", style: str) -> Text:
    corners = ", ".join(f"{corner:.0f}" for corner in match.xyxy)
    number = "" if match.candidate is None else f" {match.candidate}"
    return Text.assemble((plain(match.label), style), f"  score {match.score:.2f}  box{number} [{corners}]")
