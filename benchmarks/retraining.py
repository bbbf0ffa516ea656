"""What the default model owes to facts, to having seen a category, and to target boxes. Trains four models.

python benchmarks/retraining.py WORK [DATA]

Finished models stay in WORK, so a second run only evaluates. All use a shorter recipe than the shipped model.
"""

import argparse
import random
from pathlib import Path

from accuracy import MODES, dev_cases, knowledge_base

from kbground.grounding import Grounder
from kbground.grounding.cases import Case
from kbground.grounding.datasets import read_cases
from kbground.grounding.evaluation import evaluate
from kbground.grounding.training import train
from kbground.kg import open_store

RECIPE = {"epochs": 2, "validation_share": 0}
BLIND_CASES = 2500


def without(kb: Path, labels: list[str], folder: Path) -> Path:
    """A copy that has never heard of these things. Else training would see them, and always as wrong."""
    store = open_store(kb)
    names = {concept.name for found in store.lookup(labels).values() for concept in found}
    copy = open_store(folder, create=True)
    for facts in store.scan():
        copy.add(facts.filter([concept not in names for concept in facts["concept"].to_pylist()]))
    copy.add(concepts=[concept for concept in store.concepts(visible=True) if concept.name not in names])
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    kb = knowledge_base(options.data, options.work / "kb")

    def cases_of(*names: str, limit: int | None = None) -> list[Case]:
        files = (read_cases(options.data / "grounding" / name)[:limit] for name in names)
        return [case for cases in files for case in cases if isinstance(case, Case)]

    def trained(
        name: str, cases: list[Case], supervision: str = "boxes", known: Path = kb, **config: object
    ) -> Grounder:
        folder = options.work / name
        if not (folder / "model.json").exists():
            train(cases, folder, supervision=supervision, config=RECIPE | config, kb=known)
        return Grounder.load(kb, folder)

    def accuracy(grounder: Grounder, cases: list[Case], mode: str = "labelled") -> str:
        report = evaluate(grounder, cases, mode).report
        return f"{100 * report['accuracy']:.1f} ({report['cases']} cases)"

    blind = cases_of("refcoco.boxes_only.jsonl.gz", "refcocog.boxes_only.jsonl.gz", limit=BLIND_CASES)
    weak = trained("weak", cases_of("refcoco.train.jsonl", "refcoco_plus.train.jsonl") + blind, "weak")
    for mode in MODES:
        print(f"refcoco, {mode}, trained weakly: {accuracy(weak, dev_cases(options.data, 'refcoco'), mode)}")

    cases, needs = cases_of("needs.train.jsonl") + blind, dev_cases(options.data, "needs")
    categories = sorted({box.label or "" for case in cases for box in case.candidates})
    held_out = random.Random(0).sample(categories, len(categories) // 5)

    def unseen(case: Case) -> bool:
        return any(case.candidates[target].label in held_out for target in case.targets or ())

    def without_held_out(case: Case) -> Case:
        kept = [index for index, box in enumerate(case.candidates) if box.label not in held_out]
        targets = [kept.index(target) for target in case.targets or ()]
        return case.model_copy(
            update={"candidates": [case.candidates[index] for index in kept], "targets": targets}
        )

    # Absent cases do not say what they describe, so they go too.
    others = [without_held_out(case) for case in cases if case.targets and not unseen(case)]
    everything = trained("everything", cases)
    asked = [case for case in needs if unseen(case)]
    no_facts = trained("no-facts", cases, ablation={"facts": False})
    left_out = trained(
        "held-out",
        others,
        known=without(kb, held_out, options.work / "kb-held-out"),
        settings={"held_out": held_out},
    )
    print(f"needs: {accuracy(everything, needs)}; trained without facts: {accuracy(no_facts, needs)}")
    print(f"left out: {', '.join(sorted(held_out))}")
    print(f"needs on those: {accuracy(left_out, asked)}; having seen them: {accuracy(everything, asked)}")


if __name__ == "__main__":
    main()
