"""Fact retrieval, free of any vision code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .fine_stage import FineStage
    from .hits import Hit
    from .retriever import FactRetriever, IndexStatus

__all__ = ["FactRetriever", "FineStage", "Hit", "IndexStatus"]

_MODULES = {
    "FactRetriever": "retriever",
    "FineStage": "fine_stage",
    "Hit": "hits",
    "IndexStatus": "retriever",
}


def __getattr__(name: str) -> Any:
    """Load on first use: searching needs no torch, and encoding needs no index."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
