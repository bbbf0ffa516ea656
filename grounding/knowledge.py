"""What grounding needs of a knowledge base, as it stood at one moment."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from ..kg import Concept, Store, concept_name
from ..kg.progress import announce
from ..retrieval.encoder import SentenceEncoder
from ..retrieval.fact_keys import FactKeys
from ..retrieval.runtime import built_once
from ..retrieval.word_vectors import WordVectors
from .things import Thing, ThingTable, distinct_things, gather_facts

_FORMAT = 4
_FOLDERS_KEPT = 12
# Word2Vec learns from large sources only, so that ingesting a few facts does not train it again.
_LARGE_SOURCE = 2000
_MAX_WORD2VEC_SENTENCES = 40_000


class Knowledge:
    """The visible things of a store, encoded once per state of the store and memory-mapped from the cache."""

    def __init__(self, store: Store, encoder: SentenceEncoder, folder: Path | None = None) -> None:
        """`folder` is a copy of another machine's `folder`, to use in place of encoding the store."""
        self.store = store
        self.state = store.state()
        identity = f"{_FORMAT} {encoder.identity} {store.location} {self.state}"
        folder = folder or cached_folder(identity, lambda folder: _encode_visible(store, encoder, folder))
        self.folder = folder
        self.keys = FactKeys(encoder, WordVectors.load(folder))
        self.visible = ThingTable.load(folder)
        self._called: dict[str, list[Thing]] = {}
        for number, name in enumerate(self.visible.names):
            self._called[name] = [Thing(self.visible, number)]
        names = set(self._called)
        for number, aliases in enumerate(self.visible.aliases):
            for alias in set(aliases) - names:
                self._called.setdefault(alias, []).append(Thing(self.visible, number))
        self._unlisted = lru_cache(maxsize=4096)(self._look_up)

    def things_called(self, label: str) -> Sequence[Thing]:
        """The thing that a label means, or each of its senses. An unknown label is a thing with no facts."""
        name = concept_name(label) or label
        return self._called.get(name) or self._unlisted(name)

    def kinds_of(self, thing: Thing) -> list[Thing]:
        """The visible things that this one is a kind of, and whose facts it inherits."""
        meanings = (self._called.get(kind, ()) for kind in thing.table.kinds[thing.number])
        return [found[0] for found in meanings if len(found) == 1 and found[0] != thing]

    def _look_up(self, name: str) -> list[Thing]:
        concepts = self.store.lookup([name])[name][:4] or [Concept.stored(name, False, ())]
        table = ThingTable.encode(concepts, gather_facts(self.store, concepts), self.keys)
        return [Thing(table, number) for number in range(len(concepts))]


def _encode_visible(store: Store, encoder: SentenceEncoder, folder: Path) -> None:
    concepts = distinct_things(store.concepts(visible=True))
    facts = gather_facts(store, concepts)
    announce(f"Reading {len(facts.table):,} facts about {len(concepts):,} visible things.")
    corpus = _word2vec_corpus(facts.table)
    trained = cached_folder(
        "\n".join([encoder.identity, *corpus]), lambda place: WordVectors.train(corpus, encoder).save(place)
    )
    shutil.copytree(trained, folder, dirs_exist_ok=True)
    ThingTable.encode(concepts, facts, FactKeys(encoder, WordVectors.load(folder))).save(folder)


def _word2vec_corpus(facts: pa.Table) -> list[str]:
    sources = facts["source"].to_pylist()
    large = {source for source, count in Counter(sources).items() if count >= _LARGE_SOURCE} or set(sources)
    rows = zip(facts["id"].to_pylist(), facts["sentence"].to_pylist(), sources, strict=True)
    # Ids are hashes, so the first ones are a fair sample, and the same in every store.
    chosen = sorted({(fact_id, sentence) for fact_id, sentence, source in rows if source in large})
    return [sentence for _, sentence in chosen[:_MAX_WORD2VEC_SENTENCES]]


def cached_folder(identity: str, fill: Callable[[Path], None]) -> Path:
    def build(folder: Path) -> None:
        folder.mkdir()
        fill(folder)

    folder = built_once(f"things-{hashlib.sha256(identity.encode()).hexdigest()[:24]}", build)
    os.utime(folder)
    with suppress(FileNotFoundError):  # Another process is tidying up too.
        folders = [path for path in folder.parent.glob("things-*") if path.is_dir()]
        for unused in sorted(folders, key=lambda path: path.stat().st_mtime)[:-_FOLDERS_KEPT]:
            shutil.rmtree(unused, ignore_errors=True)
            Path(f"{unused}.lock").unlink()
    return folder
