"""Progress bars on standard error. Library calls are silent unless a program turns the bars on."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_shown = False


def show_progress(shown: bool = True) -> None:
    global _shown
    _shown = shown


@cache
def _bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


def announce(message: str) -> None:
    """Tell the user about a slow step, such as a download."""
    if _shown:
        _bars().console.print(message, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by the given amount. Bars may be nested."""
    if not _shown or not _bars().console.is_terminal:
        yield lambda amount: None
        return
    bars = _bars()
    bars.start()
    task = bars.add_task(description, total=total)
    try:
        yield lambda amount: bars.advance(task, amount)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


def track(items: Iterable[T], description: str) -> Iterator[T]:
    with progress_bar(description, len(items) if isinstance(items, Sized) else None) as advance:
        for item in items:
            yield item
            advance(1)
