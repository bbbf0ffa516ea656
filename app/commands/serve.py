"""Running the HTTP service."""

import os
from typing import Annotated

import typer

from ...retrieval.modes import Mode
from ..options import Device, Kb, Model
from ..output import err, plain

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but a loopback one needs KBGROUND_API_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="Another name that clients call this service by. Repeatable.")
    ] = None,
    search_mode: Annotated[Mode, typer.Option(help="How much work each search does.")] = "balanced",
    kb: Kb = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Serve the HTTP API and the web page."""
    from ..service.access import TOKEN_VARIABLE, Access
    from ..service.listening import listen, resolve, url_of

    address = resolve(host)
    names = [*(allow_host or []), *([host] if host not in (address, "localhost") else [])]
    access = Access(address, os.environ.get(TOKEN_VARIABLE), names)
    with listen(address, port) as listener:
        from ...grounding import Grounder
        from ..service.engine import Engine
        from ..service.server import create_app, create_server

        err.print("Loading the models.")
        engine = Engine(Grounder.load(kb, model, device), search_mode)
        with engine.store:
            engine.warm_up()
            server = create_server(create_app(engine, access))
            err.print(f"Serving {plain(engine.store.location)} at {url_of(listener)} (Ctrl+C stops it)")
            server.run([listener])
