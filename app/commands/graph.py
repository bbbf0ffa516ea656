"""Exploring the knowledge graph."""

import typer

commands = typer.Typer()
