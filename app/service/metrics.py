"""Prometheus metrics."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.seconds = Histogram(
            "kbground_request_seconds",
            "Time to answer a request, queueing included.",
            ["route", "status"],
            registry=registry,
            buckets=_BUCKETS,
        )
        self.in_hand = Gauge(
            "kbground_requests_in_hand", "API requests running or queued.", registry=registry
        )
        self.looks = Counter("kbground_looks", "Photos that were not in memory.", registry=registry)
        self.cache_bytes = Gauge(
            "kbground_photo_cache_bytes", "Estimated size of the cache.", registry=registry
        )


class Stopwatch:
    """Labels are the service's own routes, never a client's text, so their number stays small."""

    def __init__(self, app: ASGIApp, seconds: Histogram) -> None:
        self._app, self._seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 500

        async def send_noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_noted)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._seconds.labels(route, status).observe(time.perf_counter() - start)
