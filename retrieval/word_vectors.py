"""Skip-gram word vectors of a knowledge base, and the text vectors that the coarse stage compares."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from ..kg.errors import InputError
from .arrays import mapped, unit
from .encoder import SentenceEncoder
from .words import words

FORMAT = 1
MAX_WORDS = 60_000
EPOCHS = 3
# Skip-gram learns from a sample of this many sentences at most, on one thread, which makes it repeatable.
MAX_TRAINING_SENTENCES = 200_000
# The length that a word's vector starts with: the longer, the less skip-gram can turn it.
_STARTING_LENGTH = 8.0
_FEW_WORDS = 4


class WordVectors:
    """One unit vector and one inverse document frequency (IDF) per word.

    The vectors start as the sentence encoder's encodings of single words, less their common `centre`.
    Skip-gram (Mikolov et al. 2013) then adapts them to the corpus. They stay close to the encoder's space,
    so the encoder can stand in for a word that the corpus lacks.
    """

    def __init__(
        self, vocabulary: Sequence[str], vectors: np.ndarray, idf: np.ndarray, centre: np.ndarray
    ) -> None:
        self.rows = {word: row for row, word in enumerate(vocabulary)}
        self.vectors = vectors
        self.idf = idf
        self.centre = centre

    @property
    def width(self) -> int:
        return len(self.centre)

    @classmethod
    def train(cls, sentences: Iterable[str], encoder: SentenceEncoder, epochs: int = EPOCHS) -> Self:
        """The result depends on the set of sentences only, not on their order or repeats."""
        distinct = sorted(set(sentences))
        counts: Counter[str] = Counter()
        for sentence in distinct:
            counts.update(set(words(sentence)))
        vocabulary = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_WORDS]
        idf = np.log((len(distinct) + 1) / np.array([counts[word] + 0.5 for word in vocabulary], np.float32))
        centre = encoder.encode_cached(_ordinary_words(encoder)).mean(axis=0)
        vectors = unit(encoder.encode_cached(vocabulary) - centre)
        if vocabulary and epochs:
            sample = np.random.default_rng(0).permutation(len(distinct))[:MAX_TRAINING_SENTENCES]
            vectors = _skip_gram(
                [words(distinct[row]) for row in sample], vocabulary, counts, vectors, epochs
            )
        return cls(vocabulary, vectors, idf, centre)

    def embed(
        self, texts: Sequence[str], encoder: SentenceEncoder | None = None, *, weighted: bool = True
    ) -> np.ndarray:
        """Shape (texts, width): the mean of each text's word vectors, at unit length.

        Words are weighted by IDF, or equally as in the KB-Ref paper if `weighted` is false. Unknown words
        are skipped, unless `encoder` (the one used in training) is given. A text with no word gives zeros.
        """
        sums = np.zeros((len(texts), self.width), np.float32)
        unknown: dict[str, list[int]] = {}
        for position, text in enumerate(texts):
            rows = []
            for word in words(text):
                if (row := self.rows.get(word)) is not None:
                    rows.append(row)
                elif encoder:
                    unknown.setdefault(word, []).append(position)
            vectors = self.vectors.take(rows, axis=0)
            sums[position] = self.idf.take(rows) @ vectors if weighted else vectors.sum(axis=0)
        if encoder and unknown:
            rarest = self.idf.max(initial=1) if weighted else 1
            stand_ins = rarest * self.stand_ins(list(unknown), encoder)
            for positions, vector in zip(unknown.values(), stand_ins, strict=True):
                np.add.at(sums, positions, vector)
        return unit(sums)

    def stand_ins(self, unknown: Sequence[str], encoder: SentenceEncoder) -> np.ndarray:
        """The vectors that these words would start training with."""
        few = len(unknown) <= _FEW_WORDS  # As in a query, whose words recur.
        return unit(
            (np.stack([*map(encoder.encode_word, unknown)]) if few else encoder.encode(unknown)) - self.centre
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("vectors", "idf", "centre"):
            np.save(folder / f"{name}.npy", getattr(self, name))
        (folder / "words.json").write_text(json.dumps({"format": FORMAT, "words": list(self.rows)}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The vectors are memory-mapped."""
        saved = json.loads((folder / "words.json").read_bytes())
        if saved["format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer kbground: upgrade to read it")
        vectors = mapped(folder / "vectors.npy")
        return cls(saved["words"], vectors, np.load(folder / "idf.npy"), np.load(folder / "centre.npy"))


def _ordinary_words(encoder: SentenceEncoder) -> list[str]:
    """A sample of the encoder's own vocabulary, the same for every corpus."""
    tokens = (encoder.tokenizer.id_to_token(number) or "" for number in range(2000, 12_000, 25))
    return [word for token in tokens for word in words(token)]


def _skip_gram(
    corpus: list[list[str]], vocabulary: list[str], counts: Counter[str], start: np.ndarray, epochs: int
) -> np.ndarray:
    from gensim.models import Word2Vec

    model = Word2Vec(vector_size=start.shape[1], sg=1, window=5, min_count=1, workers=1, seed=0)
    model.build_vocab_from_freq({word: counts[word] for word in vocabulary})
    rows = np.array([model.wv.get_index(word) for word in vocabulary], np.intp)
    model.wv.vectors[rows] = _STARTING_LENGTH * start
    model.train(corpus, total_examples=len(corpus), epochs=epochs)
    return unit(model.wv.vectors[rows])
