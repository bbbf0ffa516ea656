"""Loading and removing facts."""

import typer

commands = typer.Typer()
