"""From cases to a trained model's folder."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from pydantic_core import to_json
from safetensors.torch import save

from ...kg import Store, open_store
from ...kg.errors import InputError
from ...kg.progress import announce
from ..cases import BadCase, Case, first_problem
from ..datasets.identity import photo_ids
from ..grounder import load_tools
from ..knowledge import Knowledge
from ..model_folder import DESCRIPTION, FORMAT, SHIPPED, TUNING, WEIGHTS, ModelInfo, read_model
from ..presets import Preset, Tools, preset_class
from ..presets.base import Example, Supervision, load_weights
from .checkpoint import CHECKPOINT, copy_of, write_atomically
from .config import TrainingConfig, checked_config, overlay
from .loop import LOGS, fit, seed_generators
from .progress import Progress
from .selection import digest_of, hold_out, usable_cases
from .stepper import make_accelerator

RECORD = "training.json"


@dataclass(frozen=True)
class Training:
    """A finished run."""

    model: ModelInfo
    config: TrainingConfig
    progress: Progress
    cases: int
    skipped: list[BadCase]


def train(
    cases: Iterable[Case | BadCase],
    out: str | Path,
    *,
    preset: str | None = None,
    supervision: Supervision | None = None,
    config: Mapping[str, Any] | None = None,
    kb: str | Path | Store | None = None,
    start_from: str | Path | None = None,
    device: str | None = None,
    overwrite: bool = False,
    tools: Tools | None = None,
) -> Training:
    """Train a model into the folder `out`. Called again after a kill, it resumes.

    Args:
        preset: by default that of `start_from`, else "default".
        supervision: by default the preset's usual one. Under "weak" no label of any case is read.
        config: fields of `TrainingConfig`, which override the preset's defaults.
        start_from: a trained model's folder, to fine-tune.
        overwrite: replace the model, or the unfinished run, that `out` holds.
        tools: frozen encoders that are loaded already.
    """
    out = Path(out)
    parent, parent_weights = read_model(start_from) if start_from else (None, None)
    name = preset or (parent.preset if parent else "default")
    if parent and parent.preset != name:
        raise InputError(f"{start_from} is a model of the preset {parent.preset}, not {name}")
    kind = preset_class(name)
    supervision = supervision or kind.SUPERVISIONS[0]
    if supervision not in kind.SUPERVISIONS:
        raise InputError(f"the preset {name} trains only with supervision {' or '.join(kind.SUPERVISIONS)}")
    inherited = parent.model_dump(include={"settings", "ablation"}) if parent else {}
    options = checked_config(overlay(kind.TRAINING, inherited, config or {}))
    settings = _checked_settings(kind, options.settings)
    if "encoder" not in (config or {}):
        if parent and parent_weights:
            options = options.model_copy(update={"encoder": str(parent.tuning(parent_weights) or "plain")})
        elif not options.ablation.facts:  # The shipped tuning has read the starter facts.
            options = options.model_copy(update={"encoder": "plain"})
    tuning = {"plain": None, "tuned": SHIPPED / TUNING}.get(options.encoder, Path(options.encoder))
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: not a folder")
    if (out / DESCRIPTION).exists() and not (out / CHECKPOINT).exists() and not overwrite:
        raise InputError(f"{out} holds a model already: choose another folder, or add --overwrite")

    usable, skipped = usable_cases(cases, supervision, options.ablation)
    _require(usable, skipped)
    accelerator = make_accelerator(options, device)
    if accelerator.is_main_process:
        out.mkdir(parents=True, exist_ok=True)
        if overwrite:
            for earlier in (out / CHECKPOINT, *(out / LOGS).glob("events.out.tfevents.*")):
                earlier.unlink(missing_ok=True)

    own_device = str(accelerator.device) if accelerator.device.type == "cuda" else "cpu"
    model = kind(settings, (tools or load_tools(own_device)).tuned(tuning), options.ablation)
    encoder = model.tools.encoder
    knowledge = Knowledge(open_store(kb), encoder)
    options.ablation.check_sources(knowledge.store)
    learning, held_out = hold_out(usable, options.validation_share)
    if parent is None:
        model.settings = model.settings_for(learning, knowledge)
    seed_generators(options.seed)
    examples = model.examples(learning, knowledge, supervision, options.seed)
    validation: Sequence[Example] = ()
    if held_out:
        validation = model.examples(held_out, knowledge, supervision, options.seed, validating=True)
    _require(examples, skipped := skipped + model.skipped)
    announce(f"Training on {len(examples):,} examples, validating on {len(validation):,}.")

    seed_generators(options.seed)
    network = model.network()
    if parent_weights:
        load_weights(network, parent_weights)
    _check_loss_names(model, network, examples, options)
    decisive = options.model_dump_json(exclude={"checkpoint_seconds"})
    run = digest_of(usable, name, supervision, decisive, knowledge.state, str(parent), encoder.identity)
    progress = fit(
        network, examples, model.collate, options, validation, folder=out, run=run, accelerator=accelerator
    )

    photos = photo_ids(usable)
    info = ModelInfo(
        preset=name,
        # Weights that once saw target boxes never count as weakly supervised.
        supervision="boxes" if parent and parent.supervision == "boxes" else supervision,
        settings=model.settings.model_dump(mode="json"),
        ablation=options.ablation,
        tuned_encoder=tuning is not None,
        trained_photos=sorted(photos.union(parent.trained_photos if parent else ())),
    )
    training = Training(info, options, progress, len(usable) - len(model.skipped), skipped)
    if accelerator.is_main_process:
        _write_model(out, network, encoder.tuning, training)
    accelerator.wait_for_everyone()
    return training


def _checked_settings(kind: type[Preset], settings: Mapping[str, Any]) -> Any:
    for unknown in sorted(settings.keys() - kind.Settings.model_fields.keys())[:1]:
        raise InputError(
            f"settings.{unknown}: unknown; this preset has {', '.join(kind.Settings.model_fields)}"
        )
    try:
        return kind.Settings.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"settings.{first_problem(error)}") from error


def _require(left: Sequence[object], skipped: Sequence[BadCase]) -> None:
    if not len(left):
        cause = f"; {len(skipped):,} cases were skipped, the first as: {skipped[0].error}" if skipped else ""
        raise InputError(f"nothing to train on{cause}")


def _check_loss_names(
    model: Preset, network: torch.nn.Module, examples: Sequence[Example], options: TrainingConfig
) -> None:
    """A misspelt name would silently leave the loss that it meant switched on."""
    known = set(model.TRAINING.get("loss_weights", ()))
    if options.loss_weights.keys() <= known:
        return
    batch = model.collate([examples[index]() for index in range(min(len(examples), options.batch_size))])
    with torch.no_grad():
        known |= network.eval()({key: torch.from_numpy(array) for key, array in batch.items()}).keys()
    for unknown in sorted(options.loss_weights.keys() - known)[:1]:
        raise InputError(f"loss_weights.{unknown}: unknown; the losses are {', '.join(sorted(known))}")


def _write_model(out: Path, network: torch.nn.Module, tuning: bytes | None, training: Training) -> None:
    record = {
        "format": FORMAT,
        "cases": training.cases,
        "config": training.config,
        "progress": training.progress,
    }
    # The description goes first and comes back last, so it never stands beside another model's weights.
    (out / DESCRIPTION).unlink(missing_ok=True)
    write_atomically(out / WEIGHTS, save(copy_of(network.state_dict())))
    if tuning is None:
        (out / TUNING).unlink(missing_ok=True)
    else:
        write_atomically(out / TUNING, tuning)
    write_atomically(out / RECORD, to_json(record, indent=1))
    write_atomically(out / DESCRIPTION, training.model.model_dump_json().encode())
    (out / CHECKPOINT).unlink(missing_ok=True)
