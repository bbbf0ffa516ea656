"""Running a job's batches on Ray Data.

Workers need nothing of the driver's disk. The driver reads the input and hands it over a round at a time,
each as one dataset: a dataset cannot read from a generator, and only input that it holds can be replayed
when a node is lost.
"""

import logging
import pickle
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray._private import ray_constants
from ray.cloudpickle.cloudpickle import dumps as pickle_with_code
from ray.data.exceptions import ExecutionTimeoutError
from ray.exceptions import RayError

from .errors import InputError, KbgroundError, UnavailableError
from .progress import announce
from .workers import R, T, Workers

# Workers idle while a round's last batches finish, so a round is as long as the driver's memory allows.
_BATCHES_PER_WORKER = 16
_ROUND_BYTES = 512 << 20
_CONNECT_SECONDS = 10
_VERSION = version("kbground")

# Under `uv run`, Ray would upload the whole working folder and install it on every node. Its environment
# variable for this is read when Ray is first imported, which may have been before kbground was.
ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False


class RayWorkers(Workers):
    """One worker for each CPU of the cluster, or for each GPU."""

    def choose_device(self, wanted: str | None) -> str:
        has_gpus = bool(ray.cluster_resources().get("GPU"))
        if wanted not in (None, "cpu", "cuda"):
            raise InputError(f"on a cluster the device is cpu or cuda, not {wanted!r}: Ray assigns the GPUs")
        if wanted == "cuda" and not has_gpus:
            raise InputError("the Ray cluster has no GPU")
        return wanted or ("cuda" if has_gpus else "cpu")

    def map(self, task: Callable[[T], R], batches: Iterable[T], device: str | None = None) -> Iterator[R]:
        resource = "GPU" if device == "cuda" else "CPU"
        count = _count(resource)
        announce(f"Ray {resource}s at work: {count}." if count else "Waiting for a Ray node with a CPU.")
        run = _runner(ray.put(pickle_with_code(task)))
        backlog = _Backlog(batches, resource)
        while current := backlog.next_round():
            for succeeded, value in _outcomes(run, current, resource):
                if not succeeded:
                    raise value
                yield value
                backlog.read_one()
        if backlog.error:
            raise backlog.error


class _Backlog:
    """The next round's batches, read while the present one runs. Bad input waits for its turn."""

    def __init__(self, batches: Iterable[Any], resource: str) -> None:
        self._batches = iter(batches)
        self._resource = resource
        self._waiting: list[bytes] = []
        self._bytes = 0
        self.error: KbgroundError | None = None

    def read_one(self) -> bool:
        if self.error or self._bytes > _ROUND_BYTES:
            return False
        try:
            self._waiting.append(pickle.dumps(next(self._batches)))
        except StopIteration:
            return False
        except KbgroundError as error:
            self.error = error
            return False
        self._bytes += len(self._waiting[-1])
        return True

    def next_round(self) -> list[bytes]:
        wanted = _BATCHES_PER_WORKER * max(1, _count(self._resource))
        while len(self._waiting) < wanted and self.read_one():
            pass
        batches, self._waiting, self._bytes = self._waiting, [], 0
        return batches


def _count(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def _outcomes(run: Callable[..., Any], batches: list[bytes], resource: str) -> Iterator[tuple[bool, Any]]:
    try:
        dataset = ray.data.from_blocks(
            [pa.table({"batch": pa.array([b], pa.large_binary())}) for b in batches]
        )
        context = dataset.context
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        # By default Ray ends a GPU's process after each task, and with it the loaded models.
        needs: dict[str, Any] = {"num_gpus": 1, "max_calls": 0} if resource == "GPU" else {}
        dataset = dataset.map_batches(run, batch_size=None, batch_format="pyarrow", **needs)
        for table in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from (pickle.loads(outcome.as_py()) for outcome in table["outcome"])
    except (RayError, ExecutionTimeoutError) as error:
        reason = str(error).strip().rpartition("\n")[2]
        raise UnavailableError(f"the Ray cluster could not finish the job: {reason}") from error


def _runner(task: "ray.ObjectRef[bytes]") -> Callable[[pa.Table], pa.Table]:
    """A closure travels as code, so it can speak up on a node that lacks kbground."""

    def run(table: pa.Table) -> pa.Table:
        try:
            installed = version("kbground")
        except ModuleNotFoundError:
            installed = None
        if installed == _VERSION:
            from .ray_workers import attempt

            outcomes = [attempt(task, batch.as_py()) for batch in table["batch"]]
        else:
            has = f"kbground {installed}" if installed else "no kbground"
            problem = (
                f"the Ray node {socket.gethostname()} has {has}: install kbground[cluster]=={_VERSION} there"
            )
            outcomes = [pickle.dumps((False, OSError(problem)))]
        return pa.table({"outcome": pa.array(outcomes, pa.large_binary())})

    return run


def attempt(task: "ray.ObjectRef[bytes]", batch: bytes) -> bytes:
    """On a worker. An error is returned, so that the driver raises it plainly and in its turn."""
    work = _fetched(task)
    try:
        return pickle.dumps((True, work(pickle.loads(batch))))
    except (KbgroundError, OSError) as error:
        return pickle.dumps((False, error))


@lru_cache(maxsize=1)
def _fetched(task: "ray.ObjectRef[bytes]") -> Callable[[Any], Any]:
    return pickle.loads(ray.get(task))


@contextmanager
def connected(address: str) -> Iterator[RayWorkers]:
    """A program that is connected to Ray already keeps its connection."""
    if address != "auto":
        _check_reachable(address)
    if ray.is_initialized():
        yield RayWorkers()
        return
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except (ConnectionError, RuntimeError) as error:
        raise UnavailableError(
            f"cannot join the Ray cluster at {address}: {error.__cause__ or error} "
            "(this machine must be one of its nodes: see `ray start`)"
        ) from error
    try:
        yield RayWorkers()
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not (port.isdecimal() and int(port) < 1 << 16):
        raise InputError(
            f"{address!r} is not a Ray address that kbground can use: give auto, or the HOST:PORT "
            "that `ray start --head` prints"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise UnavailableError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error
