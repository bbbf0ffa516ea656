"""Reading articles from files: XML dumps, and the JSON Lines or Parquet of the Wikimedia datasets."""

import codecs
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

import pyarrow as pa

from ...kg import Concept
from ...kg.errors import InputError
from ...kg.progress import progress_bar
from ..batches import Row, Skipped, filled
from ..chunks import Chunked
from ..files import lines_of, open_bytes, parse_object
from .article import Article, Redirect, text_needed
from .facts import Waiting, page_records, waiting_aliases

# So many bad records before the first good one mean that this is some other kind of file.
_PATIENCE = 100
CHUNK_CHARACTERS = 2_000_000
_SHORT_PAGE = 1000


class _Wikitext(NamedTuple):
    """An article of an XML dump. Making plain text of it is slow, and left to a worker."""

    title: str
    text: str
    url: str | None


_Page = Article | Redirect | _Wikitext


def read_wikipedia(paths: Iterable[Path], max_sentences: int, skipped: Skipped) -> Chunked:
    pages = (page for path in paths for page in _pages(path, skipped))
    chunks = filled(pages, _size, CHUNK_CHARACTERS)
    return Chunked("wikipedia", chunks, partial(_records, max_sentences=max_sentences), waiting_aliases)


def _size(page: _Page) -> int:
    return _SHORT_PAGE if isinstance(page, Redirect) else max(_SHORT_PAGE, len(page.text))


def _records(
    pages: Iterable[_Page], skipped: Skipped, max_sentences: int
) -> Iterator[Row | Concept | Waiting]:
    wanted = text_needed(max_sentences)
    plain = (_plain(page, wanted) if isinstance(page, _Wikitext) else page for page in pages)
    return page_records(plain, max_sentences, skipped)


def _plain(page: _Wikitext, wanted: int) -> Article:
    """The text may stop early, once it has `wanted` characters."""
    from .wikitext import is_disambiguation, plain_text

    ambiguous = is_disambiguation(page.text)
    return Article(page.title, "" if ambiguous else plain_text(page.text, wanted), page.url, ambiguous)


def _pages(path: Path, skipped: Skipped) -> Iterator[_Page]:
    with open_bytes(path) as stream:
        opening = stream.peek(256).removeprefix(codecs.BOM_UTF8).lstrip()
        if opening.startswith(b"<"):
            yield from _xml_pages(_xml_elements(stream, path), skipped)
        else:
            records = _parquet_records(path) if opening.startswith(b"PAR1") else _json_records(stream, path)
            yield from _articles(path, records, skipped)


def page_url(site: str, title: str) -> str:
    return f"{site}/{quote(title.replace(' ', '_'), safe='/:(),')}"


def _articles(path: Path, records: Iterable[dict[str, Any]], skipped: Skipped) -> Iterator[Article]:
    good = False
    for number, record in enumerate(records):
        record = {key.lower(): value for key, value in record.items()}
        title, text, url = record.get("title"), record.get("text"), record.get("url")
        if isinstance(title, str) and isinstance(text, str):
            good = True
            yield Article(title.strip(), text, url if isinstance(url, str) and url.isprintable() else None)
        elif good or number < _PATIENCE:
            skipped["malformed record"] += 1
        else:
            break
    if not good:
        raise InputError(
            f"{path} holds no articles: expected an XML dump, or records with a title and a text"
        )


def _json_records(stream: IO[bytes], path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines_of(stream, path), 1):
        try:
            if not line.isspace():
                yield parse_object(line, f"{path}, line {number}")
        except InputError:
            # A last line without its end was cut short, and with it the file.
            if not line.endswith("\n"):
                raise
            yield {}


def _parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    from pyarrow.parquet import ParquetFile

    try:
        with (
            ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file,
            progress_bar(path.name, file.metadata.num_rows) as advance,
        ):
            for rows in file.iter_batches(256):
                yield from rows.to_pylist()
                advance(len(rows))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut short or damaged: {error}") from error


def _xml_pages(elements: Iterable[ElementTree.Element], skipped: Skipped) -> Iterator[_Page]:
    site = None
    for element in elements:
        if element.tag.endswith("siteinfo"):
            site = element.findtext("{*}base", "").rpartition("/")[0]
            continue
        title = element.findtext("{*}title", "")
        text = element.findtext("{*}revision/{*}text", "")
        redirect = element.find("{*}redirect")
        if element.findtext("{*}ns", "0").strip() != "0":
            skipped["list or page that is no article"] += 1
        elif redirect is None:
            yield _Wikitext(title, text, page_url(site, title) if site else None)
        elif "#" in text.partition("[[")[2].partition("]]")[0]:
            skipped["redirect to a section"] += 1
        else:
            yield Redirect(title, redirect.get("title", ""))


def _xml_elements(stream: IO[bytes], path: Path) -> Iterator[ElementTree.Element]:
    """The site's description, then each page. An element is dropped once the next is asked for."""
    try:
        events = ElementTree.iterparse(stream, ("start", "end"))
        _, root = next(events)
        if not root.tag.endswith("mediawiki"):
            raise InputError(f"{path} is not a MediaWiki dump")
        revision = None
        for event, element in events:
            tag = element.tag.rpartition("}")[2] if event == "end" else None
            if tag == "revision":
                # A dump with history has thousands for one page, oldest first.
                if revision is not None:
                    revision.clear()
                revision = element
            elif tag in ("page", "siteinfo"):
                yield element
                root.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is cut short or is not valid XML: {error}") from error
