"""What the default model owes to facts, to having seen a category, and to target boxes. Trains five models.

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
from kbground.grounding.practice.paraphrases import all_paraphrases
from kbground.grounding.training import train
from kbground.grounding.training.encoder_tuning import tune_encoder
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


def is_about(case: Case, labels: list[str]) -> bool:
    return any(case.candidates[target].label in labels for target in case.targets or ())


def without_boxes(case: Case, labels: list[str]) -> Case:
    kept = [index for index, box in enumerate(case.candidates) if box.label not in labels]
    targets = [kept.index(target) for target in case.targets or ()]
    return case.model_copy(
        update={"candidates": [case.candidates[index] for index in kept], "targets": targets}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--precision", default="auto", help="for tuning the encoder; bf16 if the CPU has it")
    parser.add_argument("--only", choices=["weak", "facts", "held-out"])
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

    def weak() -> None:
        phrases = cases_of(*(f"{name}.train.jsonl" for name in ("refcoco", "refcoco_plus", "refcocog")))
        model = trained("weak", phrases + cases_of("refcoco.boxes_only.jsonl.gz"), "weak")
        refcoco = dev_cases(options.data, "refcoco")
        for mode in MODES:
            print(f"refcoco, {mode}, trained weakly: {accuracy(model, refcoco, mode)}")

    def facts() -> None:
        for name, config in {
            "everything": {},
            "no-facts": {"ablation": {"facts": False}},
            "no-facts-tuned-encoder": {"ablation": {"facts": False}, "encoder": "tuned"},
        }.items():
            model = trained(name, cases, **config)
            print(f"needs, {name}: {accuracy(model, needs)}; detected: {accuracy(model, needs, 'detected')}")

    def held_out() -> None:
        categories = sorted({box.label or "" for case in cases for box in case.candidates})
        labels = random.Random(0).sample(categories, len(categories) // 5)
        known, tuning = (
            without(kb, labels, options.work / "kb-held-out"),
            options.work / "held-out.safetensors",
        )
        if not tuning.exists():
            tune_encoder(all_paraphrases(labels), tuning, {"precision": options.precision})
        # Absent cases do not say what they describe, so they go too.
        others = [
            without_boxes(case, labels) for case in cases if case.targets and not is_about(case, labels)
        ]
        model = trained("held-out", others, known=known, settings={"held_out": labels}, encoder=str(tuning))
        asked = [case for case in needs if is_about(case, labels)]
        print(f"left out: {', '.join(sorted(labels))}")
        print(f"needs on those: {accuracy(model, asked)}")
        print(f"having seen them: {accuracy(trained('everything', cases), asked)}")

    blind = cases_of("refcoco.boxes_only.jsonl.gz", "refcocog.boxes_only.jsonl.gz", limit=BLIND_CASES)
    cases, needs = cases_of("needs.train.jsonl") + blind, dev_cases(options.data, "needs")
    for name, part in {"weak": weak, "facts": facts, "held-out": held_out}.items():
        if options.only in (None, name):
            part()


if __name__ == "__main__":
    main()
