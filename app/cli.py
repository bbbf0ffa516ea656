"""The `kbground` command: its subcommands, and how errors become exit statuses."""

import io
import os
import sys
import warnings
from importlib.util import find_spec

import typer

from ..kg.errors import InputError, KbgroundError
from ..kg.progress import show_progress
from .commands import evaluate, graph, ground, ingest, search, serve, train
from .output import err, plain

cli = typer.Typer(
    help="Find the object that a phrase means in a photo, and the fact that says why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (ground, search, ingest, graph, evaluate, train, serve):
    cli.add_typer(module.commands)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


@cli.callback()
def _keep_pandas_unloaded() -> None:
    # Arrow's first array imports pandas if it is installed, which nearly doubles the time of a short command.
    # Arrow looks only once, so pandas is hidden for that moment. Only Ray may hand Arrow a pandas object.
    if find_spec("pandas") and not any(argument.startswith("--ray") for argument in sys.argv):
        import pyarrow

        sys.meta_path.insert(0, hidden := _NoPandas())
        pyarrow.array([])
        sys.meta_path.remove(hidden)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot take every letter.
    show_progress()
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")  # From importing torch-geometric.
    try:
        cli()
    except Exception as error:
        if os.environ.get("KBGROUND_DEBUG"):
            raise
        expected = isinstance(error, KbgroundError | OSError)
        message = error if expected else f"{type(error).__name__}: {error} (KBGROUND_DEBUG=1 shows where)"
        err.print(f"error: {plain(message)}")
        sys.exit(2 if isinstance(error, InputError) else 3)
