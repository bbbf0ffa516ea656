"""The three fact files of the KB-Ref release, each of which maps a category to one long string."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..kg import Concept, concept_name
from ..kg.errors import InputError
from .batches import Batch, Row, Skipped, batches_of
from .files import parse_object, read_text
from .licenses import CONCEPTNET, WEBCHILD, WIKIPEDIA
from .sentences import split_sentences

# File name: licence and trust.
_SOURCES = {"wikipedia": (WIKIPEDIA, 0.8), "conceptnet": (CONCEPTNET, 0.8), "webchild": (WEBCHILD, 0.5)}
# ConceptNet's sentences abut, with no space after the full stop.
_FULL_STOP = re.compile(r"(?<=\.)(?!(?<=\d\.)\d)")
_LONGEST = 1000


def release_files(path: Path) -> dict[str, Path]:
    """The fact files and objects.json of a folder, or one fact file, by lower-case name."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    found = {
        file.name.lower().removesuffix(".json"): file for file in files if file.suffix.lower() == ".json"
    }
    if not found.keys() & _SOURCES.keys():
        return {}
    return {name: file for name, file in found.items() if name in _SOURCES or name == "objects"}


def categories(files: dict[str, Path]) -> list[Concept]:
    """Every category that has facts or objects, as a visible concept."""
    keys: set[str] = set()
    for name, file in files.items():
        if name in _SOURCES:
            keys.update(_texts(file))
            continue
        try:
            images = parse_object(read_text(file), str(file)).values()
            keys.update(entry[0] for objects in images for entry in objects.values())
        except (AttributeError, LookupError, TypeError):
            raise InputError(f"{file}: expected image id -> object id -> [category, ...]") from None
    return [
        Concept(name=name, visible=True) for name in sorted({concept_name(str(key)) for key in keys} - {""})
    ]


def read_kbref(files: dict[str, Path], skipped: Skipped) -> Iterator[Batch]:
    for source in _SOURCES:
        if source in files:
            yield from batches_of(_rows(files[source], source, skipped), source)


def _texts(file: Path) -> dict[str, str]:
    texts = parse_object(read_text(file), str(file))
    for category, text in texts.items():
        if not isinstance(text, str) or not concept_name(category):
            raise InputError(
                f"{file}: expected a category with one string of facts, but got {category[:60]!r}"
            )
    return texts


def _rows(file: Path, source: str, skipped: Skipped) -> Iterator[Row]:
    license, weight = _SOURCES[source]
    # The wording is kept, because the release's gold facts quote it.
    for category, text in _texts(file).items():
        text = text.replace("has/have ", "has ")
        for piece in split_sentences(text) if source == "wikipedia" else _FULL_STOP.split(text):
            sentence = " ".join(piece.split())
            if len(sentence) > _LONGEST:
                skipped["sentence too long"] += 1
            elif " " in sentence:
                yield Row(concept_name(category), sentence, weight, license)
            elif sentence.strip("."):
                skipped["not a sentence"] += 1
