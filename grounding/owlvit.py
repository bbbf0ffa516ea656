"""OWL-ViT (Minderer et al. 2022) as the detector."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import safetensors.numpy
from PIL import Image
from tokenizers import Tokenizer

from ..retrieval.feature_cache import FeatureCache
from ..retrieval.pretrained import tokenizer_file
from ..retrieval.runtime import Exportable, Runner, choose_device, load_runner
from .perception import THUMBNAIL_SIDE, Regions
from .photos import Photo

NAME = "google/owlvit-base-patch32"
_PATCH = 32
_GRID = 24
_MAX_TOKENS = 16
_WIDTH = 512
_TEXTS_PER_BATCH = 24


class OwlVit:
    """Each side of the model loads on first use, so a photo in the feature cache never loads the larger."""

    longest_side = _PATCH * _GRID

    def __init__(self, device: str | None = None) -> None:
        self.device = choose_device(device)
        self._photos = FeatureCache(f"{NAME}/regions/1")

    def regions(self, photo: Photo) -> Regions:
        if (packed := self.cached(photo.digest)) is None:
            packed = self.packed(photo)
            self.keep({photo.digest: packed})
        arrays = safetensors.numpy.load(packed)
        return Regions(**arrays | {"vectors": arrays["vectors"].astype(np.float32)})

    def packed(self, photo: Photo) -> bytes:
        """The photo's regions, computed afresh, as the cache holds them."""
        return safetensors.numpy.save(self._detect(photo.image))

    def cached(self, digest: str) -> bytes | None:
        return self._photos.get_many([digest.encode()])[0]

    def keep(self, packed: Mapping[str, bytes]) -> None:
        self._photos.put_many({digest.encode(): regions for digest, regions in packed.items()})

    def queries(self, texts: Sequence[str]) -> np.ndarray:
        vectors = [np.empty((0, _WIDTH), np.float32)]
        for start in range(0, len(texts), _TEXTS_PER_BATCH):
            vectors += self._text_side(self._tokens(texts[start : start + _TEXTS_PER_BATCH]))
        return np.concatenate(vectors)

    def cached_queries(self, texts: Sequence[str]) -> np.ndarray:
        return FeatureCache(f"{NAME}/queries/2").vectors(texts, _WIDTH, self.queries)

    def _detect(self, image: Image.Image) -> dict[str, np.ndarray]:
        # Halfway between a square and the photo's own shape: as accurate as the square, with fewer patches.
        columns, rows = (max(8, round(_GRID * math.sqrt(side / max(image.size)))) for side in image.size)
        resized = image.resize((columns * _PATCH, rows * _PATCH), Image.Resampling.BICUBIC)
        boxes, vectors, shift, scale = self._image_side(_patches(np.asarray(resized)))
        centres, sides = boxes[:, :2], boxes[:, 2:]
        corners = np.hstack([centres - sides / 2, centres + sides / 2])
        return {
            "boxes": (corners * _GRID / np.array([columns, rows] * 2, np.float32)).clip(0, 1),
            "vectors": vectors.astype(np.float16),
            "shift": shift,
            "scale": scale,
            "thumbnail": np.asarray(resized.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)),
        }

    def _tokens(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        rows = [self._tokenizer.encode(text).ids[1:] for text in texts]
        return {
            "ids": np.array([token for row in rows for token in row], np.int64),
            "positions": np.array(
                [position for row in rows for position in range(1, len(row) + 1)], np.int64
            ),
            "last": np.cumsum([len(row) for row in rows], dtype=np.int64) - 1,
        }

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(tokenizer_file(NAME)))
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MAX_TOKENS)
        return tokenizer

    @cached_property
    def _text_side(self) -> Runner:
        def build() -> Exportable:
            from .owlvit_modules import TextSide

            example = self._tokens(["a cup", "a red cup"])
            return Exportable(TextSide(NAME), example, {key: [0] for key in example})

        # Plain int8 is quicker, but a text's vector would depend on the others of its batch.
        return load_runner(f"{NAME} (texts)", build, self.device, "int8-blocks")

    @cached_property
    def _image_side(self) -> Runner:
        def build() -> Exportable:
            from .owlvit_modules import ImageSide

            example = _patches(np.zeros((2 * _PATCH, 3 * _PATCH, 3), np.uint8))
            return Exportable(ImageSide(NAME), example, {"patches": [0], "cells": [0]})

        return load_runner(f"{NAME} (images)", build, self.device, "int8")


def _patches(pixels: np.ndarray) -> dict[str, np.ndarray]:
    rows, columns = pixels.shape[0] // _PATCH, pixels.shape[1] // _PATCH
    patches = pixels.reshape(rows, _PATCH, columns, _PATCH, 3).swapaxes(1, 2)
    cells = np.arange(rows, dtype=np.int64)[:, None] * _GRID + np.arange(columns)
    return {"patches": patches.reshape(-1, _PATCH, _PATCH, 3), "cells": cells.ravel()}
