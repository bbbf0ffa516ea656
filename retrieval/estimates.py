"""Estimates of sentence encodings from word vectors, for more facts than there is time to encode.

A fact's estimate is a weighted sum of its words' vectors. The vectors are first fitted, by ridge regression,
so that such sums match the true encodings of a sample of the facts. An estimate takes microseconds.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .encoder import SentenceEncoder
from .word_vectors import WordVectors
from .words import WordCounts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SAMPLE = 20_000
# The usual cosine between an estimate and the truth. At this length, estimates score like true encodings.
_LENGTH = 0.85
# How firmly a word's vector is held near its start, in sentences' worth of evidence.
_RIDGE = 0.4
_STEPS = 20


def estimator(
    sentences: Sequence[str], corpus: WordCounts, words: WordVectors, encoder: SentenceEncoder
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from row numbers to estimates. The first sentences must be a fair sample of all."""
    shares = _shares(corpus, words)
    # The last column stands for all words that are too rare to have a vector.
    unknown = shares[:, [-1]].power(2).sum(axis=1)
    start = np.vstack([words.vectors, np.zeros((1, words.width), np.float32)])
    fitted = _fit(shares[:SAMPLE], encoder.encode_cached(sentences[:SAMPLE]), start)

    def estimate(rows: np.ndarray) -> np.ndarray:
        sums = shares[rows] @ fitted
        # Unknown words lengthen the true encoding in a direction of their own.
        lengths = np.sqrt(np.einsum("ij,ij->i", sums, sums) + unknown[rows] / 2 + 1e-12)
        return sums * (_LENGTH / lengths[:, None])

    return estimate


def _shares(corpus: WordCounts, words: WordVectors) -> "csr_array":
    """Shape (sentences, words + 1): each word's weight in each sentence, with rows of unit length."""
    from scipy.sparse import csr_array, diags_array

    counts, last = corpus.counts, len(words.idf)
    columns = np.array([words.rows.get(word, last) for word in corpus.vocabulary], np.int32)[counts.indices]
    idf = np.append(words.idf, words.idf.max(initial=1))
    weights = np.sqrt(counts.data * idf[columns])
    shares = csr_array((weights, columns, counts.indptr), shape=(len(counts.indptr) - 1, last + 1))
    lengths = np.sqrt(shares.power(2).sum(axis=1)).clip(min=1e-6)
    return csr_array(diags_array(1 / lengths) @ shares, dtype=np.float32)


def _fit(shares: "csr_array", encodings: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    # One linear map moves every word, also those that the sample lacks.
    sums = shares @ vectors
    vectors = vectors @ np.linalg.solve(
        sums.T @ sums + np.eye(len(sums.T), dtype=np.float32), sums.T @ encodings
    )
    # Then each word of the sample moves by itself: gradient descent with Nesterov's momentum.
    seen = np.unique(shares.indices)
    shares = shares[:, seen]
    curvature = (shares.T @ shares.sum(axis=1))[:, None] + _RIDGE
    start = previous = current = vectors[seen]
    for step in range(_STEPS):
        ahead = current + step / (step + 3) * (current - previous)
        descent = shares.T @ (encodings - shares @ ahead) - _RIDGE * (ahead - start)
        previous, current = current, ahead + descent / curvature
    vectors[seen] = current
    return vectors
