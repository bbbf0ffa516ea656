"""Facts, concepts and the stores that hold them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .names import bare_name, concept_name
    from .opening import open_store
    from .records import FACT_SCHEMA, Concept, Fact, fact_id, fact_table
    from .store import Store

__all__ = [
    "FACT_SCHEMA",
    "Concept",
    "Fact",
    "Store",
    "bare_name",
    "concept_name",
    "fact_id",
    "fact_table",
    "open_store",
]


def __getattr__(name: str) -> Any:
    """Load on first use, so that `kbground --help` does not wait for pydantic and pyarrow."""
    if name in __all__:
        for module in ("names", "records", "store", "opening"):
            if value := getattr(import_module(f".{module}", __name__), name, None):
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
