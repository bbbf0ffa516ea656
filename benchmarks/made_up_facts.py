"""Does the answer follow the graph? A made-up fact goes to one object, and is asked in other words.

python benchmarks/made_up_facts.py [DATA] [--split dev] [--model DIR]
"""

import argparse
import random
import tempfile
import tomllib
from pathlib import Path

from accuracy import knowledge_base

from kbground.grounding import Grounder, geometry
from kbground.grounding.cases import Case
from kbground.grounding.datasets import read_cases
from kbground.kg import Concept, Fact, open_store


def success_rates(wording: str, data: Path, split: str, model: Path | None) -> dict[str, float]:
    """How often the object wins with the fact as its first evidence. All facts are in at once."""
    pairs = tomllib.loads(
        Path(__file__).with_name(f"made_up_facts_{wording}.toml").read_text(encoding="utf-8")
    )["facts"]
    cases = read_cases(data / "grounding" / f"needs.{split}.jsonl")
    photos = list({case.image: case for case in cases if isinstance(case, Case)}.values())
    rng = random.Random(0)
    trials = []
    for number, (template, request) in enumerate(pairs):
        case = photos[number % len(photos)]
        label = rng.choice(sorted({box.label or "" for box in case.candidates}))
        trials.append((case, label, Fact(sentence=template.replace("{}", label), concept=label), request))

    with tempfile.TemporaryDirectory() as folder:
        knowledge_base(data, Path(folder))
        facts = [fact for _, _, fact, _ in trials]
        open_store(folder).add(facts, [Concept(name=fact.concept or "", visible=True) for fact in facts])
        grounder = Grounder.load(folder, model)

        def succeeds(case: Case, label: str, fact: Fact, request: str, labelled: bool) -> bool:
            best = grounder.ground(
                grounder.look(case.image, case.candidates if labelled else None), request
            ).matches[0]
            owners = [box.xyxy for box in case.candidates if box.label == label]
            cited = [evidence.sentence for evidence in best.evidence[:1]] == [fact.sentence]
            return cited and geometry.iou(best.xyxy, owners).max() > 0.5

        return {
            mode: sum(succeeds(*trial, mode == "labelled") for trial in trials) / len(trials)
            for mode in ("labelled", "detected")
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--split", default="dev")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    for wording in ("plain", "riddles", "unseen") if options.split == "dev" else ("plain", "riddles"):
        for mode, rate in success_rates(wording, options.data, options.split, options.model).items():
            print(f"{wording}, {mode}: {rate:.1%}")
