"""The word similarity that supervises entity attention."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ....kg.errors import InputError
from ....retrieval.arrays import unit
from ....retrieval.encoder import SentenceEncoder

# These files list the commonest words first.
MAX_FILE_WORDS = 200_000
_WORDS_KEPT = 50_000
_FEW_WORDS = 100


class WordSpace:
    """Unit vectors of single words: from a file, where an unknown word is zero, or from the encoder.

    The encoder finds all single words somewhat alike, so the mean encoding of `vocabulary` is taken off.
    """

    def __init__(self, file: Path | None, encoder: SentenceEncoder, vocabulary: Sequence[str]) -> None:
        self._encoder = encoder
        if file:
            self._rows, self._vectors = _read_vectors(file)
            self._centre = None
        else:
            encodings = encoder.encode_cached(vocabulary)
            self._centre = encodings.sum(axis=0) / (len(vocabulary) + _FEW_WORDS)
            self._rows = {word: row for row, word in enumerate(vocabulary)}
            self._vectors = unit(encodings - self._centre)
        self.width: int = self._vectors.shape[1]
        self._vector = lru_cache(_WORDS_KEPT)(self._look_up)

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        return np.array([self._vector(word) for word in words], np.float32).reshape(len(words), self.width)

    def _look_up(self, word: str) -> np.ndarray:
        if (row := self._rows.get(word)) is not None:
            return self._vectors[row]
        if self._centre is None:
            return np.zeros(self.width, np.float32)
        return unit(self._encoder.encode_cached([word])[0] - self._centre)


def similarity(slot: np.ndarray, name: np.ndarray) -> float:
    """The largest cosine between a word of a phrase's slot and a word of a category's name, or zero."""
    return float((slot @ name.T).max(initial=0))


def _read_vectors(path: Path) -> tuple[dict[str, int], np.ndarray]:
    """GloVe's text, or word2vec's text or (as .bin) binary form."""
    from gensim.models import KeyedVectors

    try:
        with path.open("rb") as file:
            first = file.readline(1 << 16).split()
        if len(first) < 2:
            raise ValueError("the first line is neither two counts nor a word with its numbers")
        headed = len(first) == 2 and all(field.isdigit() for field in first)
        words = KeyedVectors.load_word2vec_format(
            str(path.resolve()), binary=path.suffix == ".bin", no_header=not headed, limit=MAX_FILE_WORDS
        )
    except OSError as error:
        raise InputError(f"{path}: cannot read the word vectors ({error.strerror})") from error
    except (ValueError, EOFError, TypeError) as error:
        raise InputError(f"{path}: not word vectors in GloVe's or word2vec's form ({error})") from error
    return words.key_to_index, unit(words.vectors)
