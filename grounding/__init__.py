"""Grounding a phrase in a photo."""

from .ablation import Ablation
from .cases import Box
from .grounder import Grounder
from .results import Cues, Evidence, Match, Result
from .scene import Scene

__all__ = ["Ablation", "Box", "Cues", "Evidence", "Grounder", "Match", "Result", "Scene"]
