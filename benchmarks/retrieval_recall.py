"""Recall on OpenBookQA: of each stage of a search, of each mode, and of the peers.

With --kb, the search runs over that knowledge base, which must hold the OpenBookQA facts among its own;
retrieval_speed.py leaves such a one in its work folder.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from retrieval_peers import DEFAULT_DATA, Bm25s, openbookqa_facts, openbookqa_queries

from kbground.kg import Store, open_store
from kbground.retrieval import FactRetriever
from kbground.retrieval.arrays import best
from kbground.retrieval.candidates import find_candidates
from kbground.retrieval.encoder import SentenceEncoder
from kbground.retrieval.evaluation import GoldQuery
from kbground.retrieval.hits import Filter
from kbground.retrieval.index import FactIndex
from kbground.retrieval.modes import PLANS
from kbground.retrieval.ranking import rescore
from kbground.retrieval.segment import EXACT_LIMIT

DEPTH = 50


def report(name: str, rankings: list[list[str]], gold: list[GoldQuery]) -> None:
    places = (
        next((place for place, sentence in enumerate(ranking, 1) if sentence in case.facts), np.inf)
        for ranking, case in zip(rankings, gold, strict=True)
    )
    ranks = np.fromiter(places, float)
    recalls = " | ".join(f"{100 * np.mean(ranks <= k):.1f}" for k in (1, 10, DEPTH))
    print(f"| {name} | {recalls} | {np.mean((ranks <= DEPTH) / ranks):.3f} |", flush=True)


def peers(store: Store, queries: list[str]) -> dict[str, list[list[str]]]:
    sentences = [sentence for facts in store.scan() for sentence in facts["sentence"].to_pylist()]
    rows = {"bm25s, stemmed": list(Bm25s(sentences).search(queries, DEPTH))}
    if len(sentences) <= EXACT_LIMIT:
        encoder = SentenceEncoder(precision="float32")
        scores = encoder.encode(queries) @ encoder.encode_cached(sentences).T
        rows["all-MiniLM-L6-v2, exact"] = [best(of_query, DEPTH) for of_query in scores]
    return {name: [[sentences[row] for row in top] for top in found] for name, found in rows.items()}


def stages(store: Store, queries: list[str]) -> dict[str, list[list[str]]]:
    """The ranking after each stage of the default mode."""
    encoder, plan = SentenceEncoder(), PLANS["balanced"]
    segments = FactIndex(store, encoder).current()
    counts = plan.candidates, plan.candidates
    candidates = find_candidates(segments, queries, encoder.encode(queries), Filter(), *counts)
    names = ["vectors alone", "BM25 alone", "both, with word matching", "+ token matching", "+ cross-encoder"]
    rankings = defaultdict(list)
    for query, found in zip(queries, candidates, strict=True):
        sentences = found.sentences(segments)
        steps = [found.cosine, found.bm25, *rescore(query, found, segments, plan.stages, encoder)]
        for name, scores in zip(names, steps, strict=True):
            rankings[f"balanced: {name}"].append([sentences[place] for place in best(scores, DEPTH)])
    return rankings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--kb")
    parser.add_argument("--split", choices=["dev", "train"], default="dev")
    parser.add_argument("--modes", nargs="*", choices=list(PLANS), default=["fast", "accurate", "word2vec"])
    arguments = parser.parse_args()
    gold = openbookqa_queries(arguments.data, arguments.split)
    queries = [case.query for case in gold]
    with tempfile.TemporaryDirectory() as scratch:
        store = open_store(arguments.kb or scratch)
        if not arguments.kb:
            store.add(openbookqa_facts(arguments.data))
        print(f"| {store.stats().facts:,} facts | recall@1 | recall@10 | recall@{DEPTH} | MRR |")
        for method in (peers, stages):
            for name, rankings in method(store, queries).items():
                report(name, rankings, gold)
        for mode in arguments.modes:
            results = FactRetriever.open(store).search_many(queries, DEPTH, mode=mode)
            report(mode, [[hit.sentence for hit in hits] for hits in results], gold)


if __name__ == "__main__":
    main()
