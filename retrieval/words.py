"""Splitting text into words, the same way for facts and queries."""

import re
import unicodedata

# Chinese, Japanese and Thai put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[^\\W_{_UNSPACED}]+|[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f]")


def words(text: str) -> list[str]:
    """The words of a text, in lower case and without accents or punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(text.casefold())
