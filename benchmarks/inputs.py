"""Time the parser, photo loading beside plain Pillow, and a generated dataset of RefCOCO's size.

Usage: python benchmarks/inputs.py [DATA_FOLDER]
"""

import io
import json
import pickle
import resource
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageOps

from kbground.grounding.datasets import Case, read_cases
from kbground.grounding.parser import parse
from kbground.grounding.photos import load_photo

PHOTOS, BOXES, REFS, SENTENCES = 20_000, 10, 47_400, 3


def best_ms(job: Callable[[], object], repeat: int = 3) -> float:
    """Every job here runs on one core, so its CPU time holds on a busy machine too."""
    return 1000 * min(timeit.repeat(job, "import gc; gc.enable()", time.process_time, repeat, number=1))


def time_parser(data: Path) -> None:
    cases = [case for path in sorted(data.glob("grounding/*.train.jsonl")) for case in read_cases(path)]
    phrases = [case.expression for case in cases if isinstance(case, Case)]
    each = best_ms(lambda: [*map(parse, phrases)]) / len(phrases)
    print(f"parse, {len(phrases):,} phrases: {each:.3f} ms each")


def time_photo() -> None:
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    coffee = Image.open(Path(__file__).parent.parent / "examples/coffee.jpg")
    coffee.resize((8000, 6000)).save(file, "JPEG", quality=92, exif=exif)
    content = file.getvalue()
    jobs = {
        "Pillow: open, turn, convert": lambda: ImageOps.exif_transpose(Image.open(file)).convert("RGB"),
        "load_photo: pixels for a side of 768": lambda: load_photo(content, 768).image,
        "load_photo: size and digest": lambda: load_photo(content, 768),
    }
    for name, job in jobs.items():
        print(f"48 megapixels, {name}: {best_ms(job):.0f} ms")


def time_refer(folder: Path) -> None:
    instances = {
        "images": [
            {"id": id, "file_name": f"COCO_train2014_{id:012}.jpg", "width": 640, "height": 480}
            for id in range(PHOTOS)
        ],
        "annotations": [
            {"id": id, "image_id": id % PHOTOS, "category_id": 1, "bbox": [id % 500, 20.5, 30.5, 40.5]}
            for id in range(PHOTOS * BOXES)
        ],
        "categories": [{"id": 1, "name": "cup"}],
    }
    sentences = [{"sent": "the cup on the left"}] * SENTENCES
    refs = [
        {"ann_id": id, "image_id": id % PHOTOS, "split": "train", "sentences": sentences}
        for id in range(REFS)
    ]
    (folder / "instances.json").write_text(json.dumps(instances))
    (folder / "refs(unc).p").write_bytes(pickle.dumps(refs))
    for image in instances["images"]:
        (folder / image["file_name"]).touch()
    seconds = best_ms(lambda: read_cases(folder, image_roots=[folder]), repeat=1) / 1000
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"refer, {REFS * SENTENCES:,} cases: {seconds:.1f} s; the process peaked at {peak:.1f} GB")


if __name__ == "__main__":
    time_parser(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
    time_photo()
    with tempfile.TemporaryDirectory() as scratch:
        time_refer(Path(scratch))
