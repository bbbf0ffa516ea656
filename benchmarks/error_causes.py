"""Why the model misses, by cause.

python benchmarks/error_causes.py [DATA] [--model DIR] [--slice SHARE]

To work on the model, train it with `validation_share` and give that share as `--slice`.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from accuracy import dev_cases, knowledge_base

from kbground.grounding import Grounder, geometry
from kbground.grounding.cases import Case
from kbground.grounding.datasets import read_cases
from kbground.grounding.training.selection import hold_out

CAUSES = (
    "right",
    "wrongly refused",
    "no proposal",
    "loose box",
    "wrong instance",
    "wrong name",
    "wrong fact",
)


def cause(grounder: Grounder, case: Case, labelled: bool) -> str:
    scene = grounder.look(case.image, case.candidates if labelled else None, size=case.size)
    result = grounder.ground(scene, case.expression)
    best, label = result.matches[0], case.candidates[(case.targets or [0])[0]].label or ""
    overlap = geometry.iou(best.xyxy, case.target_boxes).max()
    if best.candidate in (case.targets or ()) if labelled else overlap > 0.5:
        return "right" if result.found else "wrongly refused"
    if geometry.iou(scene.boxes, case.target_boxes).max() <= 0.5:
        return "no proposal"
    alike = geometry.iou(best.xyxy, [box.xyxy for box in case.candidates if box.label == label]).max()
    if not labelled and overlap == alike > 0.2:
        return "loose box"
    if alike > 0.5:
        return "wrong instance"
    # It looked for the right thing, and took something else for it; or it looked for another thing.
    meant = set(scene.knowledge.things_called(label))
    named = scene.knowledge.things_called(best.label)
    kinds = {kind for thing in named for kind in (thing, *scene.knowledge.kinds_of(thing))}
    return "wrong name" if meant & kinds else "wrong fact"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--slice", type=float, help="use this held-out share of the training photos, not dev")
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    print(f"| set | cases | {' | '.join(CAUSES)} |\n| --- |{' ---: |' * (1 + len(CAUSES))}")
    with tempfile.TemporaryDirectory() as scratch:
        grounder = Grounder.load(knowledge_base(options.data, Path(scratch)), options.model)
        for name in ("needs", "refcoco"):
            cases = dev_cases(options.data, name)
            if options.slice:
                training = read_cases(options.data / "grounding" / f"{name}.train.jsonl")
                _, cases = hold_out([case for case in training if isinstance(case, Case)], options.slice)
            unseen = [case for case in cases if case.targets]
            for mode in ("labelled", "detected"):
                counts = Counter(cause(grounder, case, mode == "labelled") for case in unseen)
                shares = " | ".join(f"{100 * counts[each] / len(unseen):.1f}" for each in CAUSES)
                print(f"| {name}, {mode} | {len(unseen)} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
