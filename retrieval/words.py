"""Splitting text into words, the same way for facts and queries."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Chinese, Japanese and Thai put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[^\\W_{_UNSPACED}]+|[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f]")


def words(text: str) -> list[str]:
    """The words of a text, in lower case and without accents or punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(text.casefold())


class WordCounts(NamedTuple):
    """How often each word occurs in each text: a sparse matrix of shape (texts, vocabulary)."""

    vocabulary: list[str]
    counts: "csr_array"

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        from scipy.sparse import csr_array

        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        columns, ends = array("i"), array("i", [0])
        for text in texts:
            columns.extend(map(numbers.__getitem__, words(text)))
            ends.append(len(columns))
        ones = np.ones(len(columns), np.float32)
        counts = csr_array((ones, columns, ends), shape=(len(ends) - 1, len(numbers)))
        counts.sum_duplicates()
        return cls(list(numbers), counts)
