"""Running the HTTP service."""

import typer

commands = typer.Typer()
