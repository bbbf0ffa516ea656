"""Rows per second for reading a ConceptNet dump, beside a Python loop with `split` and `json.loads`.

Both give the relation, terms and weight of each English row. The official dump is not among the data, so one
like it is put together: nine rows in ten in other languages, and a surface text on every fourth English row.

python benchmarks/ingestion_conceptnet.py [DATA]
"""

import argparse
import gzip
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from kbground.ingest.batches import Skipped
from kbground.ingest.conceptnet.dump import read_assertions

ENGLISH_ROWS = 100_000


def write_dump(folder: Path, path: Path) -> None:
    native = (folder / "assertions-native-sample.csv").read_bytes().splitlines(keepends=True)
    foreign = cycle([line for line in native if line.count(b"\t/c/en/") < 2])
    with gzip.open(folder / "assertions-en.csv.gz") as english, path.open("wb") as file:
        for number, line in enumerate(islice(english, ENGLISH_ROWS)):
            surface = b'"surfaceText": "[[this]] is like [[that %d]]", ' % number if number % 4 == 0 else b""
            file.write(line.replace(b'"weight"', surface + b'"weight"'))
            file.writelines(islice(foreign, 9))


def plain_loop(path: Path, parse_all: bool = True) -> int:
    kept = []
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            _, relation, start, end, details = line.split("\t")
            english = start.startswith("/c/en/") and end.startswith("/c/en/")
            if english or parse_all:
                weight = json.loads(details)["weight"]
                if english:
                    kept.append((relation, start, end, weight))
    return len(kept)


def filtering_loop(path: Path) -> int:
    """A quicker loop, which parses the JSON of English rows only."""
    return plain_loop(path, parse_all=False)


def kbground(path: Path) -> int:
    return sum(len(table) for table in read_assertions(path, "en", Skipped()))


def best_of_two(read: Callable[[Path], int], path: Path, english: int) -> float:
    times = []
    for _ in range(2):
        started = time.perf_counter()
        assert read(path) == english
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    folder = parser.parse_args().data / "knowledge/conceptnet"
    with tempfile.TemporaryDirectory() as scratch:
        plain, packed = Path(scratch, "dump.csv"), Path(scratch, "dump.csv.gz")
        write_dump(folder, plain)
        with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=6) as target:
            shutil.copyfileobj(source, target)
        english_only = folder / "assertions-en.csv.gz"
        print(f"{'million rows/s':<24}{'plain loop':>12}{'filtering loop':>16}{'kbground':>10}{'ratio':>8}")
        for path, rows_per_english in ((plain, 10), (packed, 10), (english_only, 1)):
            english = kbground(path)
            loop, filtering, ours = (
                english * rows_per_english / best_of_two(read, path, english) / 1e6
                for read in (plain_loop, filtering_loop, kbground)
            )
            print(f"{path.name:<24}{loop:>12.2f}{filtering:>16.2f}{ours:>10.2f}{ours / loop:>7.1f}x")


if __name__ == "__main__":
    main()
