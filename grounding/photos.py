"""Photos as people bring them, turned into upright RGB only when their pixels are needed."""

import hashlib
import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image

from ..kg.errors import InputError, LimitError

MAX_PIXELS = 120_000_000
MAX_BYTES = 256 * 2**20

# Pillow's other plugins are little tested, and one of them runs Ghostscript.
_PLUGINS = ("Jpeg", "Png", "WebP", "Gif", "Bmp", "Tiff")
_FORMATS = "JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP"

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo:
    """A photo whose header has been checked. Damage further in is reported when `image` is first read.

    `size` is the full (width, height) as displayed; `image` may be smaller, but never below `longest_side`.
    `digest` identifies the content, whatever `longest_side` is.
    """

    def __init__(self, source: Image.Image, digest: str, name: str, longest_side: int | None) -> None:
        if source.width * source.height > MAX_PIXELS:
            raise LimitError(
                f"{name}: {source.width} x {source.height} pixels is over the limit of "
                f"{MAX_PIXELS // 10**6} megapixels"
            )
        if not source.width or not source.height:
            raise InputError(f"{name}: the image has no pixels")
        self.name = name
        self.digest = digest
        self._orientation = _orientation(source)
        self.size: tuple[int, int] = (source.height, source.width) if self._orientation > 4 else source.size
        self._longest_side = longest_side
        self._pixels = source
        self._decoded = False
        self._failure: str | None = None
        self._lock = Lock()

    @property
    def image(self) -> Image.Image:
        """Upright RGB, with anything transparent shown over white."""
        with self._lock:
            if not self._decoded and not self._failure:
                try:
                    with _decoding(self.name):
                        self._pixels = self._decode()
                    self._decoded = True
                except InputError as error:
                    # Asked twice, Pillow may hand out the half-decoded image.
                    self._failure = str(error)
            if self._failure:
                raise InputError(self._failure)
            return self._pixels

    def _decode(self) -> Image.Image:
        image, side = self._pixels, self._longest_side
        if side and side < max(image.size):
            scale = side / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image = _rgb(image)
        if side and (factor := min(max(image.size) // side, *image.size)) > 1:
            image = image.reduce(factor)
        if self._orientation in _TURNS:
            image = image.transpose(_TURNS[self._orientation])
        image.info = {}
        return image


PhotoSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Photo


class _NamedBytes(bytes):
    name: str


def portable(source: str | os.PathLike[str] | bytes) -> bytes:
    """A file's bytes, for a machine without the file. Errors about them still name it."""
    if isinstance(source, bytes):
        return source
    content = _NamedBytes(_read(Path(source)))
    content.name = str(source)
    return content


def load_photo(source: PhotoSource, longest_side: int | None = None) -> Photo:
    """Open a path, a file's bytes, a PIL image or an array (height x width x 1, 3 or 4 channels; RGB order).

    A `Photo` is returned as it is.
    """
    if isinstance(source, Photo):
        return source
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, str | os.PathLike):
        source = portable(source)
    name = source.name if isinstance(source, _NamedBytes) else "photo"
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        with _decoding(name):
            return Photo(_open(data, name), hashlib.sha256(data).hexdigest()[:32], name, longest_side)
    if not isinstance(source, Image.Image):
        raise InputError(f"a photo is a path, bytes, a PIL image or an array, not {type(source).__name__}")
    with _decoding(name):
        # The caller may change or close their image, so take the pixels now.
        photo = Photo(source, "", name, None)
        upright = photo.image
        digest = hashlib.sha256(f"{upright.size}".encode())
        digest.update(upright.tobytes())
        return Photo(upright, digest.hexdigest()[:32], name, longest_side)


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise LimitError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # Decoders raise nearly every built-in type on damaged files.
        reason = " ".join(str(error).split())
        raise InputError(f"{name}: the image is truncated or damaged ({reason})") from error


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe reports no size.
            return file.read(min(size or MAX_BYTES, MAX_BYTES) + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read the photo ({getattr(error, 'strerror', error)})") from error


def _open(data: bytes, name: str) -> Image.Image:
    """Read the header. `Image.open` would warn about large photos and need HEIC registered for everyone."""
    if not data:
        raise InputError(f"{name}: the file is empty")
    if len(data) > MAX_BYTES:
        raise LimitError(f"{name}: the file is over the limit of {MAX_BYTES >> 20} MB")
    boxed = data[4:8] == b"ftyp"
    if boxed and data[8:11] != b"avi" and b"avif" not in data[16:32]:
        from pillow_heif import HeifImageFile, is_supported

        if is_supported(data):
            return HeifImageFile(io.BytesIO(data))
    for plugin in ("Avif",) if boxed else _PLUGINS:
        import_module(f"PIL.{plugin}ImagePlugin")
        factory, accepts = Image.OPEN[plugin.upper()]
        if accepts and accepts(data[:16]) is True:
            image = factory(io.BytesIO(data), "")
            if plugin == "Png" and b"eXIf" not in data:
                # Pillow would decode the whole image to look for this chunk after the pixels.
                image.info.setdefault("exif", _png_text_exif(image))
            return image
    raise InputError(f"{name}: not an image that kbground reads ({_FORMATS})")


def _png_text_exif(image: Image.Image) -> bytes:
    """ImageMagick keeps EXIF as hexadecimal text, after three header lines."""
    return bytes.fromhex("".join(image.info.get("Raw profile type exif", "").split("\n")[3:]))


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # Viewers show a photo with broken EXIF as it is stored.
        return 1
    return int(orientation) if orientation in _TURNS else 1


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise InputError(f"a photo array has the shape (height, width[, 3 or 4]), not {array.shape}")
    return Image.fromarray(_eight_bit(array))


def _eight_bit(array: np.ndarray) -> np.ndarray:
    """Scale by the smallest usual range that holds the values: 0 to 1, or 8, 10, 12, 14 or 16 bits."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "buif" or not 0 <= array.min() <= array.max() < 2**16:
        raise InputError("photo: pixel values must be numbers from 0 to 1, to 255 or to 65535")
    ranges = (255, 1023, 4095, 16383, 2**16) if array.dtype.kind in "ui" else (1.001, 255, 2**16)
    top = int(next(top for top in ranges if array.max() <= top))
    return (array.astype(np.float32) * (255 / top) + 0.5).astype(np.uint8)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        # `convert` would clip these to white.
        image = Image.fromarray(_eight_bit(np.asarray(image)))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile", b""))[16:20] == b"CMYK":
        from PIL import ImageCms

        inks, screen = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    if image.has_transparency_data:
        image = image.convert("RGBA")
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        return white
    return image.convert("RGB")
