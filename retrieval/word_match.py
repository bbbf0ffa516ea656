"""How well each fact covers the words of a query, counting near words too."""

from collections.abc import Sequence

import numpy as np

from .encoder import SentenceEncoder
from .lexical import STOP_WORDS
from .word_vectors import WordVectors
from .words import words

_STOP_WORD_WEIGHT = 0.3
_SENTENCES_AT_ONCE = 2000


def word_match(
    query: str, sentences: Sequence[str], tables: Sequence[WordVectors], encoder: SentenceEncoder
) -> np.ndarray:
    """For each sentence, the mean over the query's words of the best cosine with a word of its own."""
    asked = list(dict.fromkeys(words(query)))
    if not asked:
        return np.zeros(len(sentences), np.float32)
    if len(sentences) > _SENTENCES_AT_ONCE:
        halves = sentences[: len(sentences) // 2], sentences[len(sentences) // 2 :]
        return np.concatenate([word_match(query, half, tables, encoder) for half in halves])
    # Each sentence starts with the empty word, which matches nothing, so that none has no words.
    columns = {word: column for column, word in enumerate(["", *asked])}
    occurrences, starts = [], []
    for sentence in sentences:
        starts.append(len(occurrences))
        occurrences += [0, *(columns.setdefault(word, len(columns)) for word in words(sentence))]
    vectors = np.zeros((len(columns), tables[0].width), np.float32)
    for table in reversed(tables):
        rows = np.array([table.rows.get(word, -1) for word in columns])
        vectors[rows >= 0] = table.vectors[rows[rows >= 0]]
    if unknown := [word for word in asked if not vectors[columns[word]].any()]:
        vectors[[columns[word] for word in unknown]] = tables[0].stand_ins(unknown, encoder)
    cosines = vectors @ vectors[1 : len(asked) + 1].T
    nearest = np.maximum.reduceat(cosines[occurrences], starts)
    return np.average(
        nearest, axis=1, weights=[_STOP_WORD_WEIGHT if word in STOP_WORDS else 1 for word in asked]
    )
