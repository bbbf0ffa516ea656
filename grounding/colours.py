"""How much of each basic colour a box shows, and which basic colours a word means."""

from functools import cache

import numpy as np
from PIL import Image

NAMES = ("black", "white", "gray", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")

# Parts of a box, as its own fractions: all of it, its core, then roughly a hat, a shirt and trousers.
ZONES = np.array(
    [
        [0, 0, 1, 1],
        [0.25, 0.25, 0.75, 0.75],
        [0.25, 0, 0.75, 0.2],
        [0.2, 0.22, 0.8, 0.58],
        [0.2, 0.6, 0.8, 0.95],
    ],
    np.float32,
)

_MEANINGS = {
    "grey": "gray", "silver": "gray white", "steel": "gray", "chrome": "gray", "metal": "gray",
    "gold": "yellow orange", "golden": "yellow orange brown",
    "blond": "yellow brown", "blonde": "yellow brown",
    "tan": "brown", "beige": "brown white", "khaki": "brown", "cream": "white yellow", "wooden": "brown",
    "wood": "brown", "maroon": "red", "burgundy": "red purple", "navy": "blue black", "denim": "blue",
    "jeans": "blue", "teal": "green blue", "turquoise": "blue green", "aqua": "blue", "violet": "purple",
    "lime": "green", "reddish": "red", "greyish": "gray",
}  # fmt: skip
_SHADES = {
    "dark": "black", "darker": "black", "darkest": "black",
    "light": "white", "lighter": "white", "lightest": "white", "pale": "white",
}  # fmt: skip
_LEVELS = 32


def colours_meant(words: list[str]) -> np.ndarray:
    """(colours,): one for each colour named, shared out where a word lies between colours."""
    meant, shade = np.zeros((2, len(NAMES)), np.float32)
    for word in " ".join(words).replace("-", " ").split():
        names = _MEANINGS.get(word, word.removesuffix("ish")).split()
        for name in set(names) & set(NAMES):
            meant[NAMES.index(name)] += 1 / len(names)
        if word in _SHADES:
            shade[NAMES.index(_SHADES[word])] = 1
    return meant + shade * (0.25 if meant.any() else 1)


class ColourMap:
    """Summed areas of each colour, so that any box costs four look-ups."""

    def __init__(self, thumbnail: np.ndarray) -> None:
        red, green, blue = np.moveaxis(thumbnail // (256 // _LEVELS), -1, 0)
        height, width = thumbnail.shape[:2]
        self._sums = np.zeros((height + 1, width + 1, len(NAMES)), np.float32)
        self._sums[1:, 1:] = _memberships()[red, green, blue].cumsum(axis=0).cumsum(axis=1)
        self._sides = np.array([width, height])

    def shares(self, boxes: np.ndarray) -> np.ndarray:
        """(boxes, zones, colours) for xyxy boxes in fractions of the photo."""
        zones = np.tile(boxes[:, None, :2], 2) + ZONES * np.tile(boxes[:, None, 2:] - boxes[:, None, :2], 2)
        start = np.minimum((zones[..., :2] * self._sides).round().astype(int), self._sides - 1)
        end = np.maximum((zones[..., 2:] * self._sides).round().astype(int), start + 1)
        (x1, y1), (x2, y2), sums = np.moveaxis(start, -1, 0), np.moveaxis(end, -1, 0), self._sums
        total = sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
        return (total / (end - start).prod(axis=-1, keepdims=True)).clip(0, 1).astype(np.float32)


@cache
def _memberships() -> np.ndarray:
    """(red, green, blue, colours): how far people would call each RGB value by each name."""
    levels = (np.arange(_LEVELS) * 256 + 128) // _LEVELS
    grid = np.stack(np.meshgrid(levels, levels, levels, indexing="ij"), axis=-1).astype(np.uint8)
    hsv = np.asarray(Image.fromarray(grid.reshape(_LEVELS, -1, 3)).convert("HSV")).reshape(grid.shape) / 255
    hue, saturation, value = hsv[..., 0] * 360, hsv[..., 1], hsv[..., 2]

    def ramp(x: np.ndarray, low: float, high: float) -> np.ndarray:
        return ((x - low) / (high - low)).clip(0, 1)

    def band(low: float, high: float) -> np.ndarray:
        beyond_centre = np.abs((hue - (low + high) / 2 + 180) % 360 - 180)
        return 1 - ramp(beyond_centre, (high - low) / 2 - 6, (high - low) / 2 + 6)

    # Lamps tint white things warm, so warm hues need more saturation to count as colours.
    warm = band(10, 65)
    vivid = ramp(saturation - 0.12 * warm, 0.1, 0.3) * ramp(saturation * value, 0.05, 0.16)
    dark, light = 1 - ramp(value, 0.18, 0.38), ramp(value, 0.55, 0.8)
    glowing = ramp(value, 0.55, 0.8) * ramp(saturation, 0.45, 0.7)
    rosy = (1 - ramp(saturation, 0.4, 0.65)) * ramp(value, 0.45, 0.7)
    bright = ramp(value, 0.4, 0.65)
    plain = [dark, light, 1 - dark - light]
    hues = [
        band(-20, 13) * (1 - rosy),
        band(13, 40) * glowing,
        band(40, 68) * bright,
        band(68, 172) + band(52, 68) * (1 - bright),
        band(172, 255),
        band(255, 305) + band(305, 340) * (1 - bright),
        band(305, 340) * bright + band(-20, 13) * rosy,
        band(13, 40) * (1 - glowing) + band(40, 52) * (1 - bright),
    ]
    return np.stack([(1 - vivid) * x for x in plain] + [vivid * x for x in hues], axis=-1).astype(np.float32)
