"""One self-contained HTML page of hits and misses, with their evidence."""

import base64
import io
from collections.abc import Hashable, Sequence
from html import escape
from typing import Any

import numpy as np

from ..kg.errors import InputError
from .cases import Case
from .evaluation_metrics import Outcome, same_fact
from .evaluation_report import report_rows
from .photos import load_photo

CARDS_OF_A_KIND = 150

_SIDE = 480
_KINDS = {"miss": "Misses", "hit": "Hits", "error": "Errors"}
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { margin: 2rem auto; padding: 0 1rem; max-width: 90rem; overflow-wrap: anywhere }
th { text-align: left; font-weight: 400; opacity: .7; padding-right: 2rem }
nav { position: sticky; top: 0; padding: .8rem 0; background: Canvas; z-index: 1 }
nav a { margin-right: 1rem }
h2 { scroll-margin-top: 4rem }
section { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)) }
article { border: 1px solid #8885; border-radius: 8px; padding: .7rem }
article svg { width: 100%; height: 15rem }
h3 { margin: .4rem 0; font-size: 1rem }
p, ol { margin: .3rem 0 }
ol { padding-left: 1.3rem; font-size: .9rem }
small { opacity: .7 }
mark { background: #fc35; color: inherit }
rect { fill: none; stroke-width: 3px; vector-effect: non-scaling-stroke }
.blank { fill: #8883 }
.target { stroke: #00c2ff; stroke-dasharray: 7 4 }
.answer { stroke: #ff9500 }
"""


def gallery(title: str, report: dict[str, Any], outcomes: Sequence[Outcome]) -> str:
    """Long lists are sampled evenly. The page runs no script and loads nothing."""
    photos = _Photos()
    links, sections = [], []
    for kind, heading in _KINDS.items():
        if members := [outcome for outcome in outcomes if _kind(outcome) == kind]:
            places = np.linspace(0, len(members) - 1, min(len(members), CARDS_OF_A_KIND)).round().astype(int)
            shown = f"{len(places)} of " if len(places) < len(members) else ""
            cards = "\n".join(_card(members[place], photos) for place in places)
            links.append(f'<a href="#{kind}">{heading} ({len(members):,})</a>')
            sections.append(
                f'<h2 id="{kind}">{heading}: {shown}{len(members):,}</h2><section>{cards}</section>'
            )
    rows = "".join(f"<tr><th>{escape(name)}<td>{escape(value)}" for name, value in report_rows(report))
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title><style>{_STYLE}</style>
<h1>{escape(title)}</h1><table>{rows}</table>
<nav>{"".join(links)}<small>Solid orange: the first match. Dashed blue: the target.</small></nav>
{"".join(sections)}
<svg width="0" height="0"><defs>{"".join(photos.definitions)}</defs></svg></html>
"""


def _kind(outcome: Outcome) -> str:
    if outcome.error:
        return "error"
    return "hit" if (outcome.refused if outcome.absent else outcome.hit) else "miss"


class _Photos:
    """Embeds each photo once, however many cards show it."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._known: dict[Hashable, tuple[str, tuple[int, int]]] = {}

    def backdrop(self, case: Case) -> tuple[str, tuple[int, int]]:
        key = case.image, case.size
        if key not in self._known:
            try:
                self._known[key] = self._embed(case)
            except InputError:
                width, height = case.size or (640, 480)
                self._known[key] = f'<rect class="blank" width="{width}" height="{height}"/>', (width, height)
        return self._known[key]

    def _embed(self, case: Case) -> tuple[str, tuple[int, int]]:
        photo, file = load_photo(case.image or b"", _SIDE), io.BytesIO()
        photo.image.thumbnail((_SIDE, _SIDE))
        photo.image.save(file, "JPEG", quality=70)
        id, (width, height) = f"photo{len(self.definitions)}", case.size or photo.size
        self.definitions.append(
            f'<image id="{id}" width="{width}" height="{height}" preserveAspectRatio="none" '
            f'href="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"/>'
        )
        return f'<use href="#{id}"/>', (width, height)


def _rectangle(xyxy: Sequence[float], kind: str) -> str:
    x1, y1, x2, y2 = xyxy
    return f'<rect class="{kind}" x="{x1:.1f}" y="{y1:.1f}" width="{x2 - x1:.1f}" height="{y2 - y1:.1f}"/>'


def _card(outcome: Outcome, photos: _Photos) -> str:
    case, result = outcome.case, outcome.result
    if result is None or not isinstance(case, Case):
        return f"<article><h3>{escape(case.id)}</h3><p>{escape(outcome.error or '')}</article>"
    backdrop, (width, height) = photos.backdrop(case)
    first = result["matches"][:1]
    boxes = [_rectangle(match["xyxy"], "answer") for match in first]
    boxes += [_rectangle(box, "target") for box in case.target_boxes]
    wanted = sorted({case.candidates[index].label or "" for index in case.targets or ()} - {""})
    notes = [case.id, case.kind, "trained on this photo" if outcome.seen else None]
    parts = [
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="photo">{backdrop}{"".join(boxes)}</svg>',
        f"<h3>{escape(case.expression)}</h3>",
        "" if result["found"] else "<p>Refused: nothing fits well enough.",
        *(_answer(match, case.fact) for match in first),
        "<p>Target: not in the photo" if case.absent else "",
        f"<p>Target: {escape(', '.join(wanted))}" if wanted else "",
        f"<p>Gold fact: {escape(case.fact)}" if case.fact else "",
        f"<p><small>{escape(' · '.join(filter(None, notes)))}</small>",
    ]
    return f"<article>{''.join(parts)}</article>"


def _answer(match: dict[str, Any], gold: str | None) -> str:
    cues = ", ".join(f"{name} {weight:.2f}" for name, weight in match["cues"].items())
    items = []
    for fact in match["evidence"][:3]:
        sentence = escape(fact["sentence"])
        if gold and same_fact(gold, fact["sentence"]):
            sentence = f"<mark>{sentence}</mark>"
        items.append(f"<li>{sentence} <small>{escape(fact['source'])}, {fact['weight']:.2f}</small>")
    label = escape(match["label"] or "unnamed")
    return f"<p><b>{label}</b> {match['score']:.2f} <small>{escape(cues)}</small><ol>{''.join(items)}</ol>"
