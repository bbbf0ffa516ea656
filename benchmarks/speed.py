"""Grounding speed beside transformers' OWL-ViT pipeline, in one run, on photos that no cache holds.

python benchmarks/speed.py [DATA] [--kb KB]... [--json FILE]
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PIL import Image

from kbground.grounding import Grounder
from kbground.grounding.owlvit import NAME
from kbground.retrieval.pretrained import pretrained_folder, quiet_transformers

PHOTOS, PHRASES, COLD_RUNS = 12, 60, 3
PEER_SCRIPT = """
import sys
from transformers import pipeline
detect = pipeline("zero-shot-object-detection", model=sys.argv[1])
print(detect(sys.argv[2], candidate_labels=[sys.argv[3]])[:1])
"""


def median_ms(run: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    """The first input only warms up."""
    times = []
    for item in inputs:
        start = time.perf_counter()
        run(item)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def unseen(photo: Path, side: int | None = None) -> bytes:
    """The photo with a random comment, so that its features are in no cache."""
    image = Image.open(photo).convert("RGB")
    if side:
        image = image.resize((side, side * 3 // 4))
    image.save(data := io.BytesIO(), "JPEG", quality=90, comment=os.urandom(8).hex())
    return data.getvalue()


def own_times(kb: str | None, photos: list[Path], phrases: list[str]) -> dict[str, float]:
    grounder = Grounder.load(kb)
    scenes = [grounder.look(photo) for photo in photos]
    for scene in scenes:
        grounder.ground(scene, phrases[0])

    def new_photo(pair: tuple[bytes, str]) -> None:
        grounder.ground(*pair)

    def cold(photo: bytes) -> None:
        with tempfile.NamedTemporaryFile(suffix=".jpg") as file:
            Path(file.name).write_bytes(photo)
            command = [Path(sys.executable).with_name("kbground"), "ground", file.name, phrases[0]]
            assert (
                subprocess.run([*command, *(["--kb", kb] if kb else [])], capture_output=True).returncode < 2
            )

    return {
        "new photo": median_ms(
            new_photo, [(unseen(p), text) for p, text in zip(photos, phrases, strict=False)]
        ),
        "new 48-megapixel photo": median_ms(new_photo, [(unseen(p, 8000), phrases[0]) for p in photos[:4]]),
        "another phrase": median_ms(
            lambda n: grounder.ground(scenes[n % PHOTOS], phrases[n]), range(PHRASES)
        ),
        "cold command": median_ms(cold, [unseen(photo) for photo in photos[: COLD_RUNS + 1]]),
    }


def peer_times(photos: list[Path], phrases: list[str]) -> dict[str, float]:
    import torch
    from transformers import pipeline

    quiet_transformers()
    folder = str(pretrained_folder(NAME))
    detect: Any = pipeline("zero-shot-object-detection", model=folder)

    def new_photo(photo: bytes) -> None:
        detect(Image.open(io.BytesIO(photo)), candidate_labels=phrases[:1])

    pixels = detect.image_processor(Image.open(photos[0]).convert("RGB"), return_tensors="pt").pixel_values
    with torch.inference_mode():
        features = detect.model.image_embedder(pixels)[0].flatten(1, 2)

        def features_kept(phrase: str) -> None:
            ids = detect.tokenizer([phrase], return_tensors="pt", truncation=True, max_length=16).input_ids
            query = detect.model.owlvit.text_projection(detect.model.owlvit.text_model(ids).pooler_output)
            detect.model.class_predictor(features, query[None])[0].argmax()

        kept = median_ms(features_kept, phrases)
    command = [sys.executable, "-c", PEER_SCRIPT, folder, photos[0], phrases[0]]
    pipeline_ms = median_ms(new_photo, [unseen(photo) for photo in photos])
    return {
        "new photo": pipeline_ms,
        "new 48-megapixel photo": median_ms(new_photo, [unseen(photo, 8000) for photo in photos[:3]]),
        "another phrase": pipeline_ms,
        "cold command": median_ms(
            lambda _: subprocess.run(command, capture_output=True, check=True), range(3)
        ),
        "another phrase, image features kept": kept,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--kb", action="append", default=[], help="time this knowledge base as well")
    parser.add_argument("--json", type=Path, help="also save the times here")
    options = parser.parse_args()
    folder = options.data / "grounding"
    cases = [
        json.loads(line) for name in ("needs", "refcoco") for line in (folder / f"{name}.dev.jsonl").open()
    ]
    photos = list(dict.fromkeys(folder / case["image"] for case in cases))[:PHOTOS]
    phrases = [case["expression"] for case in cases[:: len(cases) // PHRASES]]

    own = {kb or "kbground": own_times(kb, photos, phrases) for kb in [None, *options.kb]}
    peer = peer_times(photos, phrases)
    print(f"| job | OWL-ViT pipeline | {' | '.join(own)} |\n|{' --- |' * (2 + len(own))}")
    for job, theirs in peer.items():
        ours = [times.get(job, times["another phrase"]) for times in own.values()]
        cells = [f"{ms:,.1f} ms ({theirs / ms:.1f}x)" for ms in ours]
        print(f"| {job} | {theirs:,.0f} ms | {' | '.join(cells)} |")
    if options.json:
        options.json.write_text(json.dumps({"peer": peer, "kbground": own["kbground"]}))


if __name__ == "__main__":
    main()
