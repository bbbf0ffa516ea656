import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageFile, ImageOps

from kbground.grounding.photos import load_photo
from kbground.kg.errors import InputError, LimitError


@pytest.fixture(scope="module")
def picture(coffee):
    return Image.open(coffee).convert("RGB").resize((120, 80))


def saved(image, format, **options):
    file = io.BytesIO()
    if format == "HEIF":
        heif = pillow_heif.from_bytes(image.mode, image.size, image.tobytes())
        heif.info.update(options)
        heif.save(file, quality=95)
    else:
        image.save(file, format, quality=95, **options)
    return file.getvalue()


def assert_shows(photo, expected):
    assert photo.size == expected.size
    assert (photo.image.mode, photo.image.size) == ("RGB", expected.size)
    assert np.abs(np.asarray(photo.image, float) - np.asarray(expected.convert("RGB"))).mean() < 6


@pytest.mark.parametrize(
    ("format", "mode"),
    [(format, "RGB") for format in ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP")]
    + [("JPEG", "CMYK"), ("JPEG", "L"), ("TIFF", "CMYK"), ("PNG", "P"), ("PNG", "1"), ("GIF", "P")],
)
def test_formats(picture, format, mode):
    image = picture.convert(mode)
    assert_shows(load_photo(saved(image, format)), image)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", [2, 3, 4, 5, 6, 7, 8])
def test_exif_rotation(picture, format, orientation):
    image = picture.copy()
    image.getexif()[0x0112] = orientation
    content = saved(image, format, exif=image.getexif().tobytes())
    upright = ImageOps.exif_transpose(image)
    assert_shows(load_photo(content), upright)
    if format != "HEIF":
        assert_shows(load_photo(Image.open(io.BytesIO(content))), upright)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(mode):
    image = Image.new("RGBA", (4, 4), (0, 0, 0, 0))
    image.putpixel((0, 0), (0, 0, 0, 255))
    shown = load_photo(saved(image.convert(mode), "PNG")).image
    assert (shown.getpixel((0, 0)), shown.getpixel((3, 3))) == ((0, 0, 0), (255, 255, 255))


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits(picture, format):
    grey = picture.convert("L")
    assert_shows(load_photo(saved(Image.fromarray(np.asarray(grey, np.uint16) * 257), format)), grey)


def test_arrays_and_images_of_one_picture_share_a_digest(picture):
    array = np.asarray(picture)
    sources = [picture, array, array / 255, array.astype(np.uint16) * 257, array.astype(int)]
    assert len({load_photo(source).digest for source in sources}) == 1
    assert load_photo(array[::-1]).digest != load_photo(array).digest


def test_the_callers_image_is_left_alone(picture):
    image = picture.copy()
    image.info["note"] = "mine"
    photo = load_photo(image)
    image.paste("black", (0, 0, *image.size))
    assert_shows(photo, picture)
    assert image.info["note"] == "mine"


def test_48_megapixels_decode_small():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = saved(Image.new("L", (8000, 6000), 90), "JPEG", exif=exif)
    photo = load_photo(content, longest_side=768)
    assert (photo.size, photo.image.size) == ((6000, 8000), (750, 1000))
    assert photo.digest == load_photo(content).digest


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_size_and_digest_need_no_decoding(picture, format, monkeypatch):
    content = saved(picture, format)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded"))
    assert load_photo(content).size == picture.size


def test_threads_share_one_decoding(coffee):
    photo = load_photo(coffee)
    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(lambda _: photo.image, range(8)))
    assert all(image is images[0] for image in images)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP"])
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_truncated(picture, format, share, capfd):
    content = saved(picture, format)
    with pytest.raises(InputError, match=r"^photo: [^\n]+$"):
        _ = load_photo(content[: int(len(content) * share)]).image
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "No such file"), (b"", "empty"), (b"hello", "not an image"), (b"%!PS-Adobe-3.0", "not an image")],
)
def test_bad_files_are_named(tmp_path, content, message):
    path = tmp_path / "a.jpg"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.jpg: .*{message}"):
        load_photo(path)


@pytest.mark.parametrize("source", [np.zeros((3, 9, 9)), np.zeros((0, 4)), np.full((4, 4), np.nan), 7])
def test_bad_arrays(source):
    with pytest.raises(InputError):
        load_photo(source)


def test_a_bomb_is_refused_from_its_header(picture):
    content = saved(picture, "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + content[24:29]
    with pytest.raises(LimitError, match="megapixels"):
        load_photo(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
