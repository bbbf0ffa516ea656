"""What the two papers' presets have in common. Both run in plain torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .base import Arrays, load_weights


def fitting(scores: np.ndarray) -> np.ndarray:
    """Neither paper knows of phrases that fit several boxes, so those that come near the best count."""
    return scores >= scores.max() / 2


def predictor(network: Any, weights: Path, device: str) -> Callable[[Arrays], list[np.ndarray]]:
    """`network.predict` on arrays, with trained weights."""
    load_weights(network, weights)
    network.to(device).eval()

    def predict(arrays: Arrays) -> list[np.ndarray]:
        with torch.inference_mode():
            outputs = network.predict(
                {key: torch.tensor(array, device=device) for key, array in arrays.items()}
            )
            return [output.cpu().numpy() for output in outputs]

    return predict
