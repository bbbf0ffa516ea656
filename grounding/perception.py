"""What one pass of an open-vocabulary detector says about a photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .photos import Photo

THUMBNAIL_SIDE = 96


@dataclass(frozen=True)
class Regions:
    """Every box that the detector considered, most of them background. Independent of any vocabulary."""

    boxes: np.ndarray  # (regions, 4): xyxy as fractions of the photo's sides
    vectors: np.ndarray  # (regions, width), unit length
    shift: np.ndarray  # (regions,)
    scale: np.ndarray  # (regions,)
    thumbnail: np.ndarray  # (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3) uint8, for colours

    def logits(self, queries: np.ndarray) -> np.ndarray:
        """(regions, queries): the log odds that a region shows what a query describes."""
        return self.logits_of(self.vectors @ queries.T)

    def logits_of(self, cosines: np.ndarray) -> np.ndarray:
        return (cosines + self.shift[:, None]) * self.scale[:, None]


class Detector(Protocol):
    longest_side: int
    """More pixels than this along a side are of no use."""

    def regions(self, photo: Photo) -> Regions: ...

    def queries(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width): vectors for `Regions.logits`."""
        ...

    def cached_queries(self, texts: Sequence[str]) -> np.ndarray:
        """As `queries`, through the feature cache: for names, which recur."""
        ...
