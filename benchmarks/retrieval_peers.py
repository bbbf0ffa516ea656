"""What the two retrieval benchmarks share: the OpenBookQA files, and bm25s as its README sets it up."""

from pathlib import Path

import bm25s
import numpy as np
from Stemmer import Stemmer

from kbground.kg import Fact
from kbground.retrieval.evaluation import GoldQuery, read_queries

DEFAULT_DATA = Path(__file__).parents[2] / "shared" / "data"


def openbookqa_facts(data: Path) -> list[Fact]:
    files = sorted((data / "knowledge" / "retrieval").glob("openbookqa.*facts.txt"))
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    return [Fact(sentence=line, source="openbookqa") for line in dict.fromkeys(lines)]


def openbookqa_queries(data: Path, split: str) -> list[GoldQuery]:
    return read_queries(data / "knowledge" / "retrieval" / f"openbookqa.{split}.jsonl")


class Bm25s:
    def __init__(self, sentences: list[str]) -> None:
        self._stemmer = Stemmer("english")
        self.index = bm25s.BM25()
        self.index.index(self._tokens(sentences), show_progress=False)

    def search(self, queries: list[str], k: int, mask: np.ndarray | None = None) -> np.ndarray:
        return self.index.retrieve(self._tokens(queries), k=k, weight_mask=mask, show_progress=False)[0]

    def _tokens(self, texts: list[str]) -> object:
        return bm25s.tokenize(texts, stopwords="en", stemmer=self._stemmer, show_progress=False)
