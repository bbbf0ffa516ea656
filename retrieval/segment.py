"""A segment of the index: some facts and all that is derived from them, in a folder that never changes."""

import os
import shutil
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from ..kg.arrow import pc
from ..kg.progress import progress_bar
from ..kg.records import FACT_SCHEMA, id_keys
from .arrays import mapped
from .compressed import CompressedVectors
from .encoder import SentenceEncoder
from .estimates import estimator
from .hits import Filter
from .lexical import Lexicon
from .postings import Postings
from .vectors import ExactVectors, Vectors
from .word_vectors import EPOCHS, WordVectors
from .words import WordCounts

# Up to this many facts are encoded one by one and searched exactly.
EXACT_LIMIT = 50_000

# What a fact's vector is: its sentence encoding, an estimate of that, or the plain mean of its word vectors.
Kind = Literal["encoded", "estimated", "mean"]

_REPETITIVE = ("source", "url", "license", "relation")
# What a fact's id does not settle.
_DETAILS = ("weight", "url", "license", "relation", "object", "mentions")
_FACTS = "facts.arrow"


class Segment:
    """Rows are in order of fact id. The row of a forgotten fact stays, and holds nulls."""

    def __init__(self, folder: Path, kind: Kind, device: str) -> None:
        # Every file is mapped now, so that the folder may be deleted while searches still use it.
        self.folder = folder
        self.kind: Kind = kind
        self.facts = pa.ipc.open_file(pa.memory_map(str(folder / _FACTS))).read_all()
        self.size = len(self.facts) - self.facts["id"].null_count
        self.ids = mapped(folder / "ids.npy")
        self.words = WordVectors.load(folder / "words")
        self.lexicon = Lexicon(folder / "stems")
        self.exact = (folder / ExactVectors.FILE).exists()
        self.vectors: Vectors = (ExactVectors if self.exact else CompressedVectors)(folder, device)
        alive = self.facts["id"].is_valid().to_numpy() if self.size < len(self.facts) else None
        self.allowed = lru_cache(8)(partial(_mask, Postings(folder / "labels"), alive, len(self.facts)))
        """From a filter to the mask of the rows that it allows, or None for all."""

    def live_facts(self) -> pa.Table:
        return self.facts.filter(self.facts["id"].is_valid()).cast(FACT_SCHEMA)

    def rows_of(self, facts: pa.Table) -> np.ndarray:
        """Each fact's row, or -1 if this segment lacks it or holds it with other details."""
        keys = id_keys(facts["id"].to_pylist())
        order = keys.argsort()  # Searching in order is several times quicker.
        rows = np.empty(len(keys), np.intp)
        rows[order] = self._keys.searchsorted(keys[order]).clip(max=len(self._keys) - 1)
        same = self._keys[rows] == keys
        for name in _DETAILS:
            same &= _equal(self.facts[name].take(rows).cast(facts[name].type), facts[name])
        return np.where(same, rows, -1)

    @cached_property
    def _keys(self) -> np.ndarray:
        return id_keys([self.ids.tobytes().decode()])

    def copy_keeping(self, alive: np.ndarray, folder: Path) -> None:
        """Write this segment again, with nulls in the other rows. The files that stay the same are shared."""
        shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns(_FACTS), copy_function=_share)
        _write_facts(folder, self.facts.take(pa.array(np.arange(len(alive)), mask=~alive)))


def _equal(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> np.ndarray:
    if ours.equals(theirs):
        return np.ones(len(ours), bool)
    if pa.types.is_list(ours.type):
        ours, theirs = (pc.binary_join(names, "\n") for names in (ours, theirs))
    return pc.coalesce(pc.equal(ours, theirs), pc.and_(ours.is_null(), theirs.is_null())).to_numpy()


def _share(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copy2(source, target)


def write_segment(folder: Path, facts: pa.Table, kind: Kind, encoder: SentenceEncoder) -> None:
    facts = facts.sort_by("id")
    sentences: list[str] = facts["sentence"].to_pylist()
    folder.mkdir()
    with progress_bar(f"Indexing {len(facts):,} facts", 4) as advance:
        _write_facts(folder, facts)
        np.save(folder / "ids.npy", np.array(facts["id"].to_pylist(), "S"))
        _write_labels(folder / "labels", facts)
        advance(1)
        corpus = WordCounts.of(sentences)
        Lexicon.write(folder / "stems", corpus)
        advance(1)
        # Beside true encodings, word vectors only match words, which they do as well without skip-gram.
        words = WordVectors.train(sentences, encoder, epochs=0 if kind == "encoded" else EPOCHS)
        words.save(folder / "words")
        advance(1)
        estimates = estimator(sentences, corpus, words, encoder) if kind == "estimated" else None

        def embed(rows: np.ndarray) -> np.ndarray:
            if estimates:
                return estimates(rows)
            texts = [sentences[row] for row in rows]
            return words.embed(texts, weighted=False) if kind == "mean" else encoder.encode_cached(texts)

        if len(facts) <= EXACT_LIMIT:
            ExactVectors.write(folder, embed(np.arange(len(facts))))
        else:
            CompressedVectors.write(folder, embed, len(facts))


def _write_facts(folder: Path, facts: pa.Table) -> None:
    columns = {}
    for field in FACT_SCHEMA:
        # One chunk a column: taking rows from several would copy them all first.
        column = facts[field.name].cast(pa.large_string() if field.type == pa.string() else field.type)
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        columns[field.name] = column.dictionary_encode() if field.name in _REPETITIVE else column
    facts = pa.table(columns)
    with pa.ipc.new_file(str(folder / _FACTS), facts.schema) as writer:
        writer.write_table(facts)


def _write_labels(folder: Path, facts: pa.Table) -> None:
    names, keys = [], []
    for column in ("concept", "source"):
        encoded = pc.dictionary_encode(facts[column].fill_null("").combine_chunks())
        keys.append(encoded.indices.to_numpy() + len(names))
        names += [f"{column}:{name}" for name in encoded.dictionary.to_pylist()]
    rows = np.tile(np.arange(len(facts)), 2)
    Postings.write(folder, names, np.concatenate(keys), rows, np.ones(len(rows)))


def _mask(labels: Postings, alive: np.ndarray | None, rows: int, wanted: Filter) -> np.ndarray | None:
    mask = alive
    for column, names in (("concept", wanted.concepts), ("source", wanted.sources)):
        if names is not None:
            named = np.zeros(rows, bool)
            for name in names:
                named[labels[f"{column}:{name}"][0]] = True
            mask = named if mask is None else named & mask
    return mask
