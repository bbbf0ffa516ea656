"""Word numbers for the models that learn their own embeddings."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ...retrieval.words import words

PADDING, UNKNOWN, START = 0, 1, 2
RESERVED = 3


def common_words(texts: Iterable[str], min_count: int, limit: int | None = None) -> tuple[str, ...]:
    counts = Counter(word for text in texts for word in words(text))
    frequent = (word for word, count in counts.items() if count >= min_count)
    return tuple(sorted(frequent, key=lambda word: (-counts[word], word))[:limit])


class Vocabulary:
    def __init__(self, known: Sequence[str], max_words: int) -> None:
        self._numbers = {word: number for number, word in enumerate(known, RESERVED)}
        self._max_words = max_words

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, max_words), cut or padded on the right. A text with no word counts as one unknown word."""
        rows = np.full((len(texts), self._max_words), PADDING, np.int32)
        for row, text in zip(rows, texts, strict=True):
            numbers = [self._numbers.get(word, UNKNOWN) for word in words(text)[: self._max_words]]
            row[: len(numbers) or 1] = numbers or UNKNOWN
        return rows
