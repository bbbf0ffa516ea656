"""The embedded store: a folder of Arrow files and a manifest."""

from .store import EmbeddedStore

__all__ = ["EmbeddedStore"]
