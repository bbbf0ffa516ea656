"""Tunes the sentence encoder, so that a request lies near the fact that it puts in other words."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional

from ...retrieval.encoder import TUNABLE_ENCODER
from ...retrieval.grouped import NEVER
from ...retrieval.pretrained import pretrained_folder, quiet_transformers
from ...retrieval.tuning import make_tunable
from ..practice.paraphrases import Paraphrase
from ..presets.base import joined
from .checkpoint import write_atomically
from .config import checked_config, overlay
from .encoder_examples import encoder_examples
from .loop import fit, seed_generators

_RECIPE = {
    "epochs": 2,
    "batch_size": 64,
    "learning_rate": 2e-3,
    "weight_decay": 0.01,
    "clip_norm": 1.0,
    "schedule": "cosine",
    "warmup": 0.08,
    "keep": "last",
}
_RANK = 32
_TEXTS_PER_PASS = 48
_SHARPNESS = 20


def tune_encoder(
    pairs: Sequence[Paraphrase], out: str | Path, config: Mapping[str, Any] | None = None
) -> None:
    """Write the tuning to the file `out`, for `train`'s option `encoder`. `config` is as for `train`."""
    options = checked_config(overlay(_RECIPE, config or {}))
    examples = encoder_examples(pairs, options.seed)
    seed_generators(options.seed)
    losses = _Losses()
    fit(losses, examples, joined, options)
    update = {name: weights.detach().cpu().half() for name, weights in losses.update.items()}
    write_atomically(Path(out), save(update))


class _Losses(nn.Module):
    """Among a batch's texts, a request should find its own fact first and the others of its thing next."""

    def __init__(self) -> None:
        from transformers import AutoModel

        super().__init__()
        quiet_transformers()
        no_dropout: dict[str, Any] = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        self.transformer = AutoModel.from_pretrained(pretrained_folder(TUNABLE_ENCODER), **no_dropout)
        self.update = make_tunable(self.transformer, _RANK)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        requests, texts = self._encode(batch["requests"]), self._encode(batch["texts"])
        # A matrix product would be in low precision.
        logits = _SHARPNESS * (requests[:, None] * texts).sum(dim=2)
        things, examples = batch["things"], batch["starts_example"].cumsum(dim=0)
        paraphrased = batch["paraphrased"]
        own = paraphrased.nonzero()[:, 0]
        itself = own[:, None] == torch.arange(len(things), device=things.device)
        related = (things[own, None] == things) & (things >= 0) & ~itself
        together = examples[own, None] == examples

        fact = _surprise(logits, itself, among=paraphrased | ~related)
        request = _surprise(logits[:, own].T, itself[:, own], among=paraphrased[own])
        thing = _surprise(logits / 1.5, related, among=~itself)
        role = _surprise(logits, itself, together & ~related) + _surprise(logits, related, together & ~itself)
        # Outside its example, a request ranks texts as before the tuning: roles must not drown the topic.
        untuned = _SHARPNESS * (batch["untuned_requests"][:, None] * batch["untuned_texts"]).sum(dim=2)
        before, now = (x.masked_fill(together | related, NEVER).log_softmax(dim=1) for x in (untuned, logits))
        return {
            "fact": fact.mean(),
            "request": 0.5 * request.mean(),
            "thing": 0.45 * thing.mean(),
            "role": 0.7 * (batch["in_contrast"] * role).mean(),
            "topic": 0.3 * functional.kl_div(now, before, reduction="batchmean", log_target=True),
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


def _surprise(logits: Tensor, right: Tensor, among: Tensor) -> Tensor:
    """For each row, minus the log chance of its right columns; 0 where it has none."""
    chances = logits.masked_fill(~among, NEVER).log_softmax(dim=1)
    return -chances.masked_fill(~right, NEVER).logsumexp(dim=1) * (right & among).any(dim=1)
