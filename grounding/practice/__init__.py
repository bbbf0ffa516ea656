"""Training cases that are generated from boxes and from the graph, and need no labelled target."""

from .cases import EVERY, GUESSED, absent_twins
from .pseudo_labels import pseudo_labelled
from .sets import practice_sets

__all__ = ["EVERY", "GUESSED", "absent_twins", "practice_sets", "pseudo_labelled"]
