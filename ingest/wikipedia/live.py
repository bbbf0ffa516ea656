"""Fetching articles from the English Wikipedia, politely: with a contact, slowly, and each only once."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
import wikipediaapi
from pydantic import TypeAdapter, ValidationError

from ...kg import Concept, Store, bare_name, concept_name
from ...kg.errors import InputError, UnavailableError
from ...kg.paths import cache_dir
from ...kg.progress import track
from ..batches import Row, Skipped
from ..english import capitalised
from ..senses import senses_with
from .article import Article, Redirect
from .dumps import page_url
from .facts import is_disambiguation, rows_of, thing_described
from .prose import tidy

# Wikimedia allows 200 requests a minute to a client that gives its contact.
SECONDS_APART = 0.35
FIRST_WAIT = 1.0
_CACHE_SECONDS = 30 * 24 * 3600
_SITE = "https://en.wikipedia.org/wiki"
_CACHED = TypeAdapter(Article | None)


class _Client(wikipediaapi.Wikipedia):
    """Wikipedia-API neither paces requests nor looks at a reply's `error` and `pageprops`."""

    last_reply: dict[str, Any]
    _next_request = 0.0

    def _do_get(self, url: str, params: dict[str, Any]) -> dict[str, Any]:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + SECONDS_APART
        self.last_reply = reply = super()._do_get(url, params)
        if error := reply.get("error"):
            if error.get("code") in ("maxlag", "ratelimited"):
                raise wikipediaapi.WikiRateLimitError(url, round(5 * FIRST_WAIT))
            raise UnavailableError(f"Wikipedia refused the request: {error.get('info')}")
        return reply


class LiveWikipedia:
    def __init__(self, contact: str | None = None, transport: httpx.BaseTransport | None = None) -> None:
        contact = (contact or os.environ.get("KBGROUND_CONTACT", "")).strip()
        if not re.fullmatch(r"[!-~]+@[!-~]+|https?://[!-~]+", contact):
            raise InputError(
                "Wikipedia asks who is calling: set --contact or KBGROUND_CONTACT to an e-mail or web address"
            )
        self._client = _Client(
            f"kbground/{version('kbground')} ({contact})",
            extra_api_params={"maxlag": 5},
            max_retries=4,
            retry_wait=FIRST_WAIT,
            timeout=30,
            # With no transport given, httpx uses the proxy that the environment names.
            transport=transport,
        )
        self._folder = cache_dir() / "wikipedia-1"
        self._folder.mkdir(parents=True, exist_ok=True)

    def article(self, title: str) -> Article | None:
        """The article that a title leads to, if any."""
        if not title.strip() or re.search(r"[|#<>\[\]{}]", title) or not title.isprintable():
            return None
        path = self._folder / f"{hashlib.sha256(title.encode()).hexdigest()[:32]}.json"
        try:
            if time.time() - path.stat().st_mtime < _CACHE_SECONDS:
                return _CACHED.validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            pass
        article = self._fetch(title)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(_CACHED.dump_json(article))
        Path(file.name).replace(path)
        return article

    def _fetch(self, title: str) -> Article | None:
        try:
            self._client.extracts(
                self._client.page(title), prop="extracts|pageprops", ppprop="disambiguation"
            )
        except wikipediaapi.WikipediaException as error:
            raise UnavailableError(
                f"cannot reach Wikipedia: {error}; running the job again goes on from here"
            ) from error
        except KeyError:  # A special page or another wiki's title has no extract.
            return None
        page = next(iter(self._client.last_reply["query"]["pages"].values()))
        if "extract" not in page:
            return None
        flagged = "disambiguation" in page.get("pageprops", {})
        return Article(page["title"], page["extract"], page_url(_SITE, page["title"]), flagged)


def pages_titled(wiki: LiveWikipedia, titles: list[str], skipped: Skipped) -> Iterator[Article | Redirect]:
    for title in track(titles, "articles"):
        if article := wiki.article(title):
            yield article
            if concept_name(title) != concept_name(article.title):
                yield Redirect(title, article.title)
        else:
            skipped["no such article"] += 1


def titles_for(concept: Concept) -> list[str]:
    """Where a concept's article may be, likeliest first: `Mouse (computer)`, `Computer mouse`, `Mouse`."""
    word = bare_name(concept.name)
    sense = concept.name.removeprefix(word).strip(" ()")
    names = [
        concept.name,
        *([f"{sense} {word}"] if sense else []),
        *sorted(concept.aliases, key=len, reverse=True),
    ]
    return [capitalised(name) for name in dict.fromkeys(names)][:6]


def facts_for_visible(
    wiki: LiveWikipedia, store: Store, max_sentences: int, skipped: Skipped
) -> Iterator[Row]:
    """For each visible concept, the facts of the first article that describes it in its own sense."""
    concepts = store.concepts(visible=True)
    if not concepts:
        raise InputError(
            "no concept is visible yet; run `kbground ingest starter` or ingest your own facts first"
        )
    senses = senses_with(concepts)
    for concept in track(concepts, "visible concepts"):
        for title in titles_for(concept):
            article = wiki.article(title)
            if article and not is_disambiguation(article):
                text = tidy(article.text)
                if thing_described(title, text, senses) == concept.name:
                    yield from rows_of(article._replace(text=text), concept.name, max_sentences, skipped)
                    break
        else:
            skipped["no article in the right sense"] += 1
