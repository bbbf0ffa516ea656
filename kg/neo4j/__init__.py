"""The Neo4j store."""

from .store import Neo4jStore

__all__ = ["Neo4jStore"]
