"""BM25 over word stems, with its statistics taken over all segments of an index."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from Stemmer import Stemmer

from .arrays import mapped
from .postings import Postings
from .words import WordCounts, words

_K1, _B = 1.2, 0.75
# Question words are rare in facts, so IDF alone would make much of them.
_STOP_WORDS = """
    a an the and or but if of to in on at by for from with as into than then so it its this that these those
    there is are was were be been being am do does did has have had can could will would should may might
    what which who whom whose when where why how i you he she we they me my your his her our their them s
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


class Lexicon:
    """The stems of one segment's facts."""

    def __init__(self, folder: Path) -> None:
        self.postings = Postings(folder)
        self.lengths = mapped(folder / "lengths.npy")
        self.total_length = int(self.lengths.sum())

    @staticmethod
    def write(folder: Path, corpus: WordCounts) -> None:
        kept = [column for column, word in enumerate(corpus.vocabulary) if word not in STOP_WORDS]
        counts = corpus.counts[:, kept].tocoo()
        stems = _stems([corpus.vocabulary[column] for column in kept])
        Postings.write(folder, stems, counts.col, counts.row, counts.data)
        np.save(folder / "lengths.npy", counts.sum(axis=1).astype(np.uint16))


def bm25(query: str, lexicons: Sequence[Lexicon]) -> list[np.ndarray]:
    """The score of every fact of each lexicon, as a share of the most that the query could score."""
    stems = sorted(set(_stems([word for word in words(query) if word not in STOP_WORDS])))
    facts = sum(len(lexicon.lengths) for lexicon in lexicons)
    mean_length = max(sum(lexicon.total_length for lexicon in lexicons), 1) / facts
    postings = [[lexicon.postings[stem] for lexicon in lexicons] for stem in stems]
    holders = np.array([sum(len(rows) for rows, _ in of_stem) for of_stem in postings])
    idf = np.log((facts + 1) / (holders + 0.5))
    scores = [np.zeros(len(lexicon.lengths), np.float32) for lexicon in lexicons]
    for share, of_stem in zip((idf / idf.sum()).tolist(), postings, strict=True):
        for lexicon, total, (rows, counts) in zip(lexicons, scores, of_stem, strict=True):
            damping = lexicon.lengths.take(rows) * np.float32(_K1 * _B / mean_length) + _K1 * (1 - _B)
            np.add.at(total, rows, counts / (counts + damping) * share)
    return scores


def _stems(some_words: list[str]) -> list[str]:
    # A stemmer must not be shared between threads, and a new one without a cache costs microseconds.
    return Stemmer("english", 0).stemWords(some_words)
