"""Models that read a query and a shortlist of facts, word by word. Each loads on first use."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from tokenizers import Encoding, Tokenizer

from .arrays import unit
from .encoder import MAX_TOKENS
from .pretrained import pretrained_folder, quiet_transformers, tokenizer_file
from .runtime import Exportable, Runner, load_runner

# A model call costs about as much as this many tokens, which decides between padding and another call.
_TOKENS_PER_CALL = 24
_TOKEN_SHARE = 0.7


class Reranker(ABC):
    """A pretrained transformer that runs padded batches in int8."""

    _head: str
    """The class of transformers that loads the model. Its first output is used."""

    def __init__(self, name: str, device: str) -> None:
        self.name = name
        self.device = device

    @abstractmethod
    def scores(self, query: str, sentences: Sequence[str], budget: int) -> np.ndarray:
        """A score of at most 1 for each of the first sentences, as many as fit in a budget of tokens."""

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(tokenizer_file(self.name)))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer

    def _outputs(self, texts: Sequence[str] | Sequence[tuple[str, str]], budget: int) -> list[np.ndarray]:
        encodings: list[Encoding] = []
        for text in texts:
            encoding = (
                self._tokenizer.encode(*text) if isinstance(text, tuple) else self._tokenizer.encode(text)
            )
            if (budget := budget - len(encoding)) < 0:
                break
            encodings.append(encoding)
        outputs = {}
        for rows in _batches([len(encoding) for encoding in encodings]):
            ids, types, mask = np.zeros((3, len(rows), len(encodings[rows[0]])), np.int64)
            for place, row in enumerate(rows):
                filled = place, slice(len(encodings[row]))
                ids[filled], types[filled], mask[filled] = encodings[row].ids, encodings[row].type_ids, 1
            batch = self._run({"ids": ids, "types": types, "mask": mask})[0]
            outputs.update({row: out[: len(encodings[row])] for row, out in zip(rows, batch, strict=True)})
        return [outputs[row] for row in range(len(encodings))]

    @cached_property
    def _run(self) -> Runner:
        return load_runner(f"{self.name}.padded", self._exportable, self.device, "int8")

    def _exportable(self) -> Exportable:
        import torch
        import transformers

        quiet_transformers()
        folder = pretrained_folder(self.name)
        model = getattr(transformers, self._head).from_pretrained(folder, attn_implementation="eager")

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = model

            def forward(
                self, ids: torch.Tensor, types: torch.Tensor, mask: torch.Tensor
            ) -> tuple[torch.Tensor]:
                return (self.model(input_ids=ids, token_type_ids=types, attention_mask=mask)[0],)

        # The example has padding, or the export would take the model's shortcut for a full mask.
        mask = np.array([[1, 1, 1], [1, 1, 0]], np.int64)
        example = {"ids": 5 * mask, "types": 0 * mask, "mask": mask}
        return Exportable(FirstOutput(), example, {key: [0, 1] for key in example})


class TokenMatcher(Reranker):
    """A sentence encoder with mean pooling, whose token states are compared as well as their means."""

    _head = "AutoModel"

    def scores(self, query: str, sentences: Sequence[str], budget: int) -> np.ndarray:
        """A mix of the cosine of the sentence encodings and late interaction (Khattab and Zaharia 2020).

        Late interaction is the mean, over the query's tokens, of the best cosine with a token of the fact.
        """
        query_states, *facts = self._outputs([query, *sentences], budget)
        meaning, tokens = unit(query_states.mean(axis=0)), unit(query_states)
        cosines = np.array([unit(states.mean(axis=0)) @ meaning for states in facts])
        matches = np.array([(tokens @ unit(states).T).max(axis=1).mean() for states in facts])
        return cosines + _TOKEN_SHARE * (matches - cosines)


class CrossEncoder(Reranker):
    """Reads the query and a fact as one text."""

    _head = "AutoModelForSequenceClassification"
    # The logits of the MS MARCO cross-encoders stay within this distance of zero.
    _LOGIT_RANGE = 12

    def scores(self, query: str, sentences: Sequence[str], budget: int) -> np.ndarray:
        logits = np.ravel(self._outputs([(query, sentence) for sentence in sentences], budget))
        return np.clip(0.5 + logits / (2 * self._LOGIT_RANGE), 0, 1)


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Rows of like length, longest first."""
    batch: list[int] = []
    padding = 0
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        padding += lengths[batch[0]] - lengths[row] if batch else 0
        if padding > _TOKENS_PER_CALL:
            yield batch
            batch, padding = [], 0
        batch.append(row)
    if batch:
        yield batch
