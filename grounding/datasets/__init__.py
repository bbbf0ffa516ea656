"""Datasets in their own layouts, read as cases."""

from collections.abc import Iterable
from pathlib import Path

from ..cases import BadCase, Case
from .json_lines import read_json_lines
from .records import PhotoFinder

__all__ = ["BadCase", "Case", "read_cases"]


def read_cases(
    path: str | Path, split: str | None = None, image_roots: Iterable[str | Path] = ()
) -> list[Case | BadCase]:
    """Every case of a dataset, in order. A record that cannot be used becomes a `BadCase`."""
    path = Path(path)
    cases = read_json_lines(path, PhotoFinder([path.parent, *map(Path, image_roots)]))
    return [case for case in cases if split in (None, case.split)]
