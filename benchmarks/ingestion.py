"""Facts per second and peak memory of `kbground ingest`, for each source, start-up included.

python benchmarks/ingestion.py [DATA] [--kb FOLDER]     all of the knowledge data into one knowledge base
python benchmarks/ingestion.py [DATA] --growth          one input, then ten times as much
"""

import argparse
import gzip
import json
import tempfile
from itertools import islice
from pathlib import Path

from commands import measure


def ingest(label: str, kb: Path | str, *arguments: Path | str) -> None:
    seconds, _, megabytes, output = measure(["ingest", *arguments, "--kb", kb, "--json"])
    report = json.loads(output)
    rate = (report["added"] + report["known"]) / seconds
    print(f"{label:<28}{report['added']:>11,}{seconds:>9.1f}{rate:>10,.0f}{megabytes:>9,.0f}", flush=True)


def everything(knowledge: Path, kb: Path | str) -> None:
    ingest("starter", kb, "starter")
    ingest("facts", kb, "facts", knowledge / "coco-facts.jsonl")
    ingest("conceptnet", kb, "conceptnet", knowledge / "conceptnet")
    ingest("webchild", kb, "webchild", knowledge / "webchild")
    ingest("wikipedia, XML", kb, "wikipedia", knowledge / "wikipedia/dump-sample.xml.bz2")
    ingest("wikipedia, JSON Lines", kb, "wikipedia", *sorted(knowledge.glob("wikipedia/*.jsonl.gz")))


def growth(knowledge: Path, scratch: Path) -> None:
    """Each copy of the input has names of its own, so that every fact is new."""
    inputs = [
        ("conceptnet", "conceptnet/assertions-en.csv.gz", None, b"\t/c/en/"),
        ("wikipedia", "wikipedia/simple-articles.jsonl.gz", 8000, b'"title": "'),
    ]
    for source, name, most_lines, before_name in inputs:
        for copies in (1, 10):
            path = scratch / f"{source}-{copies}.input"
            with path.open("wb") as file:
                for copy in range(copies):
                    with gzip.open(knowledge / name) as lines:
                        renamed = before_name + b"v%d_" % copy
                        file.writelines(
                            line.replace(before_name, renamed, 1) for line in islice(lines, most_lines)
                        )
            ingest(f"{source} x {copies}", scratch / f"{source}-{copies}", source, path)
            path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--kb", help="keep the knowledge base here")
    parser.add_argument("--growth", action="store_true")
    options = parser.parse_args()
    print(f"{'source':<28}{'new facts':>11}{'seconds':>9}{'facts/s':>10}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        if options.growth:
            growth(options.data / "knowledge", Path(scratch))
        else:
            everything(options.data / "knowledge", options.kb or Path(scratch, "kb"))


if __name__ == "__main__":
    main()
