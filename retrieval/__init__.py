"""Fact retrieval, free of any vision code."""
