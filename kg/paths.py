"""Where kbground keeps its files."""

import os
from pathlib import Path

import platformdirs


def data_dir() -> Path:
    """Home of the default knowledge base."""
    return Path(os.environ.get("KBGROUND_HOME") or platformdirs.user_data_path("kbground", appauthor=False))


def cache_dir() -> Path:
    """Home of everything that can be computed again; safe to delete."""
    return Path(os.environ.get("KBGROUND_CACHE") or platformdirs.user_cache_path("kbground", appauthor=False))
