"""The whole state of a run in one safetensors file, which is replaced atomically."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ...kg.errors import InputError
from .progress import Progress

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"

Weights = dict[str, torch.Tensor]


@dataclass
class Checkpoint:
    run: str  # A digest of the data and options, so that no other run continues from it.
    progress: Progress
    network: Weights
    best: Weights
    optimizer: dict[int, Weights]
    scaler: dict[str, Any]


def copy_of(weights: Weights) -> Weights:
    return {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in weights.items()}


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    parts = {"network": checkpoint.network, "best": checkpoint.best} | checkpoint.optimizer
    tensors = {f"{part}/{name}": tensor for part, some in parts.items() for name, tensor in some.items()}
    metadata = {
        "format": str(FORMAT),
        "run": checkpoint.run,
        "progress": checkpoint.progress.model_dump_json(),
        "scaler": json.dumps(checkpoint.scaler),
    }
    write_atomically(folder / CHECKPOINT, save(copy_of(tensors), metadata))


def read_checkpoint(folder: Path, run: str) -> Checkpoint | None:
    path = folder / CHECKPOINT
    if not path.exists():
        return None
    parts: dict[str, Weights] = {}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.partition("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        newer = int(metadata["format"]) > FORMAT
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged ({error}); --overwrite starts afresh") from error
    if newer:
        raise InputError(f"{path} was written by a newer kbground: upgrade to resume it")
    if metadata["run"] != run:
        raise InputError(
            f"{folder} holds an unfinished run with other data, facts or options: "
            "repeat that run's command to resume it, or start afresh with --overwrite"
        )
    return Checkpoint(
        run=run,
        progress=Progress.model_validate_json(metadata["progress"]),
        network=parts.pop("network"),
        best=parts.pop("best", {}),
        optimizer={int(number): state for number, state in parts.items()},
        scaler=json.loads(metadata["scaler"]),
    )
