"""One function for each source. Readers are imported on use, since each brings its own libraries."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from ..kg import Fact, fact_table
from ..kg.errors import InputError
from ..kg.starter import starter_entries, starter_vocabulary
from .batches import Batch, Skipped
from .job import Kb, Report, load

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def _existing(paths: Paths) -> list[Path]:
    found = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for path in found:
        if not path.exists():
            raise InputError(f"there is no file {path}")
    return found


def ingest_starter(*, kb: Kb = None) -> Report:
    """Load the model-written facts that ship with kbground."""
    facts = fact_table(entry.fact for entry in starter_entries())
    return load([Batch(facts, starter_vocabulary())], kb, Skipped())


def ingest_facts(
    facts: PathLike | Iterable[PathLike | Fact],
    *,
    kb: Kb = None,
    source: str = "user",
    visible: bool = True,
    exact_names: bool = False,
) -> Report:
    """Load files of your own facts, or `Fact` records. If any is bad, none is stored.

    `source` is for rows that name none. The concepts named become visible if `visible` is set. A concept that
    is another's alias in the knowledge base (`sofa`) is filed under that one (`couch`), unless `exact_names`.
    """
    from .own_facts import load_checked
    from .user_facts import read_facts

    def each_fact() -> Iterator[Fact]:
        for item in [facts] if isinstance(facts, str | os.PathLike) else facts:
            yield from [item] if isinstance(item, Fact) else read_facts(_existing(item)[0], source)

    return load_checked(each_fact(), kb, visible=visible, exact_names=exact_names)


def ingest_kbref(paths: Paths, *, kb: Kb = None) -> Report:
    """Load the fact files of a KB-Ref folder, and make its categories visible."""
    from .kbref import categories, read_kbref, release_files

    releases = {path: release_files(path) for path in _existing(paths)}
    for path, files in releases.items():
        if not files:
            raise InputError(f"{path} has none of KB-Ref's Wikipedia.json, ConceptNet.json and WebChild.json")
    concepts = [concept for files in releases.values() for concept in categories(files)]
    skipped = Skipped()
    facts = chain.from_iterable(read_kbref(files, skipped) for files in releases.values())
    return load(chain([Batch(fact_table([]), concepts)], facts), kb, skipped, named=concepts)
