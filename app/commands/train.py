"""Training."""

import typer

commands = typer.Typer()
