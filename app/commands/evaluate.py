"""Predicting and scoring many cases."""

import typer

commands = typer.Typer()
