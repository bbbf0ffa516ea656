"""A low-rank update (LoRA, Hu et al. 2021) of a pretrained encoder, small enough to ship with a model.

Its file holds `LAYER.down` and `LAYER.up` for each linear layer that it changes: W becomes W + up @ down.
"""

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn import functional

from ..kg.errors import InputError


class _Updated(nn.Module):
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.frozen(inputs) + functional.linear(functional.linear(inputs, self.down), self.up)


def make_tunable(transformer: nn.Module, rank: int) -> dict[str, nn.Parameter]:
    """Freeze the transformer, and give each linear layer of its blocks an update that starts as none."""
    transformer.requires_grad_(False)
    for name, layer in list(transformer.get_submodule("encoder").named_modules(prefix="encoder")):
        if isinstance(layer, nn.Linear):
            transformer.set_submodule(name, _Updated(layer, rank))
    return {name: weights for name, weights in transformer.named_parameters() if weights.requires_grad}


def apply_tuning(transformer: nn.Module, saved: bytes, file: str) -> None:
    """Add a saved update to the weights themselves, so that it costs no time."""
    try:
        update = {name: weights.float() for name, weights in load(saved).items()}
        for layer in {name.rpartition(".")[0] for name in update}:
            transformer.get_parameter(f"{layer}.weight").data += (
                update[f"{layer}.up"] @ update[f"{layer}.down"]
            )
    except (SafetensorError, AttributeError, KeyError, RuntimeError) as error:
        raise InputError(f"{file}: damaged, or not a tuning of this encoder ({error})") from error
