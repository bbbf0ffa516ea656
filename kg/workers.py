"""Where a job's batches are worked on: in this process, or on a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TypeVar

from .errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """This process. A job that is written against this class runs unchanged on a cluster."""

    def map(self, task: Callable[[T], R], batches: Iterable[T], device: str | None = None) -> Iterator[R]:
        """Each batch's result, in order; an error comes after the results before it.

        On a cluster the task and the batches are pickled, so they must carry all that they need. A worker
        keeps its copy of the task from batch to batch, and a batch may be run more than once.
        """
        return map(task, batches)

    def choose_device(self, wanted: str | None) -> str | None:
        """The device that tasks should ask for. None is the best one present."""
        return wanted


HERE = Workers()


@contextmanager
def connect(address: str | None) -> Iterator[Workers]:
    """The running Ray cluster at HOST:PORT, or with "auto" the one that this machine is in. None: `HERE`."""
    if address is None:
        yield HERE
        return
    if not (find_spec("ray") and find_spec("pandas")):
        raise InputError(
            "a cluster needs Ray Data, here and on each node: install the extra kbground[cluster]"
        )
    from .ray_workers import connected

    with connected(address) as workers:
        yield workers
