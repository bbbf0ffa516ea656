"""Writing to the terminal, so that users' text stays text."""

import json
import re
from typing import Any

from rich.console import Console

# Escape sequences and direction overrides in a fact could repaint or reorder the terminal.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def plain(value: object) -> str:
    """One printable line."""
    return _CONTROLS.sub(" ", str(value))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def print_json(value: Any) -> None:
    print(json.dumps(value))
