"""A result drawn on its photo."""

import textwrap

from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFont

from .photos import PhotoSource, load_photo
from .results import Result

_SIDES = (720, 2048)
_ANSWER, _GUESS, _INK, _PAPER = "#16a34a", "#94a3b8", "#0f172a", "#f8fafc"


def draw(photo: PhotoSource, result: Result, answers: int = 1) -> Image.Image:
    """The first `answers` matches in green, or the nearest guess in grey, above a caption with the reason.

    Very small and very large photos are scaled, so that the text is readable and the file is light.
    Text is spelt in ASCII, as Pillow's own font has no other letters.
    """
    opened = load_photo(photo, _SIDES[1])
    side = min(max(max(opened.size), _SIDES[0]), _SIDES[1])
    scale = side / max(opened.size)
    width, height = (max(1, round(length * scale)) for length in opened.size)
    font = ImageFont.load_default(side // 40)
    line, margin = side // 30, side // 60
    canvas_width = max(width, side // 2)
    columns = int((canvas_width - 2 * margin) / (0.54 * (side // 40)))
    caption = [
        row for text in _caption(result) for row in textwrap.wrap(anyascii(text), columns, max_lines=3)
    ]

    canvas = Image.new("RGB", (canvas_width, height + line * len(caption) + 2 * margin), _PAPER)
    canvas.paste(opened.image.resize((width, height), Image.Resampling.LANCZOS))
    pen = ImageDraw.Draw(canvas)
    colour = _ANSWER if result.found else _GUESS
    for match in reversed(result.matches[: answers if result.found else 1]):
        x1, y1, x2, y2 = (
            min(max(scale * at, 0), end) for at, end in zip(match.xyxy, [width, height] * 2, strict=True)
        )
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=side // 180)
        tag = f" {textwrap.shorten(anyascii(match.label), 40)} {match.score:.0%} "
        tag_width = pen.textlength(tag, font)
        left, top = max(0, min(x1, width - tag_width)), max(0, y1 - line)
        pen.rectangle((left, top, left + tag_width, top + line), fill=colour)
        pen.text((left, top + line / 2), tag, "white", font, anchor="lm")
    for number, row in enumerate(caption):
        pen.text((margin, height + margin + line * (number + 0.5)), row, _INK, font, anchor="lm")
    return canvas


def _caption(result: Result) -> list[str]:
    reasons = [
        f"{fact.sentence} ({fact.source})" for match in result.matches[:1] for fact in match.evidence[:1]
    ]
    return [f'"{result.phrase}"', *(reasons if result.found else ["Nothing in the photo fits."])]
