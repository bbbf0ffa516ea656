"""One function for each source. Readers are imported on use, since each brings its own libraries."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ..kg import Fact, fact_table
from ..kg.errors import InputError
from ..kg.starter import starter_entries, starter_vocabulary
from ..kg.workers import HERE, Workers
from .batches import Batch, Skipped, batches_of
from .defaults import CONCEPTNET_URL, MAX_SENTENCES
from .job import Kb, Report, load, load_chunked, opened

if TYPE_CHECKING:
    import httpx

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

_NO_DATA = re.compile(r"[._]|readme|licen[sc]e|thumbs\.db|.*\.md$", re.IGNORECASE)


def _existing(paths: Paths) -> list[Path]:
    found = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for path in found:
        if not path.exists():
            raise InputError(f"there is no file {path}")
    return found


def _files(paths: Paths) -> list[Path]:
    """A folder stands for the data files in it."""
    files: list[Path] = []
    for path in _existing(paths):
        inside = sorted(path.iterdir()) if path.is_dir() else []
        inside = [file for file in inside if file.is_file() and not _NO_DATA.match(file.name)]
        if path.is_dir() and not inside:
            raise InputError(f"there are no data files in {path}")
        files += inside or [path]
    return files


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


def ingest_conceptnet(
    paths: Paths = (),
    *,
    kb: Kb = None,
    language: str = "en",
    all_relations: bool = False,
    url: str = CONCEPTNET_URL,
    workers: Workers = HERE,
) -> Report:
    """Load ConceptNet's dump of assertions. With no paths it is first downloaded from `url`.

    Relations between words rather than things, such as FormOf, are left out unless `all_relations` is set.
    """
    from .conceptnet.facts import read_conceptnet

    if not re.fullmatch("[a-z]{2,3}(-[a-z]+)*", language):
        raise InputError(f"{language!r} is not a ConceptNet language code, such as en or fr")
    files = _files(paths)
    skipped = Skipped()
    # A wrong address for the knowledge base should be noticed before a long download, not after it.
    with opened(kb) as store:
        if not files:
            from .download import download

            files = [download(url)]
        return load_chunked(read_conceptnet(files, language, all_relations, skipped), store, skipped, workers)


def ingest_webchild(paths: Paths, *, kb: Kb = None, workers: Workers = HERE) -> Report:
    """Load WebChild's part-whole, property and comparative files."""
    from .webchild import read_webchild

    return load_chunked(read_webchild(_files(paths)), kb, Skipped(), workers)


def ingest_wikipedia(
    paths: Paths, *, kb: Kb = None, max_sentences: int = MAX_SENTENCES, workers: Workers = HERE
) -> Report:
    """Load the first sentences of each article in XML dumps, JSON Lines or Parquet files."""
    from .wikipedia.dumps import read_wikipedia

    skipped = Skipped()
    return load_chunked(read_wikipedia(_files(paths), max_sentences, skipped), kb, skipped, workers)


def ingest_wikipedia_live(
    titles: Iterable[str] | None = None,
    *,
    kb: Kb = None,
    contact: str | None = None,
    max_sentences: int = MAX_SENTENCES,
    transport: "httpx.BaseTransport | None" = None,
) -> Report:
    """Fetch articles from the English Wikipedia: by title, or with None one for each visible concept.

    `contact` is your e-mail or web address, which Wikimedia asks for (default: KBGROUND_CONTACT).
    """
    from .wikipedia.facts import article_facts
    from .wikipedia.live import LiveWikipedia, facts_for_visible, pages_titled

    wiki = LiveWikipedia(contact, transport)
    skipped = Skipped()
    with opened(kb) as store:
        if titles is None:
            records = facts_for_visible(wiki, store, max_sentences, skipped)
        else:
            pages = pages_titled(wiki, [titles] if isinstance(titles, str) else list(titles), skipped)
            records = article_facts(pages, max_sentences, skipped)
        return load(batches_of(records, "wikipedia"), store, skipped)
