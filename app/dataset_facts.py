"""The knowledge base that a dataset brings along."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from ..kg.paths import cache_dir
from ..kg.progress import announce

# Raise this when the same files would give other facts.
_READER_VERSION = 1


def kb_for(data_paths: Iterable[str | Path], kb: str | None) -> str | None:
    """`kb` if given; else a cached knowledge base of the KB-Ref folders among the data; else None."""
    folders = [path for path in map(Path, data_paths) if path.is_dir()]
    if kb is not None or not folders:
        return kb

    from ..ingest import ingest_kbref
    from ..ingest.kbref import release_files

    releases = {folder: files for folder in folders if (files := release_files(folder))}
    if not releases:
        return None
    digest = hashlib.sha256(str(_READER_VERSION).encode())
    for files in releases.values():
        for name, file in files.items():
            with file.open("rb") as content:
                digest.update(name.encode() + hashlib.file_digest(content, "sha256").digest())
    target = cache_dir() / "kbref" / digest.hexdigest()[:16]
    # A job that was stopped leaves no mark, and the next one completes it.
    if not (target / "complete").exists():
        announce("Loading KB-Ref's own facts")
        ingest_kbref(list(releases), kb=target)
        (target / "complete").touch()
    return str(target)
