"""The options of a training run: a preset's defaults, overridden by a TOML file and by flags."""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from ...kg.errors import InputError, LimitError
from ..ablation import Ablation
from ..cases import first_problem

MAX_CONFIG_BYTES = 1 << 20

Share = Annotated[float, Field(ge=0, lt=1)]


class TrainingConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: PositiveInt = 10
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    """Examples a step, over all processes together."""

    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    momentum: Share = 0.9
    """For Adam, its first beta."""
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: NonNegativeFloat = 0.0
    clip_value: NonNegativeFloat = 0.0

    schedule: Literal["constant", "cosine", "steps", "plateau"] = "constant"
    warmup: Share = 0.0
    """The share of all steps over which the rate rises from zero."""
    decay: Annotated[float, Field(gt=0, le=1)] = 0.1
    """Multiplies the rate every `decay_every` steps, or on a plateau of the validation loss."""
    decay_every: PositiveInt = 8000

    validation_share: Share = 0.1
    validate_every: NonNegativeInt = 0
    """In steps; 0 is once an epoch."""
    patience: NonNegativeInt = 0
    """Stop after this many validations without a new best; 0 never stops early."""
    keep: Literal["best", "last"] = "best"

    precision: Literal["auto", "float32", "bf16", "fp16"] = "auto"
    checkpoint_seconds: NonNegativeFloat = 60.0
    encoder: str = "plain"
    """The sentence encoder: "plain", "tuned" as the shipped model's is, or the file of another tuning."""
    loss_weights: dict[str, NonNegativeFloat] = {}
    """A loss that is not named here has weight 1."""
    settings: dict[str, Any] = {}
    """The preset's own, such as its sizes."""
    ablation: Ablation = Ablation()

    @field_validator("optimizer", "schedule", "keep", "precision", mode="before")
    @classmethod
    def _in_any_case(cls, choice: Any) -> Any:
        return choice.strip().lower() if isinstance(choice, str) else choice

    def rate(self, step: int, total_steps: int, plateaus: int) -> float:
        """The learning rate of a step, counted from zero."""
        rising = math.ceil(self.warmup * total_steps)
        if step < rising:
            return self.learning_rate * (step + 1) / rising
        factor = {
            "constant": 1.0,
            "cosine": (1 + math.cos(math.pi * (step - rising) / (total_steps - rising))) / 2,
            "steps": self.decay ** (step // self.decay_every),
            "plateau": self.decay**plateaus,
        }[self.schedule]
        return self.learning_rate * factor


def overlay(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. Tables are merged key by key."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = {**merged[key], **value} if both_tables else value
    return merged


def checked_config(options: Mapping[str, Any], place: str = "configuration") -> TrainingConfig:
    for unknown in sorted(options.keys() - TrainingConfig.model_fields.keys())[:1]:
        raise InputError(
            f"{place}: {unknown}: unknown; the options are {', '.join(TrainingConfig.model_fields)}"
        )
    try:
        return TrainingConfig.model_validate(options)
    except ValidationError as error:
        raise InputError(f"{place}: {first_problem(error)}") from error


def read_config(path: str | Path) -> dict[str, Any]:
    """The options that a TOML file sets."""
    try:
        if Path(path).stat().st_size > MAX_CONFIG_BYTES:
            raise LimitError(f"{path}: over the limit of {MAX_CONFIG_BYTES >> 20} MB for a configuration")
        options = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read the configuration ({error.strerror})") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not TOML in UTF-8 ({error})") from error
    checked_config(options, str(path))
    return options


def parse_option(text: str) -> dict[str, Any]:
    """One `name=value` or `table.name=value`. A value is TOML, but a plain word needs no quotes."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: expected NAME=VALUE")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        parsed = value
    table, dot, key = name.strip().partition(".")
    return {table: {key: parsed} if dot else parsed}
