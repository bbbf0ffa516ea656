"""Joins the model-written phrases of described_objects.jsonl to the development data's training photos.

python scripts/described_cases.py DATA > cases.jsonl

A line of that file is a COCO image id, the object's place among the photo's sorted boxes, and two phrases.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

SETS = ("scenes", "refcoco", "refcocog", "fvqa", "refcocos")


def described_cases(data: Path) -> Iterator[dict]:
    folder, photos = data.resolve() / "grounding", {}
    for name in SETS:
        for line in (folder / f"{name}.train.jsonl").read_text(encoding="utf-8").splitlines():
            case = json.loads(line)
            photos.setdefault(case["image_id"], case)
    for line in Path(__file__).with_name("described_objects.jsonl").read_text(encoding="utf-8").splitlines():
        image_id, target, *phrases = json.loads(line)
        photo = photos[image_id]
        for number, phrase in enumerate(phrases):
            yield {
                "id": f"described-{image_id}-{target}-{number}",
                "image": str(folder / photo["image"]),
                **{key: photo[key] for key in ("image_id", "width", "height")},
                "expression": phrase,
                "candidates": sorted(photo["candidates"], key=lambda box: box["box"]),
                "targets": [target],
            }


if __name__ == "__main__":
    for case in described_cases(Path(sys.argv[1])):
        print(json.dumps(case))
