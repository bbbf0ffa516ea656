"""Sentence encodings from a sentence-transformers model."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from ..kg.errors import InputError
from .feature_cache import FeatureCache
from .pretrained import pretrained_folder, quiet_transformers, tokenizer_file
from .runtime import Exportable, Precision, Runner, choose_device, load_runner

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# Twice the layers: once tuned, they hear small words and plain requests much better.
TUNABLE_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
MAX_TOKENS = 128
_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 32_768}


class SentenceEncoder:
    """Turns texts into unit-length float32 vectors. Loads on first use; safe to share between threads."""

    def __init__(
        self,
        name: str | None = None,
        device: str | None = None,
        precision: Precision = "int8-blocks",
        tuning: Path | None = None,
    ) -> None:
        """`tuning` is a file with a low-rank update of the model's weights, by default TUNABLE_ENCODER's."""
        self.name = name = name or (TUNABLE_ENCODER if tuning else DEFAULT_ENCODER)
        self._tuning_file = str(tuning)
        try:
            self.tuning = tuning.read_bytes() if tuning else None
        except OSError as error:
            raise InputError(f"{tuning}: cannot read the encoder's tuning ({error.strerror})") from error
        self.identity = (
            name if self.tuning is None else f"{name} {hashlib.sha256(self.tuning).hexdigest()[:12]}"
        )
        self.device = choose_device(device)
        self.precision: Precision = precision

    @cached_property
    def encode_word(self) -> Callable[[str], np.ndarray]:
        return lru_cache(maxsize=16_384)(lambda word: self.encode([word])[0])

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(tokenizer_file(self.name)))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer

    @cached_property
    def width(self) -> int:
        return self.token_states([""])[0].shape[1]

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Shape (texts, width)."""
        vectors = np.empty((len(texts), self.width), np.float32)
        for rows, sentences, _ in self._batches(texts):
            vectors[rows] = sentences
        return vectors

    def encode_cached(self, texts: Sequence[str]) -> np.ndarray:
        """As `encode`, through the feature cache: for facts and words, which recur."""
        return FeatureCache(f"{self.identity}/{self.precision}").vectors(texts, self.width, self.encode)

    def token_states(self, texts: Sequence[str]) -> list[np.ndarray]:
        """For each text, shape (tokens, width) in float16: the states whose mean is its encoding."""
        states = {
            row: tokens
            for rows, _, batch in self._batches(texts)
            for row, tokens in zip(rows, batch.astype(np.float16), strict=True)
        }
        return [states[row] for row in range(len(texts))]

    def token_states_cached(self, texts: Sequence[str]) -> list[np.ndarray]:
        """As `token_states`, through the feature cache: for the phrases of a training set."""
        cache = FeatureCache(f"{self.identity}/{self.precision}/tokens")
        packed = cache.values(texts, lambda some: [states.tobytes() for states in self.token_states(some)])
        return [np.frombuffer(states, np.float16).reshape(-1, self.width) for states in packed]

    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Texts of equal length run together, so nothing is padded."""
        token_ids = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(list(texts))]
        lengths = np.array([len(ids) for ids in token_ids])
        for length in sorted(set(lengths.tolist())):
            rows = np.flatnonzero(lengths == length)
            step = _TOKENS_PER_BATCH[self.device.partition(":")[0]] // length
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                sentences, tokens = self._run({"ids": np.array([token_ids[row] for row in batch], np.int64)})
                yield batch, sentences, tokens

    @cached_property
    def _run(self) -> Runner:
        return load_runner(self.identity, self._exportable, self.device, self.precision)

    def _exportable(self) -> Exportable:
        import torch
        from sentence_transformers import SentenceTransformer

        from .tuning import apply_tuning

        quiet_transformers()
        model = SentenceTransformer(str(pretrained_folder(self.name)), device="cpu")
        if self.tuning is not None:
            apply_tuning(model.get_submodule("0").get_submodule("model"), self.tuning, self._tuning_file)

        class Encode(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = model

            def forward(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
                features = self.model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
                sentences = torch.nn.functional.normalize(features["sentence_embedding"], dim=-1)
                return sentences, features["token_embeddings"]

        example = np.array([self.tokenizer.encode("an example").ids] * 2, np.int64)
        return Exportable(Encode(), {"ids": example}, {"ids": [0, 1]})
