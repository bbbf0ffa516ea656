import json
import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image

from kbground.grounding import Result
from kbground.grounding.drawing import draw

STIR = "something to stir with"


def test_the_readme_command_prints_and_draws_the_spoon(kbground, coffee, tmp_path):
    run = kbground("ground", coffee, STIR, "--draw", tmp_path / "out.png")
    assert run.returncode == 0, run.stderr
    headline, fact = run.stdout.splitlines()[:2]
    assert headline.startswith("spoon  score 0.") and "box [" in headline and "stirring" in fact
    colours = {colour: count for count, colour in Image.open(tmp_path / "out.png").getcolors(10**6)}
    assert colours[0x16, 0xA3, 0x4A] > 1000


def test_letters_that_the_font_lacks_are_drawn_as_plain_ones(coffee):
    typed, plain = (
        draw(coffee, Result(phrase=phrase, found=False, matches=[])).tobytes()
        for phrase in ("the caf\u00e9\u2019s cup \u2013 white", "the cafe's cup - white")
    )
    assert typed == plain


def test_json_is_all_that_standard_output_holds(kbground, coffee, tmp_path):
    (tmp_path / "boxes.json").write_text('[{"xyxy": [170, 17, 411, 300]}, {"xyxy": [322, 65, 425, 328]}]')
    result = json.loads(
        kbground("ground", coffee, STIR, "--json", "--top", 1, "--boxes", tmp_path / "boxes.json").stdout
    )
    [match] = result["matches"]
    assert (result["phrase"], result["found"], match["candidate"], match["label"]) == (STIR, True, 1, "spoon")
    assert match["cues"].keys() == {"subject", "location", "context"}
    assert match["evidence"][0].keys() >= {"sentence", "source", "weight", "path"}


def test_nothing_found_is_status_1_and_the_phrase_stays_text(kbground, coffee):
    run = kbground("ground", coffee, "[red]the animal that barks\x07")
    assert run.returncode == 1 and "[red]the animal" in run.stdout and "\x07" not in run.stdout


def bomb():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 1, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.jpg", STIR], "No such file"),
        (["empty.jpg", STIR], "empty"),
        (["cut.jpg", STIR], "truncated"),
        (["boxes.json", STIR], "not an image"),
        (["bomb.png", STIR], "megapixels"),
        (["photo.jpg", " "], "phrase is empty"),
        (["photo.jpg", "x" * 50_000], "limit"),
        (["photo.jpg", STIR, "--boxes", "boxes.json"], "box 0"),
        (["photo.jpg", STIR, "--draw", "photo.jpg"], "overwrite"),
        (["photo.jpg", STIR, "--draw", "no/folder.png"], "folder"),
        (["photo.jpg", STIR, "--model", "."], "not a trained model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_status_2(kbground, coffee, tmp_path, arguments, cause):
    photo = coffee.read_bytes()
    files = {
        "photo.jpg": photo,
        "empty.jpg": b"",
        "cut.jpg": photo[:9000],
        "bomb.png": bomb(),
        "boxes.json": b'[{"xyxy": [1, 2]}]',
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    run = kbground("ground", *arguments, cwd=tmp_path)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1), run.stderr
    assert cause in run.stderr


def test_help_imports_nothing_heavy():
    script = "import sys; sys.argv = ['kbground', '--help']; from kbground.app.cli import main; main()"
    run = subprocess.run([sys.executable, "-X", "importtime", "-c", script], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "ground" in run.stdout and "typer" in imported and not imported & {"torch", "numpy", "pyarrow"}
