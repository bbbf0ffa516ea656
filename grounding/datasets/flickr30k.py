"""Flickr30k Entities (Plummer et al. 2015). Each phrase of a caption that has a box is one case."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from ...kg.errors import InputError
from ..cases import BadCase, Box, Case
from .records import MALFORMED, PhotoFinder, box_from_xywh, case_or_bad, describe, in_split

_PHRASE = re.compile(r"\[/EN#(\d+)/([^\s\[\]]+) ([^\[\]]*)\]")
_PHOTO_FOLDERS = ("", "flickr30k-images/", "flickr30k_images/", "images/")


def read_flickr30k(
    folder: Path, split: str | None, image_roots: Sequence[Path], merge_boxes: bool
) -> Iterator[Case | BadCase]:
    """With `merge_boxes`, a phrase with several boxes has the one box that encloses them."""
    photos = PhotoFinder([*image_roots, folder, folder.absolute().parent])
    lists = [path for name in ("train", "val", "test") if (path := folder / f"{name}.txt").is_file()]
    if not lists:
        raise InputError(f"{folder}: needs train.txt, val.txt or test.txt beside Sentences")
    for path in lists:
        for image in _text(path).split() if in_split(path.stem, split) else ():
            photo = photos.find(*(f"{place}{image}.jpg" for place in _PHOTO_FOLDERS))
            yield from _photo_cases(folder, image, path.stem, photo, merge_boxes)


def _photo_cases(folder: Path, image: str, split: str, photo: Path, merge: bool) -> Iterator[Case | BadCase]:
    photo_id = f"flickr30k:{image}"
    place = captions_file = folder / "Sentences" / f"{image}.txt"
    phrases = []
    try:
        phrases = [
            (f"{image}-{line}-{number}", *match.groups())
            for line, caption in enumerate(filter(str.strip, _text(captions_file).splitlines()))
            for number, match in enumerate(_PHRASE.finditer(caption))
            if match[1] != "0"
        ]
        place = folder / "Annotations" / f"{image}.xml"
        size, chains = _read_annotation(place, merge)
    except (OSError, ElementTree.ParseError, *MALFORMED) as error:
        problem = f"{place}: {getattr(error, 'strerror', None) or describe(error)}"
        for id in [phrase[0] for phrase in phrases] or [image]:
            yield BadCase(id=id, error=problem, photo_id=photo_id, split=split)
        return
    candidates = list(dict.fromkeys(box for boxes in chains.values() for box in boxes))
    for id, chain, types, words in phrases:
        if chain in chains:
            build = partial(
                Case,
                id=id,
                expression=words,
                image=photo,
                photo_id=photo_id,
                width=size[0],
                height=size[1],
                candidates=candidates,
                targets=[candidates.index(box) for box in chains[chain]],
                kind=types.partition("/")[0],
                source=f"flickr30k ({'merged-box' if merge else 'any-box'})",
                split=split,
            )
            yield case_or_bad(build, id, f"{captions_file}: {id}", photo_id, split)


def _read_annotation(path: Path, merge: bool) -> tuple[list[int], dict[str, list[Box]]]:
    root = ElementTree.parse(path).getroot()
    chains: dict[str, list[Box]] = defaultdict(list)
    for thing in root.iterfind("object[bndbox]"):
        # Coordinates count from 1.
        x1, y1, x2, y2 = (
            float(thing.findtext(f"bndbox/{edge}", "")) - 1 for edge in ("xmin", "ymin", "xmax", "ymax")
        )
        for name in thing.iterfind("name"):
            chains[(name.text or "").strip()].append(box_from_xywh((x1, y1, x2 - x1, y2 - y1)))
    if merge:
        chains = {chain: [_enclosing(boxes)] for chain, boxes in chains.items()}
    return [int(root.findtext(f"size/{side}", "")) for side in ("width", "height")], chains


def _enclosing(boxes: list[Box]) -> Box:
    x1, y1, x2, y2 = zip(*(box.xyxy for box in boxes), strict=True)
    return Box((min(x1), min(y1), max(x2), max(y2)))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
