"""Accuracy on the development sets beside ready-made peers, in one run.

python benchmarks/accuracy.py [DATA] [--model DIR] [--json FILE]
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from kbground.grounding import Grounder, geometry
from kbground.grounding.cases import Case
from kbground.grounding.datasets import read_cases
from kbground.grounding.evaluation import evaluate
from kbground.grounding.photos import load_photo
from kbground.grounding.presets import Tools
from kbground.ingest import ingest_facts, ingest_starter

SETS = ("needs", "refcoco", "refcoco_plus", "refcocog", "refcocos", "fvqa")
MODES = ("labelled", "boxes", "detected")


def peer_accuracy(cases: list[Case], tools: Tools) -> dict[str, float]:
    """OWL-ViT with the phrase as its query, alone or on the given boxes; MiniLM on the boxes' names."""
    detector, hits = tools.observer.detector, defaultdict(list)
    for case in cases:
        regions = detector.regions(load_photo(case.image or b""))
        logits = regions.logits(detector.cached_queries([case.expression]))[:, 0]
        boxes = regions.boxes * np.tile(case.size or 0, 2)
        hits["detected"].append(geometry.iou(boxes[logits.argmax()], case.target_boxes).max() > 0.5)
        overlap = geometry.iou([box.xyxy for box in case.candidates], boxes)
        own = np.where(overlap >= np.minimum(0.5, overlap.max(axis=1, keepdims=True)), logits, -np.inf)
        hits["boxes"].append(own.max(axis=1).argmax() in (case.targets or ()))
        vectors = tools.encoder.encode_cached(
            [case.expression, *(box.label or "" for box in case.candidates)]
        )
        hits["labelled"].append((vectors[1:] @ vectors[0]).argmax() in (case.targets or ()))
    rates = {mode: float(np.mean(values)) for mode, values in hits.items()}
    return rates | {"labelled": max(rates["labelled"], rates["boxes"])}


def knowledge_base(data: Path, folder: Path, starter: bool = True) -> Path:
    """The starter facts and coco-facts.jsonl, which nearly every figure is measured with."""
    if starter:
        ingest_starter(kb=folder)
    ingest_facts([data / "knowledge" / "coco-facts.jsonl"], kb=folder)
    return folder


def dev_cases(data: Path, name: str) -> list[Case]:
    return [case for case in read_cases(data / "grounding" / f"{name}.dev.jsonl") if isinstance(case, Case)]


def print_other_measures(data: Path, grounder: Grounder, alone: Grounder, figures: dict) -> None:
    needs = figures["needs"]
    trained_on = [
        case
        for name in ("train.jsonl", "boxes_only.jsonl.gz")
        for case in read_cases(data / "grounding" / f"fvqa.{name}")
    ]
    known = [case.expression for case in trained_on if isinstance(case, Case)]
    fvqa = evaluate(grounder, dev_cases(data, "fvqa"), "labelled", known_phrases=known).report
    cited = evaluate(alone, dev_cases(data, "needs"), "labelled").report["facts"]["in_top_3_evidence"]
    print(f"\nFVQA, labelled, per photo, {fvqa['cases']} new questions: {fvqa['accuracy_per_photo']:.1%}")
    print(f"needs, gold fact in the top 3 evidence, coco-facts.jsonl alone: {cited:.1%}")
    for mode in MODES:
        report = needs[mode]
        print(f"needs, {mode}: refused {report['refusals']}, by kind {report['by']['kind']}")
        errors = {name: round(figures[name][mode]["calibration_error"], 3) for name in SETS}
        print(f"calibration error, {mode}: {errors}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--json", type=Path, help="also save the figures here")
    options = parser.parse_args()
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        grounder = Grounder.load(knowledge_base(options.data, Path(scratch, "both")), options.model)
        print(f"| set | cases | {' | '.join(MODES)} |\n|{' --- |' * (2 + len(MODES))}")
        for name in SETS:
            cases = dev_cases(options.data, name)
            answerable = [case for case in cases if case.targets]
            peer = peer_accuracy(answerable, grounder.tools.tuned(None))
            figures[name] = {
                mode: evaluate(grounder, cases, mode).report | {"peer": peer[mode]} for mode in MODES
            }
            cells = [
                f"{100 * own['accuracy']:.1f} ({100 * own['peer']:.1f})" for own in figures[name].values()
            ]
            print(f"| {name} | {len(answerable)} | {' | '.join(cells)} |", flush=True)
        alone = Grounder.load(
            knowledge_base(options.data, Path(scratch, "alone"), starter=False), options.model
        )
        print_other_measures(options.data, grounder, alone, figures)
    if options.json:
        options.json.write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
