"""Writing a neighbourhood as GraphML or as a picture."""

import io
import re
from pathlib import Path

import networkx as nx

from .errors import InputError

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def graphml(graph: nx.DiGraph) -> bytes:
    labelled = graph.copy()
    nx.set_node_attributes(labelled, {name: name for name in graph}, "label")
    nx.set_edge_attributes(labelled, nx.get_edge_attributes(graph, "relation"), "label")
    text = io.BytesIO()
    nx.write_graphml(labelled, text)
    return _NOT_XML.sub(" ", text.getvalue().decode()).encode()


def export_graph(graph: nx.DiGraph, path: Path) -> None:
    """The file's ending chooses the format."""
    suffix = path.suffix.lower()
    if suffix != ".graphml" and suffix not in _PICTURES:
        raise InputError(f"{path}: the name must end in .graphml, .png, .jpg or .webp")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"{path}: name a file in a folder that exists")
    if suffix == ".graphml":
        path.write_bytes(graphml(graph))
    else:
        from .picture import draw_graph

        draw_graph(graph).save(path, _PICTURES[suffix])
