"""What one query may cost."""

from ..errors import LimitError

DEFAULT_ROWS = 1000
MAX_ROWS = 1_000_000
DEFAULT_SECONDS = 30
MAX_SECONDS = 3600
MAX_MEMORY_BYTES = 1400 << 20


def too_slow(timeout: float) -> LimitError:
    return LimitError(f"the query was stopped after {timeout:g} s; narrow it, or allow more time")


def too_large() -> LimitError:
    return LimitError("the query was stopped because it needs too much memory; narrow it")
