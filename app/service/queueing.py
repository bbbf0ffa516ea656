"""Bounds on the work in hand, so that overload is refused at once and health checks never wait."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException, Request
from prometheus_client import Gauge
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import limits
from .errors import problem

T = TypeVar("T")

_CLIENT_LEFT = 499


class Admission:
    """Limits how many API requests are in hand, and how large and how slow each one's body is."""

    def __init__(self, app: ASGIApp, gauge: Gauge) -> None:
        self._app, self._gauge = app, gauge
        self._in_hand = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith("/v1/"):
            await self._app(scope, receive, send)
        elif self._in_hand >= limits.MAX_REQUESTS:
            busy = problem(429, f"the service is busy with {self._in_hand} requests; try again shortly")
            await busy(scope, receive, send)
        else:
            self._in_hand += 1
            try:
                with self._gauge.track_inprogress():
                    await self._app(scope, _bounded(scope, receive), send)
            finally:
                self._in_hand -= 1


def _bounded(scope: Scope, receive: Receive) -> Receive:
    """FastAPI's `max_body_size` neither names the limit in its reply nor gives up on a stalled body."""
    is_upload = scope["path"].startswith(limits.UPLOAD_PATHS)
    limit = limits.MAX_UPLOAD_BYTES if is_upload else limits.MAX_JSON_BYTES
    declared, received = int(Headers(scope=scope).get("content-length", 0)), 0

    def check(size: int) -> None:
        if size > limit:
            raise HTTPException(413, f"the request is over the limit of {limit >> 20} MB")

    async def bounded_receive() -> Message:
        nonlocal received
        check(declared)
        try:
            async with asyncio.timeout(limits.MAX_STALL_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "the body stopped arriving", {"Connection": "close"}) from None
        received += len(message.get("body", b""))
        check(received)
        return message

    return bounded_receive


class Lane:
    """Threads for one kind of work, so that slow requests of one kind do not hold up the others."""

    def __init__(self, name: str, threads: int) -> None:
        self._free = asyncio.Semaphore(threads)
        self._pool = ThreadPoolExecutor(threads, name)

    async def run(self, request: Request, work: Callable[[], T]) -> T:
        queued = self._free.locked()
        async with self._free:
            if queued and await request.is_disconnected():
                raise HTTPException(_CLIENT_LEFT, "the client left while its request was queued")
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
