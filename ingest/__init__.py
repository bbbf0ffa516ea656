"""Readers of knowledge sources, and the job that loads them."""
