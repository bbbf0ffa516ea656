"""Does it hear small words? "Something to eat" is the pizza, and "something to eat from" the plate.

python benchmarks/roles.py [--model DIR]
"""

import argparse
import tomllib
from pathlib import Path

from kbground.grounding import Grounder

_SIDE = 100


def outcomes(grounder: Grounder, scenes: list[dict]) -> list[bool]:
    """Whether each phrase was answered rightly. The boxes are labelled, in a row, and have no photo."""
    answers = []
    for scene in scenes:
        labels = sorted(scene["labels"])
        boxes = [{"xyxy": [_SIDE * n, 0, _SIDE * (n + 1), _SIDE], "label": it} for n, it in enumerate(labels)]
        seen = grounder.look(None, boxes, size=(_SIDE * len(labels), _SIDE))
        for phrase, right in scene["phrases"].items():
            answers.append(labels[grounder.ground(seen, phrase).matches[0].candidate] in right)
    return answers


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    grounder = Grounder.load(model=parser.parse_args().model)
    scenes = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["scenes"]
    for name, half in (("for choosing settings", scenes[::2]), ("kept apart", scenes[1::2])):
        answers = outcomes(grounder, half)
        print(f"{name}: {sum(answers) / len(answers):.1%} of {len(answers)}")
