"""Recall@k and mean reciprocal rank (MRR) of a retriever, on queries with known answers."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..kg.arrow import pc
from ..kg.errors import InputError, LimitError
from ..kg.progress import progress_bar
from .modes import Mode
from .retriever import FactRetriever, checked_query

DEFAULT_KS = (1, 10, 50)
_MAX_LINE = 1_000_000
_QUERIES_AT_ONCE = 32
_EXPECTED = 'expected one whole object on each line, like {"query": "...", "fact": "..."}'


class GoldQuery(NamedTuple):
    """A query, and the sentences or ids of the facts that answer it. Finding any one of them counts."""

    query: str
    facts: frozenset[str]


class RetrievalReport(NamedTuple):
    queries: int
    recall: dict[int, float]
    mrr: float
    """A gold fact ranked below the largest k counts as zero."""
    unanswerable: int
    """Queries whose gold facts the knowledge base lacks. They count as misses."""
    ms_per_query: float


def read_queries(path: Path) -> list[GoldQuery]:
    """JSON Lines with `query` and `fact`; the fact is a sentence or an id, or a list of those."""
    queries = []
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
                try:
                    queries += [_gold_query(line)] if line.strip() else []
                except InputError as error:
                    raise type(error)(f"{path}, line {number}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not queries:
        raise InputError(f"{path} holds no queries")
    return queries


def _gold_query(line: str) -> GoldQuery:
    if len(line) == _MAX_LINE:
        raise LimitError(f"longer than {_MAX_LINE:,} characters")
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at column {error.pos + 1} ({error.msg}); {_EXPECTED}") from None
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(_EXPECTED)
    fields = {name.strip().lower(): value for name, value in record.items()}
    if missing := [name for name in ("query", "fact") if not fields.get(name)]:
        raise InputError(f'"{missing[0]}" is missing or empty')
    facts = fields["fact"] if isinstance(fields["fact"], list) else [fields["fact"]]
    if not all(isinstance(fact, str) for fact in facts):
        raise InputError('"fact" must be a sentence or an id, or a list of those')
    lines = (" ".join(fact.encode(errors="replace").decode().split()) for fact in facts)
    return GoldQuery(checked_query(fields["query"]), frozenset(lines))


def evaluate_retrieval(
    retriever: FactRetriever,
    gold: Sequence[GoldQuery],
    ks: Sequence[int] = DEFAULT_KS,
    mode: Mode = "balanced",
) -> RetrievalReport:
    unanswerable = _unanswerable(retriever, gold)
    if unanswerable == len(gold):
        raise InputError(f"{retriever.store.location} holds none of the gold facts: ingest them first")
    retriever.search(gold[0].query, mode=mode)  # Building the index and loading models is not timed.
    ranks, started = [], time.perf_counter()
    with progress_bar("Searching", len(gold)) as advance:
        for start in range(0, len(gold), _QUERIES_AT_ONCE):
            some = gold[start : start + _QUERIES_AT_ONCE]
            results = retriever.search_many([case.query for case in some], max(ks), mode=mode)
            for case, hits in zip(some, results, strict=True):
                right = (rank for rank, hit in enumerate(hits, 1) if case.facts & {hit.sentence, hit.id})
                ranks.append(next(right, np.inf))
            advance(len(some))
    return RetrievalReport(
        queries=len(gold),
        recall={k: float(np.mean(np.array(ranks) <= k)) for k in sorted(ks)},
        mrr=float(np.mean(1 / np.array(ranks))),
        unanswerable=unanswerable,
        ms_per_query=1000 * (time.perf_counter() - started) / len(gold),
    )


def _unanswerable(retriever: FactRetriever, gold: Sequence[GoldQuery]) -> int:
    wanted = pa.array([fact for case in gold for fact in case.facts], pa.string())
    present = {
        fact
        for facts in retriever.store.scan()
        for column in (facts["sentence"], facts["id"])
        for fact in column.filter(pc.is_in(column, wanted)).to_pylist()
    }
    return sum(not case.facts & present for case in gold)
