"""Does more knowledge do harm, and do stores agree? Evaluates `needs` on each knowledge base in turn.

python benchmarks/large_knowledge.py KB... [--data DATA]
"""

import argparse
from pathlib import Path

from accuracy import dev_cases

from kbground.grounding import Grounder
from kbground.grounding.evaluation import evaluate

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kbs", nargs="+")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    cases, previous = dev_cases(options.data, "needs"), None
    for kb in options.kbs:
        grounder = Grounder.load(kb)
        runs = {mode: evaluate(grounder, cases, mode) for mode in ("labelled", "detected")}
        results = [outcome.result for run in runs.values() for outcome in run.outcomes]
        accuracies = ", ".join(f"{mode} {run.report['accuracy']:.1%}" for mode, run in runs.items())
        print(f"{kb}: {grounder.store.stats().facts:,} facts; {accuracies}")
        if previous:
            same = sum(result == other for result, other in zip(results, previous, strict=True))
            print(f"  {same} of {len(results)} results are the same as on the one before")
        previous = results
