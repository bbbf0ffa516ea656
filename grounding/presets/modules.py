"""Parts of EARN (Liu et al. 2022) that the presets share."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from ...retrieval.grouped import NEVER, grouped_log_softmax, grouped_max

Pooling = Literal["nearest", "max", "soft"]


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class LanguageAttention(nn.Module):
    """Each head weighs the words of a phrase by their states, and pools their values.

    a_t = softmax_t(w . h_t),   q = sum_t a_t e_t
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.scores = nn.Linear(width, heads)

    def forward(self, states: Tensor, values: Tensor, phrase: Tensor, phrases: int) -> Tensor:
        """(words, width), (words, any) and each word's phrase -> (phrases, heads, any)."""
        attention = grouped_log_softmax(self.scores(states), phrase, phrases).exp()
        return scatter(attention[:, :, None] * values[:, None], phrase, dim_size=phrases)


def context_weights(scores: Tensor, box: Tensor, boxes: int, pooling: Pooling, near: Tensor) -> Tensor:
    """The log weight of each (box, other box) pair in that box's context.

    `scores` (pairs, ...) say how well the other box suits the related object; `near` (pairs,) marks each
    box's five nearest others. "soft" weighs all others by their scores, "max" takes the best, and "nearest"
    takes the best of the five nearest, as MAttNet does.
    """
    if pooling == "nearest":
        scores = torch.where(near.view(-1, *[1] * (scores.dim() - 1)), scores, NEVER)
    if pooling != "soft":
        scores = torch.where(scores >= grouped_max(scores, box, boxes).index_select(0, box), scores, NEVER)
    return grouped_log_softmax(scores, box, boxes)
