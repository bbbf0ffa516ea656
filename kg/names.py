"""The normal form of a concept's name."""

import re
import unicodedata
from functools import lru_cache

from .plurals import singular

_ALREADY_TIDY = re.compile(r"[a-z0-9]+(?: [a-z0-9]+)*")
_CONCEPTNET_URI = re.compile(r"/c/[a-z_-]+/([^/]+)(?:/.*)?")
_WORDNET_SUFFIX = re.compile(r"(?<=.)(?:\.[nvasr]\.\d+|#[nvasr](?:#\d+)?)$")
_SEPARATORS = re.compile(r"[\s_\-\u2010-\u2015\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
_SENSE = re.compile(r"([^()]+)\(([^()]*)\)")


def _tidy(text: str) -> str:
    if _ALREADY_TIDY.fullmatch(text):
        return singular(text)
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower().replace("’", "'").strip()
    if uri := _CONCEPTNET_URI.fullmatch(text):
        text = uri[1]
    text = _SEPARATORS.sub(" ", _WORDNET_SUFFIX.sub("", text)).strip()
    if parts := _SENSE.fullmatch(text):
        word, sense = singular(parts[1].strip()), parts[2].strip()
        return f"{word} ({sense})" if sense else word
    return singular(text)


@lru_cache(maxsize=1 << 16)
def concept_name(text: str) -> str:
    """Any spelling as a concept's name; empty if there is no name in it.

    `Wine_Glasses`, `/c/en/wine_glass/n` and `wine_glass.n.01` all give `wine glass`.
    """
    # One step can uncover work for another, and a name must be its own normal form.
    while (tidier := _tidy(text)) != text:
        text = tidier
    return text


def bare_name(name: str) -> str:
    """A name without its sense: `mouse (computer)` gives `mouse`."""
    parts = name.endswith(")") and _SENSE.fullmatch(name)
    return parts[1].strip() if parts else name
