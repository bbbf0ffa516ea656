"""The training loop, for any network that turns a batch into named losses."""

import atexit
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from tensorboardX import SummaryWriter

from ...kg.errors import InputError
from ...kg.progress import announce, progress_bar
from ..presets.base import Example
from .checkpoint import Checkpoint, Weights, copy_of, read_checkpoint, write_checkpoint
from .config import TrainingConfig
from .progress import MeanLosses, Progress, Report
from .stepper import Collate, Stepper, make_accelerator

LOGS = "logs"


def fit(
    network: torch.nn.Module,
    examples: Sequence[Example],
    collate: Collate,
    config: TrainingConfig,
    validation: Sequence[Example] = (),
    *,
    folder: Path | None = None,
    run: str = "",
    accelerator: Accelerator | None = None,
) -> Progress:
    """Train the network in place. It ends in evaluation mode, with the weights that `config.keep` asks for.

    With a `folder`, checkpoints and TensorBoard logs go there, and a checkpoint of the same `run` is resumed.
    The order of examples, torch's generator and NumPy's global one are functions of the seed and the step,
    so a resumed run ends with the very weights of an unbroken one.
    """
    accelerator = accelerator or make_accelerator(config)
    stepper = Stepper(network.train(), collate, config, accelerator)
    progress, best = _resume(stepper, accelerator, folder, run) if folder else (Progress(), {})
    if not accelerator.is_main_process:
        folder = None
    epoch_steps = math.ceil(len(examples) / config.batch_size)
    total_steps = min(config.epochs * epoch_steps, config.max_steps or 2**62)
    means, order = MeanLosses(), None
    reported = saved = time.monotonic()

    with progress_bar("Training", total_steps) as advance:
        advance(progress.step)
        while progress.step < total_steps and not 0 < config.patience <= progress.since_best:
            epoch, place = divmod(progress.step, epoch_steps)
            if order is None or place == 0:
                order = np.random.default_rng([config.seed, epoch]).permutation(len(examples))
            chosen = order[place * config.batch_size : (place + 1) * config.batch_size].tolist()
            rate = config.rate(progress.step, total_steps, progress.plateaus)
            progress.step += 1
            seed_generators(config.seed, progress.step, accelerator.process_index)
            stepper.learn([examples[index] for index in chosen], rate, progress.step / total_steps, means)
            advance(1)

            if progress.step % (config.validate_every or epoch_steps) == 0 or progress.step == total_steps:
                seed_generators(config.seed)
                report = Report(
                    step=progress.step,
                    epoch=progress.step / epoch_steps,
                    seconds=time.monotonic() - reported,
                    learning_rate=rate,
                    training=means.gathered(),
                    validation=stepper.validate(validation),
                )
                progress.record(report)
                if progress.best_step == progress.step and config.keep == "best":
                    best = copy_of(network.state_dict())
                _publish(report, folder)
                means, reported = MeanLosses(), time.monotonic()
            if folder and time.monotonic() - saved >= config.checkpoint_seconds:
                scaler = accelerator.scaler.state_dict() if accelerator.scaler else {}
                moments = stepper.optimizer.state_dict()["state"]
                write_checkpoint(
                    folder, Checkpoint(run, progress, network.state_dict(), best, moments, scaler)
                )
                saved = time.monotonic()

    if best:
        network.load_state_dict(best)
    accelerator.unwrap_model(network, keep_fp32_wrapper=False).eval()
    # A Gloo thread that outlives the interpreter can abort the process. After a failure this could hang.
    atexit.register(accelerator.state.destroy_process_group)
    return progress


def seed_generators(*keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


def _resume(stepper: Stepper, accelerator: Accelerator, folder: Path, run: str) -> tuple[Progress, Weights]:
    # Only the first process reads, so several machines need no shared disk.
    try:
        found = read_checkpoint(folder, run) if accelerator.is_main_process else None
    except InputError as error:
        found = error
    (checkpoint,) = broadcast_object_list([found])
    if isinstance(checkpoint, InputError):
        raise checkpoint
    if checkpoint is None:
        return Progress(), {}
    stepper.network.load_state_dict(checkpoint.network)
    stepper.optimizer.load_state_dict(stepper.optimizer.state_dict() | {"state": checkpoint.optimizer})
    if accelerator.scaler and checkpoint.scaler:
        accelerator.scaler.load_state_dict(checkpoint.scaler)
    announce(f"Resuming after step {checkpoint.progress.step:,}.")
    return checkpoint.progress, checkpoint.best


def _publish(report: Report, folder: Path | None) -> None:
    announce(str(report))
    if folder is None:
        return
    # Purging hides what a killed run logged past its last checkpoint.
    with SummaryWriter(str(folder / LOGS), purge_step=report.step, filename_suffix=f".{report.step}") as log:
        log.add_scalar("learning_rate", report.learning_rate, report.step)
        for part, losses in (("training", report.training), ("validation", report.validation)):
            for name, value in losses.items():
                log.add_scalar(f"{part}/{name}", value, report.step)
