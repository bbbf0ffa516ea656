"""Keeping NumPy's threads out of ONNX Runtime's way."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import numpy  # noqa: F401  The controller finds only the libraries that are loaded.
from threadpoolctl import ThreadpoolController

_lock = Lock()
_limit = ExitStack()
_users = 0


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """After each product, however small, OpenBLAS's threads spin on the cores that the next model needs.

    The limit is the whole process's, so it is lifted when the last of several threads leaves.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_blas().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
