"""Features of photos and crops from the frozen convolutions of an ImageNet VGG-16."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from safetensors import safe_open
from torch import Tensor, nn

from ....retrieval.feature_cache import FeatureCache
from ....retrieval.pretrained import pretrained_folder
from ....retrieval.runtime import Exportable, Runner, load_runner
from ...photos import Photo

NAME = "timm/vgg16.tv_in1k"
CHANNELS = 512
STRIDE = 32
_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
_IMAGES_PER_BATCH = 16


class Convolutions(nn.Module):
    """uint8 pixels (images, side, side, 3) -> (images, cells, CHANNELS), after the last max-pool."""

    def __init__(self) -> None:
        super().__init__()
        self.features, channels = nn.Sequential(), 3
        for width, depth in _BLOCKS:
            for _ in range(depth):
                self.features.extend([nn.Conv2d(channels, width, 3, padding=1), nn.ReLU()])
                channels = width
            self.features.append(nn.MaxPool2d(2))
        with safe_open(pretrained_folder(NAME) / "model.safetensors", "pt") as file:
            self.load_state_dict({name: file.get_tensor(name) for name in self.state_dict()})
        self.mean = nn.Buffer(255 * torch.tensor([0.485, 0.456, 0.406]))
        self.deviation = nn.Buffer(255 * torch.tensor([0.229, 0.224, 0.225]))

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        images = ((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)
        return (self.features(images).flatten(2).transpose(1, 2),)


class Vgg:
    """Regions are squashed to squares, as in the paper. Each is computed once, and cached as float16."""

    def __init__(self, device: str) -> None:
        self._device = device

    def cells(self, photo: Photo, side: int) -> np.ndarray:
        """(cells, CHANNELS) of the whole photo."""
        return self._cached(photo, [[0.0, 0.0, 1.0, 1.0]], side, pooled=False)

    def crops(self, photo: Photo, boxes: np.ndarray, side: int) -> np.ndarray:
        """(boxes, CHANNELS): the mean over the cells of each box, given as xyxy in fractions of the photo."""
        return self._cached(photo, boxes.astype(float).clip(0, 1).round(5).tolist(), side, pooled=True)

    def _cached(self, photo: Photo, boxes: Sequence[list[float]], side: int, pooled: bool) -> np.ndarray:
        cache = FeatureCache(f"{NAME}/{side}/{'mean' if pooled else 'cells'}/1")
        keys = [f"{photo.digest} {box}".encode() for box in boxes]
        found = dict(zip(keys, cache.get_many(keys), strict=True))
        missing = [(key, box) for key, box in zip(keys, boxes, strict=True) if found[key] is None]
        for start in range(0, len(missing), _IMAGES_PER_BATCH):
            some = dict(missing[start : start + _IMAGES_PER_BATCH])
            [cells] = self._run(
                {"pixels": np.stack([_squashed(photo.image, box, side) for box in some.values()])}
            )
            rows = (cells.mean(axis=1) if pooled else cells).astype(np.float16)
            fresh = {key: row.tobytes() for key, row in zip(some, rows, strict=True)}
            cache.put_many(fresh)
            found.update(fresh)
        return np.frombuffer(b"".join(found[key] or b"" for key in keys), np.float16).reshape(-1, CHANNELS)

    @cached_property
    def _run(self) -> Runner:
        def build() -> Exportable:
            return Exportable(
                Convolutions(), {"pixels": np.zeros((2, 64, 64, 3), np.uint8)}, {"pixels": [0, 1, 2]}
            )

        # ONNX Runtime's dynamic int8 convolutions are slower than its float ones.
        return load_runner(NAME, build, self._device, "float32")


def _squashed(image: Image.Image, box: Sequence[float], side: int) -> np.ndarray:
    x1, y1, x2, y2 = (fraction * length for fraction, length in zip(box, image.size * 2, strict=True))
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, (x1, y1, x2, y2)))
