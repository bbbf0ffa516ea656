"""Sharing the cores between ONNX Runtime's models and NumPy."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

import numpy  # noqa: F401  The controller finds only the libraries that are loaded.
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_lock = Lock()
_limit = ExitStack()
_users = 0


def thread_limit() -> int:
    """0 if there is none."""
    return int(os.environ.get("OMP_NUM_THREADS") or 0)


def meanwhile(work: Callable[[], T]) -> Callable[[], T]:
    """Start `work` on another core, if one may be used. Calling the result waits for it."""
    return work if thread_limit() == 1 else _helpers(os.getpid()).submit(work).result


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="kbground")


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
