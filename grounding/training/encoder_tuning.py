"""Tunes the sentence encoder, so that a request lies near the fact that it puts in other words."""

import random
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional

from ...retrieval.encoder import DEFAULT_ENCODER, SentenceEncoder
from ...retrieval.grouped import NEVER
from ...retrieval.pretrained import pretrained_folder, quiet_transformers
from ...retrieval.tuning import make_tunable
from ..practice.paraphrases import ANYTHING, Paraphrase, cluttered
from ..presets.base import Arrays, joined
from ..things import spoken
from .checkpoint import write_atomically
from .config import checked_config, overlay
from .loop import fit, seed_generators

_RECIPE = {
    "epochs": 1,
    "batch_size": 64,
    "learning_rate": 2e-3,
    "weight_decay": 0.01,
    "clip_norm": 1.0,
    "schedule": "cosine",
    "warmup": 0.08,
    "keep": "last",
}
_RANK = 16
_MAX_TOKENS = 48
_TEXTS_PER_PASS = 48
_CLUTTERED_SHARE = 0.6
_SHARPNESS = 20
_SURROUNDINGS = ("man", "woman", "boy", "girl", "table", "wall", "window", "floor", "shelf", "road", "grass")


def tune_encoder(
    pairs: Sequence[Paraphrase], out: str | Path, config: Mapping[str, Any] | None = None
) -> None:
    """Write the tuning to the file `out`, for `train`'s option `encoder`. `config` is as for `train`."""
    options, tokenizer = checked_config(overlay(_RECIPE, config or {})), SentenceEncoder().tokenizer
    things = {thing: number for number, thing in enumerate(dict.fromkeys(pair.thing for pair in pairs))}
    named = [spoken(pair.thing) for pair in pairs if pair.thing != ANYTHING]
    landmarks = named + [*_SURROUNDINGS] * (1 + len(named) // (4 * len(_SURROUNDINGS)))

    def tokens(texts: list[str]) -> np.ndarray:
        rows = [tokenizer.encode(text).ids[:_MAX_TOKENS] for text in texts]
        return np.array([row + [0] * (_MAX_TOKENS - len(row)) for row in rows], np.int64)

    def example(some: Sequence[Paraphrase]) -> Arrays:
        rng = random.Random(np.random.randint(2**31))
        requests = [
            cluttered(pair.request, landmarks, rng) if rng.random() < _CLUTTERED_SHARE else pair.request
            for pair in some
        ]
        return {
            "requests": tokens(requests),
            "facts": tokens([pair.fact for pair in some]),
            "things": np.array([-1 if pair.thing == ANYTHING else things[pair.thing] for pair in some]),
        }

    # An example is two facts of one thing, so that each batch shows which facts belong together.
    ordered = sorted(random.Random(options.seed).sample(pairs, len(pairs)), key=lambda pair: pair.thing)
    examples = [partial(example, ordered[start : start + 2]) for start in range(0, len(ordered), 2)]
    seed_generators(options.seed)
    losses = _Losses()
    fit(losses, examples, joined, options)
    update = {name: weights.detach().cpu().half() for name, weights in losses.update.items()}
    write_atomically(Path(out), save(update))


class _Losses(nn.Module):
    """Among a batch's facts, a request should find its own first and the others of its thing next."""

    def __init__(self) -> None:
        from transformers import AutoModel

        super().__init__()
        quiet_transformers()
        no_dropout: dict[str, Any] = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        self.transformer = AutoModel.from_pretrained(pretrained_folder(DEFAULT_ENCODER), **no_dropout)
        self.update = make_tunable(self.transformer, _RANK)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        requests, facts, things = (
            self._encode(batch["requests"]),
            self._encode(batch["facts"]),
            batch["things"],
        )
        # A matrix product would be in low precision.
        logits = _SHARPNESS * (requests[:, None] * facts).sum(dim=2)
        own = torch.arange(len(things), device=things.device)
        itself = own[:, None] == own
        related = (things[:, None] == things) & (things >= 0) & ~itself
        others = (logits / 1.5).masked_fill(itself, NEVER).log_softmax(dim=1)
        return {
            "fact": functional.cross_entropy(logits, own),
            "request": 0.5 * functional.cross_entropy(logits.T, own),
            "thing": -0.3
            * (others.masked_fill(~related, NEVER).logsumexp(dim=1) * related.any(dim=1)).mean(),
        }

    def _encode(self, tokens: Tensor) -> Tensor:
        """Texts of like length run together, so that little is padded."""
        lengths, order = (tokens > 0).sum(dim=1).sort()
        sums = []
        for rows, length in zip(order.split(_TEXTS_PER_PASS), lengths.split(_TEXTS_PER_PASS), strict=True):
            ids = tokens[rows, : int(length[-1])]
            states = self.transformer(input_ids=ids, attention_mask=ids > 0).last_hidden_state
            sums.append((states.float() * (ids > 0)[:, :, None]).sum(dim=1))
        return functional.normalize(torch.cat(sums), dim=-1)[order.argsort()]
