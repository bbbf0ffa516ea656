"""A trained model on disk: its description, its weights and any tuning of its encoder, in one folder."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ..kg.errors import InputError
from .ablation import Ablation
from .cases import first_problem

FORMAT = 2
SHIPPED = Path(__file__).with_name("default_model")
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
TUNING = "encoder.safetensors"


class ModelInfo(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = FORMAT
    preset: str
    supervision: Literal["boxes", "weak"]
    settings: dict[str, Any]
    ablation: Ablation = Ablation()
    """The parts that it was trained without."""
    tuned_encoder: bool = False
    trained_photos: list[str] = []
    """As "collection:id". Evaluation reports these photos apart."""

    def tuning(self, weights: Path) -> Path | None:
        return weights.with_name(TUNING) if self.tuned_encoder else None


def read_model(folder: str | Path | None) -> tuple[ModelInfo, Path]:
    """The model's description, and the path of its weights."""
    folder = SHIPPED if folder is None else Path(folder).expanduser()
    for name in (DESCRIPTION, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: not a trained model's folder ({name} is missing)")
    try:
        fields = json.loads((folder / DESCRIPTION).read_bytes())
        if fields["format"] <= FORMAT:
            return ModelInfo.model_validate(fields), folder / WEIGHTS
    except ValidationError as error:
        raise InputError(f"{folder / DESCRIPTION}: {first_problem(error)}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION}: damaged ({error})") from error
    raise InputError(f"{folder} was written by a newer kbground: upgrade to use it")
