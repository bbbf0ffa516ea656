"""Datasets in their own layouts, read as cases."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ...kg.errors import InputError
from ..cases import BadCase, Case
from .flickr30k import read_flickr30k
from .json_lines import read_json_lines
from .kbref import read_kbref
from .proposals import read_proposals, with_proposals
from .records import HELD_OUT, PhotoFinder, in_split
from .refer import find_refs, read_refer

__all__ = ["HELD_OUT", "BadCase", "Case", "has_splits", "read_cases", "read_proposals", "with_proposals"]


def read_cases(
    path: str | Path,
    split: str | None = None,
    image_roots: Iterable[str | Path] = (),
    *,
    merge_boxes: bool = False,
    labels: bool = True,
) -> list[Case | BadCase]:
    """The cases of a JSON Lines file or a dataset's folder, in order. An unusable record becomes a `BadCase`.

    `split` is a name, several with commas between, or `HELD_OUT` for all but train; None takes every case.
    For refer's datasets a scheme may come first, as in "google/val". `merge_boxes` is Flickr30k's
    merged-box protocol. Without `labels`, those of a JSON Lines file are neither read nor checked.
    Photos are looked up but not opened.
    """
    path, roots = Path(path), [Path(root) for root in image_roots]
    for root in roots:
        if not root.is_dir():
            raise InputError(f"{root}: no such folder of photos")
    scheme, _, name = (split or "").rpartition("/")
    read = partial(_read, path, scheme or None, roots, merge_boxes, labels)
    if cases := list(read(name or None)):
        return cases
    others = {case.split for case in read(None)} if name else ()
    if not others:
        raise InputError(f"{path}: holds no cases")
    known = ", ".join(sorted(other for other in others if other)) or "no splits"
    raise InputError(f"{path}: no cases in the split {split!r}; it has {known}")


def has_splits(path: str | Path) -> bool:
    """Whether this is a whole dataset, with its training and test cases together."""
    return Path(path).is_dir() or Path(path).suffix == ".p"


def _read(
    path: Path, scheme: str | None, roots: list[Path], merge_boxes: bool, labels: bool, split: str | None
) -> Iterator[Case | BadCase]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if any(path.glob("refs(*).p")):
        return read_refer(find_refs(path, scheme), split, roots)
    if scheme:
        raise InputError(f"{path}: only the folders of refer's datasets have split schemes")
    if path.suffix == ".p":
        return read_refer(path, split, roots)
    if (path / "expression.json").is_file():
        return read_kbref(path, split, roots)
    if (path / "Sentences").is_dir():
        return read_flickr30k(path, split, roots, merge_boxes)
    tables = [*path.glob("*.parquet"), *path.glob("*/*.parquet")] if path.is_dir() else [path]
    if tables and tables[0].suffix.lower() == ".parquet":
        from .parquet import read_parquet

        return read_parquet(sorted(tables), split, roots)
    if path.is_dir():
        raise InputError(
            f"{path}: not a dataset's folder; expected expression.json (KB-Ref), refs(*).p (refer), "
            "Sentences (Flickr30k Entities) or Parquet files"
        )
    cases = read_json_lines(path, PhotoFinder([path.parent, *roots]), labels)
    return (
        case
        for case in cases
        if in_split(case.split, split) or (isinstance(case, BadCase) and not case.split)
    )
