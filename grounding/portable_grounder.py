"""A grounder for machines that reach neither the knowledge base nor the model's folder."""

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
from .things import Thing, ThingTable


class PortableGrounder:
    """The model, and what grounding reads of a store as it stands now, as plain data.

    That is the visible things and those that `labels` can mean: never the other facts, nor a login. They
    travel encoded, since each machine would round their vectors a little differently.
    """

    def __init__(self, store: Store, model: str | Path | None, labels: Iterable[str]) -> None:
        info, weights = read_model(model)
        tuning = info.tuning(weights)
        knowledge, detector = Knowledge(store, SentenceEncoder(tuning=tuning)), _Remembering(None, {})
        tables = {
            concept_name(label) or label: knowledge.things_called(label)[0].table for label in sorted(labels)
        }
        unlisted = {name: table for name, table in tables.items() if table is not knowledge.visible}
        for table in (knowledge.visible, *unlisted.values()):
            Observer(detector).vocabulary(table)
        self._location, self._queries, self._unlisted = store.location, detector.known, unlisted
        self._files = _files_in(knowledge.folder, "visible")
        for file in filter(None, (weights.with_name(DESCRIPTION), weights, tuning)):
            self._files[f"model/{file.name}"] = file.read_bytes()
        self._identity = repr(
            sorted((name, sha256(content).digest()) for name, content in self._files.items())
        )

    def load(self, device: str | None) -> Grounder:
        folder = cached_folder(self._identity, self._unpack)
        self._files.clear()
        empty = open_store(folder / "kb", create=True)
        empty.location = self._location  # For messages.
        info, weights = read_model(folder / "model")
        tools = load_tools(device).tuned(info.tuning(weights))
        tools = replace(tools, observer=Observer(_Remembering(device, self._queries)))
        knowledge = _UnpackedKnowledge(empty, tools.encoder, folder / "visible", self._unlisted)
        return _UnpackedGrounder(knowledge, folder / "model", tools)

    def _unpack(self, folder: Path) -> None:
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


class _UnpackedKnowledge(Knowledge):
    def __init__(
        self, store: Store, encoder: SentenceEncoder, folder: Path, unlisted: dict[str, ThingTable]
    ) -> None:
        super().__init__(store, encoder, folder)
        self._tables = unlisted

    def _look_up(self, name: str) -> list[Thing]:
        table = self._tables[name]
        return [Thing(table, number) for number in range(len(table.names))]


class _UnpackedGrounder(Grounder):
    def __init__(self, knowledge: Knowledge, model: Path, tools: Tools) -> None:
        super().__init__(knowledge.store, model, tools, None)
        self._unpacked = knowledge

    def knowledge(self) -> Knowledge:
        return self._unpacked


def _files_in(folder: Path, under: str) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {f"{under}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in files}
