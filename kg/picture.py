"""A neighbourhood drawn as a tree that grows left and right from its concept, one row per leaf."""

from itertools import count
from typing import NamedTuple

import networkx as nx
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .errors import LimitError
from .store import MENTIONS

MAX_DRAWN_CONCEPTS = 200
MAX_DRAWN_DEPTH = 4
_SCALE = 2  # Drawn large and reduced, since Pillow does not smooth lines.
_ROW, _PADDING, _BEND, _MARGIN = (_SCALE * size for size in (34, 11, 70, 30))
_INK, _LINE, _FAINT, _NOTE = "#1f2937", "#94a3b8", "#e2e8f0", "#475569"
_CENTRE, _VISIBLE, _OTHER = "#fcd34d", "#bfdbfe", "#f1f5f9"
_LEGEND = "Blue: can be seen in a photo.   Arrows run from a fact's concept.   Faint lines: further links."


class _Place(NamedTuple):
    side: int
    row: float


def _short(text: str) -> str:
    return text if len(text) <= 32 else f"{text[:31]}…"


def _relation(graph: nx.DiGraph, one: str, other: str) -> str:
    relation = (graph.get_edge_data(one, other) or graph.get_edge_data(other, one))["relation"]
    return "mentions" if relation == MENTIONS else _short(" ".join(relation.split()))


def _tree(graph: nx.DiGraph) -> nx.DiGraph:
    """Each concept under the first of its neighbours that is a step nearer the centre."""
    depth = nx.get_node_attributes(graph, "depth")
    tree = nx.DiGraph()
    tree.add_nodes_from(graph)
    for name in graph:
        if nearer := [other for other in nx.all_neighbors(graph, name) if depth[other] < depth[name]]:
            tree.add_edge(nearer[0], name)
    return tree


def _places(graph: nx.DiGraph, tree: nx.DiGraph) -> dict[str, _Place]:
    places: dict[str, _Place] = {}

    def children(name: str) -> list[str]:
        return sorted(tree[name], key=lambda child: (_relation(graph, name, child).swapcase(), child))

    def leaves(name: str) -> int:
        return sum(map(leaves, tree[name])) or 1

    def place(name: str, side: int, rows: "count[float]") -> float:
        below = [place(child, side, rows) for child in children(name)] or [next(rows)]
        places[name] = _Place(side, (below[0] + below[-1]) / 2)
        return places[name].row

    top = 0
    for root in (name for name in tree if not tree.pred[name]):
        right: list[str] = []
        left: list[str] = []
        for child in children(root):
            (right if 2 * sum(map(leaves, right)) < leaves(root) else left).append(child)
        height = max(1, *(sum(map(leaves, half)) for half in (right, left)))
        for side, half in ((1, right), (-1, left)):
            rows = count(top + (height - sum(map(leaves, half))) / 2)
            for child in half:
                place(child, side, rows)
        places[root] = _Place(0, top + (height - 1) / 2)
        top += height + 1
    return places


def _curve(start: tuple[float, float], end: tuple[float, float]) -> list[tuple[float, float]]:
    along = np.linspace(0, 1, 24)
    xs = start[0] + (end[0] - start[0]) * along
    ys = start[1] + (end[1] - start[1]) * along**2 * (3 - 2 * along)
    return list(zip(xs.tolist(), ys.tolist(), strict=True))


def draw_graph(graph: nx.DiGraph) -> Image.Image:
    depth = nx.get_node_attributes(graph, "depth")
    deepest = max(depth.values())
    if len(graph) > MAX_DRAWN_CONCEPTS or deepest > MAX_DRAWN_DEPTH:
        raise LimitError(f"a picture holds at most {MAX_DRAWN_CONCEPTS} concepts and {MAX_DRAWN_DEPTH} steps")
    font, small = ImageFont.load_default(15 * _SCALE), ImageFont.load_default(12 * _SCALE)
    tree = _tree(graph)
    places = _places(graph, tree)
    widths = {name: font.getlength(_short(name)) + 2 * _PADDING for name in graph}
    widest = [max(widths[name] for name in graph if depth[name] == at) for at in range(deepest + 1)]
    label_room = (
        max((small.getlength(_relation(graph, *edge)) for edge in tree.edges), default=0) + 3 * _PADDING
    )
    # How far each column's outer edge is from the middle.
    outer = widest[0] / 2 + np.cumsum([0, *(_BEND + label_room + width for width in widest[1:])])
    middle = max(outer[-1], small.getlength(_LEGEND) / 2) + _MARGIN
    height = (max(place.row for place in places.values()) + 2) * _ROW + 2 * _MARGIN

    def centre(name: str) -> tuple[float, float]:
        side, row = places[name]
        inner = outer[depth[name]] - widest[depth[name]]
        return middle + side * (inner + widths[name] / 2), _MARGIN + (row + 0.5) * _ROW

    image = Image.new("RGB", (round(2 * middle), round(height)), "white")
    draw = ImageDraw.Draw(image)
    for one, other in graph.edges:
        if not tree.has_edge(one, other) and not tree.has_edge(other, one):
            draw.line(_curve(centre(one), centre(other)), _FAINT, _SCALE)
    for parent, child in tree.edges:
        side, (x0, y0), (x1, y1) = places[child].side, centre(parent), centre(child)
        x0, x1 = x0 + side * widths[parent] / 2, x1 - side * widths[child] / 2
        straight = x1 - side * label_room
        draw.line([(x0, y0), *_curve((straight - side * _BEND, y0), (straight, y1)), (x1, y1)], _LINE, _SCALE)
        outwards = graph.has_edge(parent, child)
        tip, back = (x1, -side) if outwards else (x1 - side * 9 * _SCALE, side)
        wings = [(tip + back * 8 * _SCALE, y1 + way * 4 * _SCALE) for way in (-1, 1)]
        draw.polygon([(tip, y1), *wings], _NOTE)
        draw.text(((straight + x1) / 2, y1 - 3 * _SCALE), _relation(graph, parent, child), _NOTE, small, "ms")
    for name, visible in graph.nodes(data="visible"):
        (x, y), half = centre(name), widths[name] / 2
        colour = _CENTRE if depth[name] == 0 else _VISIBLE if visible else _OTHER
        draw.rounded_rectangle(
            (x - half, y - 0.38 * _ROW, x + half, y + 0.38 * _ROW), _PADDING, colour, _LINE
        )
        draw.text((x, y), _short(name), _INK, font, "mm")
    draw.text((middle, height - _MARGIN), _LEGEND, _NOTE, small, "ms")
    return image.reduce(_SCALE)
