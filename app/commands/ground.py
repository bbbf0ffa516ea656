"""Grounding one phrase."""

import typer

commands = typer.Typer()
