"""How long a knowledge base takes to answer. On a folder, the same facts in a Parquet file are the peer.

python benchmarks/stores.py KB
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import pyarrow as pa
from pyarrow import parquet

from kbground.kg import open_store
from kbground.kg.cypher.run import run_cypher
from kbground.kg.embedded import EmbeddedStore
from kbground.kg.explore import find_path, neighbourhood
from kbground.kg.mentions import MentionFinder

_QUERY = "MATCH (f:Fact)-[:ABOUT]->(:Concept {name: 'spoon'}) RETURN f.sentence"


def report(job: str, work: Callable[[], object], runs: int = 5) -> None:
    work()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"{job:<52}{1000 * median(times):10.2f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kb", help="a folder or a neo4j:// address")
    kb = parser.parse_args().kb
    with open_store(kb) as store, tempfile.TemporaryDirectory() as scratch:
        print(store.stats())
        names = [concept.name for concept in store.concepts(visible=True)]
        facts = store.facts_about(names)
        report("open", lambda: open_store(kb).close())
        report("state", store.state, runs=200)
        report(f"the {len(names)} visible concepts", lambda: store.concepts(visible=True))
        report("look up their names", lambda: store.lookup(names))
        report(f"their {len(facts):,} facts", lambda: store.facts_about(names))
        report("50 facts by id", lambda: store.facts_by_id(facts["id"][:50].to_pylist()))
        report("path from spoon to giraffe", lambda: find_path(store, "spoon", "giraffe"))
        report("neighbourhood of spoon, 2 steps", lambda: neighbourhood(store, "spoon", depth=2))
        report("Cypher: the facts about spoon", lambda: run_cypher(store, _QUERY))
        report("stats", store.stats, runs=3)
        if isinstance(store, EmbeddedStore):
            everything, file = pa.concat_tables(store.scan()), Path(scratch, "facts.parquet")
            parquet.write_table(everything.sort_by("concept"), file, row_group_size=2048)
            chosen = [("concept", "in", names)]
            report(
                "peer: those facts from sorted Parquet", lambda: parquet.read_table(file, filters=chosen), 3
            )
            finder, sample = MentionFinder.for_store(store), everything[-100_000:]
            report(f"mentions in {len(sample):,} sentences", lambda: finder.annotate(sample), runs=3)


if __name__ == "__main__":
    main()
