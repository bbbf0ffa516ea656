"""Loading facts into a knowledge base: one function for each source."""

from .job import Report
from .jobs import ingest_facts, ingest_kbref, ingest_starter

__all__ = ["Report", "ingest_facts", "ingest_kbref", "ingest_starter"]
