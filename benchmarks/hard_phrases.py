"""Ordinals, comparisons, rare words, negation, nested relations and `--all`, on drawn scenes.

python benchmarks/hard_phrases.py
"""

import tomllib
from pathlib import Path

from PIL import Image, ImageDraw

from kbground.grounding import Grounder, Scene

EVERY = "every object"
COLOURS = {"brown": "saddlebrown", "green": "forestgreen"}


def outcomes(grounder: Grounder) -> dict[str, dict[str, bool]]:
    """For each kind, whether each phrase was answered rightly."""
    data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    scenes = {name: drawn(grounder, boxes) for name, boxes in data["scenes"].items()}

    def right(scene: str, phrase: str, targets: list[int], every: bool) -> bool:
        chosen = [match.candidate for match in grounder.ground(scenes[scene], phrase, every=every).matches]
        return set(chosen) == set(targets) if every else chosen[0] in targets

    return {
        kind: {phrase: right(scene, phrase, targets, kind == EVERY) for scene, phrase, targets in phrases}
        for kind, phrases in data["phrases"].items()
    }


def drawn(grounder: Grounder, boxes: list[list]) -> Scene:
    picture = Image.new("RGB", (1000, 700), "#a8a8a8")
    for _, colour, *corners in boxes:
        ImageDraw.Draw(picture).rounded_rectangle(corners, 24, COLOURS.get(colour, colour))
    return grounder.look(picture, [{"xyxy": corners, "label": label} for label, _, *corners in boxes])


if __name__ == "__main__":
    print("| kind | right | missed |\n| --- | --- | --- |")
    for kind, answers in outcomes(Grounder.load()).items():
        missed = "; ".join(phrase for phrase, right in answers.items() if not right)
        print(f"| {kind} | {sum(answers.values())} of {len(answers)} | {missed} |")
