"""The vectors by which the coarse stage of grounding compares a phrase with facts."""

import hashlib
from collections.abc import Sequence

import numpy as np

from .encoder import SentenceEncoder
from .feature_cache import FeatureCache
from .word_vectors import WordVectors

WORD_SHARE = 0.35


class FactKeys:
    """A key is a text's sentence encoding followed by its Word2Vec vector, both of unit length.

    Word vectors catch the rare words that a sentence encoding blurs; together they beat either alone.
    """

    def __init__(self, encoder: SentenceEncoder, words: WordVectors) -> None:
        self.encoder = encoder
        self.words = words

    def of_facts(self, sentences: Sequence[str], gists: Sequence[str]) -> np.ndarray:
        """The sentence encoder reads each fact's gist, and Word2Vec its full sentence."""
        cache = FeatureCache(f"word vectors {hashlib.sha256(self.words.vectors.tobytes()).hexdigest()}")
        by_words = cache.vectors(
            sentences, self.words.width, lambda some: self.words.embed(some, self.encoder)
        )
        return np.hstack([self.encoder.encode_cached(gists), by_words])

    def of_phrase(self, phrase: str, encoding: np.ndarray) -> np.ndarray:
        """Its product with a fact's key is the weighted mean of the two cosines."""
        by_words = self.words.embed([phrase], self.encoder)[0]
        return np.concatenate([(1 - WORD_SHARE) * encoding, WORD_SHARE * by_words])
