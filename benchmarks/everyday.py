"""Short requests as people say them, such as "take a picture", and those where a small word decides the
object's role: "something to eat" is the pizza, and "something to eat from" the plate.

python benchmarks/everyday.py [--model DIR]
"""

import argparse
import tomllib
from collections.abc import Iterator
from pathlib import Path

from kbground.grounding import Grounder, Result, Scene
from kbground.grounding.practice.paraphrases import all_paraphrases

_SIDE = 100


def row_of(grounder: Grounder, labels: list[str]) -> Scene:
    """Labelled boxes side by side, with no photo."""
    boxes = [{"xyxy": [_SIDE * n, 0, _SIDE * (n + 1), _SIDE], "label": it} for n, it in enumerate(labels)]
    return grounder.look(None, boxes, size=(_SIDE * len(labels), _SIDE))


def outcomes(grounder: Grounder, scenes: list[dict]) -> Iterator[tuple[Result, bool]]:
    """Each phrase's result, and whether its first match is right."""
    for scene in scenes:
        seen = row_of(grounder, sorted(scene["labels"]))
        for phrase, right in scene["phrases"].items():
            result = grounder.ground(seen, phrase)
            yield result, result.matches[0].label in right


def scenes_of(name: str) -> list[dict]:
    path = Path(__file__).with_name(f"everyday_{name}.toml")
    return tomllib.loads(path.read_text(encoding="utf-8"))["scenes"]


def _wording(phrase: str) -> str:
    return phrase.lower().rstrip("?.!")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    grounder = Grounder.load(model=parser.parse_args().model)
    trained_on = {_wording(pair.request) for pair in all_paraphrases()}
    print("| set | phrases | right | right and found | new wordings | right |\n| --- |" + " ---: |" * 5)
    for name, scenes in {
        "plain, for choosing settings": scenes_of("plain"),
        "plain, kept apart": scenes_of("unseen"),
        "roles, for choosing settings": scenes_of("roles")[::2],
        "roles, kept apart": scenes_of("roles")[1::2],
    }.items():
        answers = list(outcomes(grounder, scenes))
        right = [hit for _, hit in answers]
        found = [hit and result.found for result, hit in answers]
        new = [hit for result, hit in answers if _wording(result.phrase) not in trained_on]
        shares = [f"{100 * sum(hits) / len(hits):.1f}" for hits in (right, found, new)]
        print(f"| {name} | {len(right)} | {shares[0]} | {shares[1]} | {len(new)} | {shares[2]} |")
