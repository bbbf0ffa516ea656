"""Health checks and metrics."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from ...kg.errors import KbgroundError
from .engine import Shared
from .errors import Problem

router = APIRouter(tags=["status"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def health() -> Health:
    """The process is up and its models are loaded. Never waits for other requests or the knowledge base."""
    return Health()


@router.get("/readyz", responses={503: {"model": Problem}})
async def readiness(engine: Shared, request: Request) -> Health:
    """The knowledge base answers too."""
    try:
        await engine.probing.run(request, engine.store.state)
    except KbgroundError:  # Its message names the server, and this route needs no token.
        raise HTTPException(503, "the knowledge base cannot be reached") from None
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(engine: Shared) -> PlainTextResponse:
    """For Prometheus."""
    return PlainTextResponse(generate_latest(engine.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
