"""Weights of earlier model formats, as today's network takes them."""

import torch
from torch import Tensor, nn

from ....retrieval.grouped import NEVER

_BONUS = "entities.bonus.0.weight"
_ANY = "any_will_do."


def upgrade_weights(network: nn.Module, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Format 1 lacks one feature of a thing, and a head. Zeros in their place change none of its outputs."""
    bonus = weights.get(prefix + _BONUS)
    if bonus is None or any(name.startswith(prefix + _ANY) for name in weights):
        return
    weights[prefix + _BONUS] = torch.cat(
        [bonus[:, :-1], bonus.new_zeros(len(bonus), 1), bonus[:, -1:]], dim=1
    )
    for name, value in network.state_dict().items():
        if name.startswith(_ANY):
            weights[prefix + name] = torch.full_like(value, NEVER if name.endswith("bias") else 0)
