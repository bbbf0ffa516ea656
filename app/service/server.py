"""Putting the service together, and running it."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from . import graph_routes, ground_routes, search_routes, status_routes
from .access import Access, Guard
from .engine import Engine
from .errors import PROBLEMS, Problem, explain_errors
from .metrics import Stopwatch
from .queueing import Admission

_PAGE = Path(__file__).with_name("page")
_SHUTDOWN_SECONDS = 5


def create_app(engine: Engine, access: Access) -> FastAPI:
    # FastAPI's own /docs would load Swagger UI from another host.
    app = FastAPIOffline(
        title="kbground",
        summary="Find the object that a phrase means in a photo, and the fact that says why.",
        version=version("kbground"),
        redoc_url=None,
        static_url="/static/docs",
        favicon_url="/static/icon.svg",
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.engine = engine
    explain_errors(app)

    problems: dict[int | str, dict[str, Any]] = {
        status: {"model": Problem, "description": meaning} for status, meaning in PROBLEMS.items()
    }
    # This only describes the token, for /docs and client generators. Guard checks it.
    described = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    for routes in (ground_routes, search_routes, graph_routes):
        app.include_router(routes.router, responses=problems, dependencies=described)
    app.include_router(status_routes.router)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    app.mount("/static", StaticFiles(directory=_PAGE))

    # The last one added sees a request first.
    app.add_middleware(Admission, gauge=engine.metrics.in_hand)
    app.add_middleware(Guard, access=access)
    app.add_middleware(Stopwatch, seconds=engine.metrics.seconds)
    return app


def create_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        # httptools, which uvicorn would prefer if it is installed, puts no limit on the size of headers.
        http="h11",
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)
