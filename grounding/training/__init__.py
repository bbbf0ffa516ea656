"""One trainer for every preset. Importing it imports torch."""

from .config import TrainingConfig, read_config
from .job import Training, train
from .loop import fit
from .progress import Report

__all__ = ["Report", "Training", "TrainingConfig", "fit", "read_config", "train"]
