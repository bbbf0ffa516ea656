"""Train and evaluate ECIFA, EARN and the shipped model with their main ablations, and print one table.

    python benchmarks/papers.py [DATA] [--work FOLDER] [--only PATTERN]

Models and results stay in the work folder, so a rerun does only what is missing. Delete it after a change
to the code.
"""

import argparse
import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from kbground.app.dataset_facts import kb_for
from kbground.grounding import Ablation, Grounder
from kbground.grounding.datasets import BadCase, Case, read_cases
from kbground.grounding.evaluation import evaluate
from kbground.grounding.grounder import load_tools
from kbground.grounding.model_folder import DESCRIPTION, read_model
from kbground.grounding.training import train
from kbground.ingest import ingest_facts, ingest_starter
from kbground.kg import Store, open_store
from kbground.kg.paths import cache_dir
from kbground.kg.progress import announce, show_progress

KBREF = "kbref-layout"
REFCOCO = ("refcoco", "refcoco_plus", "refcocog")
SETS = (KBREF, *REFCOCO)


@dataclass(frozen=True)
class Row:
    """The papers' models are trained anew with each change; the shipped one has parts switched off."""

    preset: str
    change: str = ""
    sets: tuple[str, ...] = SETS
    config: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"`{self.preset}`, {self.change}" if self.change else f"`{self.preset}`"


def ablated(preset: str, change: str, sets: tuple[str, ...], **switches: Any) -> Row:
    return Row(preset, change, sets, {"ablation": switches})


def earn_without(change: str, *losses: str, **switches: Any) -> Row:
    return Row(
        "earn-small", change, REFCOCO, {"loss_weights": dict.fromkeys(losses, 0), "ablation": switches}
    )


ROWS = [
    Row("ecifa-small"),
    ablated("ecifa-small", "no facts", (KBREF,), facts=False),
    ablated("ecifa-small", "no image", (KBREF,), image=False),
    ablated("ecifa-small", "partial expression", (KBREF,), partial_expression=True),
    ablated("ecifa-small", "one hop", (KBREF,), hops=1),
    Row("earn-small"),
    *(Row("earn-small", f"seed {seed}", REFCOCO, {"seed": seed}) for seed in (1, 2)),
    earn_without("no adaptive reconstruction", "adaptive_visual", "adaptive_language"),
    earn_without("no language reconstruction", "language"),
    earn_without("no attribute loss", "attributes"),
    ablated("earn-small", "no filter", REFCOCO, filter="none"),
    ablated("earn-small", "soft filter", REFCOCO, filter="soft"),
    ablated("earn-small", "max pooling", REFCOCO, pooling="max"),
    Row("earn-small", "no listening phase", REFCOCO, {"settings": {"listening": 0}}),
    Row("default"),
    ablated("default", "no facts", SETS, facts=False),
    ablated("default", "no image", SETS, image=False),
    ablated("default", "no GNN", (KBREF,), gnn=False),
    ablated("default", "partial expression", SETS, partial_expression=True),
]


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work, self.tools = data, work, load_tools()
        self.store, self.cases = cache(self._store), cache(self._cases)

    def report(self, row: Row, name: str) -> dict[str, Any]:
        model = None if row.preset == "default" else self._trained(row, name == KBREF)
        ablation = Ablation(**row.config.get("ablation", {}))
        weights = hashlib.sha256(read_model(model)[1].read_bytes()).hexdigest()
        path = self.work / f"{name}-{digest(weights, ablation.model_dump())}.json"
        if not path.exists():
            announce(f"Evaluating {row.name} on {name}")
            grounder = Grounder(self.store(name == KBREF), model, self.tools, ablation)
            path.write_text(json.dumps(evaluate(grounder, self.cases(name, "dev"), "labelled").report))
        return json.loads(path.read_text())

    def _trained(self, row: Row, kbref: bool) -> Path:
        """One model for KB-Ref's layout, and one for the three RefCOCO sets together."""
        parts = [(KBREF, "train")] if kbref else [(name, "train") for name in REFCOCO]
        config = {"validation_share": 0} | row.config
        if row.preset == "earn-small" and not kbref:
            parts.append(("refcoco", "boxes_only"))
        folder = self.work / f"{row.preset}-{digest(parts, config)}"
        if not (folder / DESCRIPTION).exists():
            announce(f"Training {row.name} on {', '.join(map(' '.join, parts))}")
            cases = [case for part in parts for case in self.cases(*part)]
            train(cases, folder, preset=row.preset, config=config, kb=self.store(kbref), tools=self.tools)
        return folder

    def _cases(self, name: str, part: str) -> list[Case | BadCase]:
        grounding = self.data / "grounding"
        if name == KBREF:
            return read_cases(
                self.data / KBREF, "test" if part == "dev" else "train,val", [grounding / "photos"]
            )
        return read_cases(grounding / f"{name}.{part}.jsonl{'.gz' if part == 'boxes_only' else ''}")

    def _store(self, kbref: bool) -> Store:
        if kbref:
            return open_store(kb_for([self.data / KBREF], None))
        store = open_store(self.work / "kb", create=True)
        ingest_starter(kb=store)
        ingest_facts(self.data / "knowledge" / "coco-facts.jsonl", kb=store)
        return store


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def table(reports: dict[str, dict[str, dict[str, Any]]]) -> str:
    def line(name: str, shares: list[float | None]) -> str:
        return " | ".join([name, *("" if share is None else f"{100 * share:.1f}" for share in shares)])

    any_report = {name: report for row in reports.values() for name, report in row.items()}
    lines = [" | ".join(["model", *SETS, "fact grounding"]), " | ".join(["---", *["---:"] * (len(SETS) + 1)])]
    lines.append(line("chance", [any_report.get(name, {}).get("chance") for name in SETS] + [None]))
    for title, row in reports.items():
        facts = row.get(KBREF, {}).get("facts") or {}
        grounded = facts["grounding_accuracy"] if facts.get("coarse_recall") else None
        lines.append(line(title, [row.get(name, {}).get("accuracy") for name in SETS] + [grounded]))
    return "\n".join(f"| {text} |" for text in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=cache_dir() / "papers")
    parser.add_argument("--only", default="", help="the rows whose name this regular expression finds")
    arguments = parser.parse_args()
    show_progress()
    arguments.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.data, arguments.work)
    rows = [row for row in ROWS if re.search(arguments.only, row.name)]
    print(table({row.name: {name: bench.report(row, name) for name in row.sets} for row in rows}))


if __name__ == "__main__":
    main()
