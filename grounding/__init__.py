"""Grounding a phrase in a photo."""
