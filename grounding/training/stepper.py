"""One step of training or validation, on one process or several."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

# Its default arguments hold on to the process group, if one exists, and `fit` could then never end it.
import torch.distributed.nn
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

from ...kg.errors import KbgroundError
from ...retrieval.runtime import choose_device
from ..presets.base import Arrays, Example
from .config import TrainingConfig
from .progress import MeanLosses

Collate = Callable[[Sequence[Arrays]], Arrays]


def make_accelerator(config: TrainingConfig, device: str | None = None) -> Accelerator:
    """Under `accelerate launch`, each process takes the device that it was given."""
    device = choose_device(device)
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)
    precision = config.precision
    if precision == "auto" and device != "cpu":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Else the first run of a process fixes the precision and device of all. The process group is kept.
    AcceleratorState._reset_state(reset_partial_state=True)
    return Accelerator(
        cpu=device == "cpu",
        mixed_precision=precision if precision in ("bf16", "fp16") else "no",
        # Ablations, and batches that lack some kind of case, leave parts of a network unused.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


class Stepper:
    """Every process is handed the whole batch, and works on its own share of it."""

    def __init__(
        self, network: torch.nn.Module, collate: Collate, config: TrainingConfig, accelerator: Accelerator
    ) -> None:
        self.network = network.to(accelerator.device)
        self._collate, self._config, self._accelerator = collate, config, accelerator
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._synchronised, self.optimizer = accelerator.prepare(network, self._make_optimizer())

    def learn(self, batch: Sequence[Example], rate: float, progress: float, means: MeanLosses) -> None:
        """`progress` is the share of the run that this step completes; the network finds it in its batch."""
        accelerator, config = self._accelerator, self._config
        mine = batch[accelerator.process_index :: accelerator.num_processes]
        # A process with no share must still join the exchange of gradients; it sends zeros.
        total, losses = self._losses(
            self._synchronised, mine or batch[:1], progress=np.array(progress, np.float32)
        )
        total = total * (len(mine) * accelerator.num_processes / len(batch))
        overall = losses["total"]
        if accelerator.num_processes > 1:
            overall = float(accelerator.reduce(total.detach()))  # pyright: ignore[reportArgumentType]
        if not math.isfinite(overall):
            terms = ", ".join(f"{name} {value:.4g}" for name, value in losses.items())
            raise KbgroundError(f"the loss is not finite ({terms}); try a lower learning_rate")
        means.add(losses, len(mine))
        if not total.requires_grad:
            return
        accelerator.backward(total)
        if config.clip_norm or config.clip_value:
            accelerator.unscale_gradients()
        if config.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, config.clip_norm, foreach=True)
        if config.clip_value:
            torch.nn.utils.clip_grad_value_(self._parameters, config.clip_value, foreach=True)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad()

    def validate(self, examples: Sequence[Example]) -> dict[str, float]:
        means, size, accelerator = MeanLosses(), self._config.batch_size, self._accelerator
        self.network.eval()
        with torch.no_grad():
            for start in range(0, len(examples), size)[
                accelerator.process_index :: accelerator.num_processes
            ]:
                batch = [examples[index] for index in range(start, min(start + size, len(examples)))]
                means.add(self._losses(self.network, batch)[1], len(batch))
        self.network.train()
        return means.gathered()

    def _losses(
        self, network: torch.nn.Module, batch: Sequence[Example], **more: np.ndarray
    ) -> tuple[torch.Tensor, dict[str, float]]:
        device = self._accelerator.device
        arrays = self._collate([example() for example in batch]) | more
        losses = network({key: torch.from_numpy(array).to(device) for key, array in arrays.items()})
        weights = self._config.loss_weights
        terms = (weight * loss for name, loss in losses.items() if (weight := weights.get(name, 1.0)))
        total = sum(terms, torch.zeros((), device=device))
        values = torch.stack([loss.detach().float() for loss in (total, *losses.values())]).tolist()
        return total, dict(zip(["total", *losses], values, strict=True))

    def _make_optimizer(self) -> torch.optim.Optimizer:
        config = self._config
        if config.optimizer == "sgd":
            return torch.optim.SGD(
                self._parameters, config.learning_rate, config.momentum, weight_decay=config.weight_decay
            )
        kind = torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam
        betas = (config.momentum, 0.999)
        return kind(
            self._parameters, config.learning_rate, betas, weight_decay=config.weight_decay, fused=True
        )
