"""Loading facts into a knowledge base: one function for each source."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .job import Report
    from .sources import (
        ingest_conceptnet,
        ingest_facts,
        ingest_kbref,
        ingest_starter,
        ingest_webchild,
        ingest_wikipedia,
        ingest_wikipedia_live,
    )

__all__ = [
    "Report",
    "ingest_conceptnet",
    "ingest_facts",
    "ingest_kbref",
    "ingest_starter",
    "ingest_webchild",
    "ingest_wikipedia",
    "ingest_wikipedia_live",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(".sources", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
