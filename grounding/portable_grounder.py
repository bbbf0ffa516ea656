"""A grounder for machines that reach neither the knowledge base nor the model's folder."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from ..kg import Store, concept_name, open_store
from ..retrieval.encoder import SentenceEncoder
from .grounder import Grounder, load_tools
from .knowledge import Knowledge, cached_folder
from .model_folder import DESCRIPTION, read_model
from .owlvit import OwlVit
from .presets import Tools
from .scene import Observer


class PortableGrounder:
    """The model, and what grounding reads of a store as it stands now, as plain data.

    Visible things travel encoded, so every machine compares with the same vectors. Of the store itself
    only what `labels` can mean goes along: never its other facts, nor a login.
    """

    def __init__(self, store: Store, model: str | Path | None, labels: Iterable[str]) -> None:
        _, weights = read_model(model)
        self._location = store.location
        self._files = {
            f"model/{file.name}": file.read_bytes() for file in (weights.with_name(DESCRIPTION), weights)
        }
        knowledge, detector = Knowledge(store, SentenceEncoder()), _Remembering(None, {})
        encoded = knowledge.folder
        names = sorted({concept_name(label) or label for label in labels})
        self._identity = repr(
            [encoded.name, names, *(sha256(file).digest() for file in self._files.values())]
        )
        self._files |= _files_in(encoded, "things")
        labelled = [thing.table for name in names for thing in knowledge.things_called(name)]
        for table in dict.fromkeys([knowledge.visible, *labelled]):
            Observer(detector).vocabulary(table)
        self._queries = detector.known
        with tempfile.TemporaryDirectory() as scratch:
            with open_store(scratch) as excerpt:
                for_labels = [concept for found in store.lookup(names).values() for concept in found]
                # Facts filed under an alias may count as the concept's own.
                spellings = {name for concept in for_labels for name in (concept.name, *concept.aliases)}
                excerpt.add(store.facts_about(spellings), for_labels)
            self._files |= _files_in(Path(scratch), "kb")

    def load(self, device: str | None) -> Grounder:
        folder = cached_folder(self._identity, self._unpack)
        self._files.clear()
        store = open_store(folder / "kb")
        store.location = self._location  # For messages.
        detector = _Remembering(device, self._queries)
        return _Unpacked(store, folder, replace(load_tools(device), observer=Observer(detector)))

    def _unpack(self, folder: Path) -> None:
        for name in ("model", "things", "kb"):
            (folder / name).mkdir()
        for name, content in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


class _Remembering(OwlVit):
    """Holds the names' queries, so that no machine computes its own, slightly different ones."""

    def __init__(self, device: str | None, known: dict[str, np.ndarray]) -> None:
        super().__init__(device)
        self.known = known

    def cached_queries(self, texts: Sequence[str]) -> np.ndarray:
        missing = [text for text in texts if text not in self.known]
        fresh = super().cached_queries(missing)
        self.known.update(zip(missing, fresh, strict=True))
        return np.stack([self.known[text] for text in texts]) if texts else fresh


class _Unpacked(Grounder):
    def __init__(self, store: Store, folder: Path, tools: Tools) -> None:
        super().__init__(store, folder / "model", tools, None)
        self._encoded = Knowledge(store, self.tools.encoder, folder / "things")

    def knowledge(self) -> Knowledge:
        return self._encoded


def _files_in(folder: Path, under: str) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {f"{under}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in files}
