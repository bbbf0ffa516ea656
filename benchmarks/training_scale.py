"""Training at KB-Ref's size, and the training step on a GPU beside one photo a step.

    python benchmarks/training_scale.py [DATA] [--share 0.1] [--preset default] [--set settings.practice=0]
    python benchmarks/training_scale.py [DATA] --steps [--device cuda]

The generated dataset has 43,284 cases on 16,917 photos with ten boxes each. Its phrases are drawn from the
needs training file, and its region features are random. The facts are the starter facts.
"""

import argparse
import io
import resource
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from kbground.grounding import Ablation, Box
from kbground.grounding.datasets import Case, read_cases
from kbground.grounding.grounder import load_tools
from kbground.grounding.knowledge import Knowledge
from kbground.grounding.owlvit import OwlVit
from kbground.grounding.perception import THUMBNAIL_SIDE, Regions
from kbground.grounding.photos import Photo
from kbground.grounding.presets import preset_class
from kbground.grounding.presets.base import Example
from kbground.grounding.scene import Observer
from kbground.grounding.training import TrainingConfig, train
from kbground.grounding.training.config import overlay, parse_option
from kbground.grounding.training.progress import MeanLosses
from kbground.grounding.training.stepper import Stepper, make_accelerator
from kbground.ingest import ingest_starter
from kbground.kg import Store, open_store
from kbground.kg.progress import show_progress

CASES, PHOTOS, BOXES, REGIONS = 43_284, 16_917, 10, 504
SIZE = (640, 480)
LARGE_BATCH = 512
SECONDS = 5


def random_boxes(rng: np.random.Generator, count: int) -> np.ndarray:
    corners = 0.6 * rng.random((count, 2), np.float32)
    return np.hstack([corners, corners + 0.05 + 0.35 * rng.random((count, 2), np.float32)])


class GeneratedFeatures(OwlVit):
    """Hands out fresh arrays for each photo, as the feature cache does, without 9 GB of it on disk."""

    def __init__(self) -> None:
        super().__init__()
        vectors = np.random.default_rng(0).standard_normal((8 * REGIONS, 512), np.float32)
        self._vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def regions(self, photo: Photo) -> Regions:
        rng = np.random.default_rng(int(photo.digest, 16))
        return Regions(
            boxes=random_boxes(rng, REGIONS),
            vectors=self._vectors[rng.integers(len(self._vectors), size=REGIONS)],
            shift=np.full(REGIONS, -0.4, np.float32),
            scale=np.full(REGIONS, 15, np.float32),
            thumbnail=rng.integers(256, size=(THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3), dtype=np.uint8),
        )


def generated_cases(real: Sequence[Case], share: float) -> list[Case]:
    rng, photos = np.random.default_rng(0), []
    labels = [box.label for case in real for box in case.candidates]
    for _ in range(round(share * PHOTOS)):
        file = io.BytesIO()
        Image.fromarray(rng.integers(256, size=(3, 4, 3), dtype=np.uint8)).save(file, "BMP")
        corners = (random_boxes(rng, BOXES) * (SIZE * 2)).tolist()
        photos.append((file.getvalue(), [Box(xyxy, labels[rng.integers(len(labels))]) for xyxy in corners]))
    return [
        Case(
            id=str(number),
            expression=real[rng.integers(len(real))].expression,
            image=photos[number % len(photos)][0],
            photo_id=f"generated:{number % len(photos)}",
            width=SIZE[0],
            height=SIZE[1],
            candidates=photos[number % len(photos)][1],
            targets=[int(rng.integers(BOXES))],
        )
        for number in range(round(share * CASES))
    ]


def time_epoch(real: Sequence[Case], store: Store, arguments: argparse.Namespace) -> None:
    share, preset, device = arguments.share, arguments.preset, arguments.device
    cases, started = generated_cases(real, share), time.perf_counter()
    tools = replace(load_tools(device), observer=Observer(GeneratedFeatures()))
    config = overlay(
        {"epochs": 1, "validation_share": 0, "validate_every": 0}, *map(parse_option, arguments.set)
    )
    with tempfile.TemporaryDirectory() as out:
        done = train(cases, out, preset=preset, config=config, kb=store, device=device, tools=tools)
    epoch, usage = done.progress.reports[-1].seconds, resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"{preset}, {done.cases:,} cases on {round(share * PHOTOS):,} photos: "
        f"prepared in {time.perf_counter() - started - epoch:.0f} s; "
        f"an epoch of {done.progress.step:,} steps in {epoch:.0f} s; "
        f"peak memory {usage.ru_maxrss / 2**20:.2f} GB; "
        f"CPU time in all {usage.ru_utime + usage.ru_stime:.0f} s"
    )


def time_steps(real: Sequence[Case], store: Store, device: str | None) -> None:
    """Both sides gather their arrays, move them to the device, and take a whole optimiser step."""
    kind, tools = preset_class("default"), load_tools(device)
    preset, config = kind(kind.Settings(), tools, Ablation()), TrainingConfig(**kind.TRAINING)
    knowledge, photos = Knowledge(store, tools.encoder), {}
    for case in real:
        photos.setdefault(case.photo_id, []).append(case)
    by_photo = [preset.examples(cases, knowledge, "boxes", 0, validating=True) for cases in photos.values()]
    examples = [example for some in by_photo for example in some]
    accelerator = make_accelerator(config, device)
    stepper = Stepper(preset.network(), preset.collate, config, accelerator)

    def examples_a_second(batches: Sequence[Sequence[Example]]) -> float:
        stepper.learn(batches[0], 1e-4, 1, MeanLosses())
        started, count, step = time.perf_counter(), 0, 0
        while time.perf_counter() - started < SECONDS:
            stepper.learn(batch := batches[step % len(batches)], 1e-4, 1, MeanLosses())
            count, step = count + len(batch), step + 1
        if accelerator.device.type == "cuda":
            torch.cuda.synchronize()
        return count / (time.perf_counter() - started)

    baseline = examples_a_second(by_photo)
    print(f"{accelerator.device}, one photo a step: {baseline:,.0f} examples/s")
    for size in (config.batch_size, LARGE_BATCH):
        speed = examples_a_second([examples[start : start + size] for start in range(0, len(examples), size)])
        print(f"{size} examples a step: {speed:,.0f} examples/s, {speed / baseline:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--share", type=float, default=1.0, help="of KB-Ref's size")
    parser.add_argument("--preset", choices=["default", "earn-small"], default="default")
    parser.add_argument("--steps", action="store_true", help="time the step at several batch sizes")
    parser.add_argument("--set", action="append", default=[], help="as for kbground train")
    parser.add_argument("--device")
    arguments = parser.parse_args()
    show_progress()
    real = [
        case for case in read_cases(arguments.data / "grounding/needs.train.jsonl") if isinstance(case, Case)
    ]
    with tempfile.TemporaryDirectory() as folder:
        store = open_store(Path(folder, "kb"), create=True)
        ingest_starter(kb=store)
        if arguments.steps:
            time_steps(real[:400], store, arguments.device)
        else:
            time_epoch(real, store, arguments)


if __name__ == "__main__":
    main()
