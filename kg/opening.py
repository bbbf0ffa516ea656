"""From what a user names to an open store."""

import os
import re
from pathlib import Path

from .embedded import EmbeddedStore
from .errors import InputError
from .paths import data_dir
from .store import Store

_HOST_AND_PORT = re.compile(r"[^/\\]+:\d+/?|[^/\\]+:[^/\\]*@.+")


def open_store(kb: str | Path | Store | None = None, create: bool = False) -> Store:
    """Open a folder or a Neo4j address. With none: KBGROUND_KB, else the user's default knowledge base.

    A missing folder is made only if `create` is set.
    """
    if isinstance(kb, Store):
        return kb
    if kb == "":
        raise InputError("the knowledge base's name is empty; give a folder or a neo4j:// address")
    kb = kb or os.environ.get("KBGROUND_KB")
    if not kb:
        return _default_store()
    # Path() turns neo4j://host into neo4j:/host, which is still no folder.
    scheme, separator, rest = str(kb).strip().partition(":/")
    if separator and len(scheme) > 1 and "/" not in scheme:
        from .neo4j import Neo4jStore

        return Neo4jStore(f"{scheme}://{rest.removeprefix('/')}")
    if _HOST_AND_PORT.fullmatch(str(kb)) and not Path(kb).is_dir():
        raise InputError("a Neo4j address starts with neo4j:// or bolt://")
    return EmbeddedStore(Path(kb).expanduser(), create)


def _default_store() -> Store:
    store = EmbeddedStore(data_dir() / "kb", create=True)
    # Only a store that was never written to is seeded, so forgotten starter facts stay forgotten.
    if store.snapshot().revision.number == 0:
        from .starter import starter_facts, starter_vocabulary

        store.add(starter_facts(), starter_vocabulary())
    return store
