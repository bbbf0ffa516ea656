"""Loading Neo4j: the store's batches against one MERGE transaction per fact, on a server started here.

python benchmarks/neo4j_load.py [DATA] [--facts N]
"""

import argparse
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import neo4j
import pyarrow as pa

from kbground.ingest import ingest_conceptnet
from kbground.kg import open_store

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
from neo4j_server import Server, free_port

# Writes the same nodes and edges as the store does, under the same constraints and indexes.
_ONE_FACT = """
MERGE (f:Fact {id: $id})
SET f.concept = $concept, f.sentence = $sentence, f.source = $source, f.weight = $weight, f.url = $url,
    f.license = $license, f.relation = $relation, f.object = $object, f.added = 0
MERGE (c:Concept {name: $concept}) ON CREATE SET c.visible = false, c.aliases = []
MERGE (o:Concept {name: $object}) ON CREATE SET o.visible = false, o.aliases = []
MERGE (f)-[:ABOUT]->(c)
MERGE (c)-[:RELATED {relation: $relation, fact_id: $id}]->(o)
FOREACH (name IN $mentions |
  MERGE (m:Concept {name: name}) ON CREATE SET m.visible = false, m.aliases = []
  MERGE (f)-[:MENTIONS]->(m))
"""
_ROUNDS = 3
_SINGLE_FACTS = 1000


def seconds(load: Callable[[pa.Table], object], facts: pa.Table) -> float:
    start = time.perf_counter()
    load(facts)
    return time.perf_counter() - start


def compare(address: str, facts: pa.Table) -> None:
    login = ("neo4j", os.environ["NEO4J_PASSWORD"])
    with open_store(address) as store, neo4j.GraphDatabase.driver(address, auth=login) as driver:

        def one_by_one(rows: pa.Table) -> None:
            with driver.session(database="neo4j") as session:
                for row in rows.to_pylist():
                    session.execute_write(
                        lambda transaction, row=row: transaction.run(_ONE_FACT, row).consume()
                    )

        # The first round warms the JVM for both; then they take turns, so both meet the same graph.
        share = len(facts) // (_ROUNDS + 1)
        batched = single = 0.0
        for turn in range(_ROUNDS + 1):
            rows = facts.slice(turn * share, share)
            times = seconds(store.add, rows[_SINGLE_FACTS:]), seconds(one_by_one, rows[:_SINGLE_FACTS])
            if turn:
                batched, single = batched + times[0], single + times[1]
        assert store.stats().facts == share * (_ROUNDS + 1)
    ours, theirs = _ROUNDS * (share - _SINGLE_FACTS) / batched, _ROUNDS * _SINGLE_FACTS / single
    print(f"one MERGE transaction per fact {theirs:9,.0f} facts/s")
    print(f"Store.add                      {ours:9,.0f} facts/s  {ours / theirs:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--facts", type=int, default=200_000)
    options = parser.parse_args()
    os.environ.update(NEO4J_USERNAME="neo4j", NEO4J_PASSWORD=secrets.token_hex(12))
    with tempfile.TemporaryDirectory() as scratch:
        with open_store(Path(scratch, "kb"), create=True) as source:
            ingest_conceptnet([options.data / "knowledge" / "conceptnet" / "assertions-en.csv.gz"], kb=source)
            facts = pa.concat_tables(source.scan())[: options.facts]
        server = Server(Path(scratch, "neo4j"), free_port())
        server.start(os.environ["NEO4J_PASSWORD"])
        try:
            compare(server.address, facts)
        finally:
            server.stop(kill=True)


if __name__ == "__main__":
    main()
