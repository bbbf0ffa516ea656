"""Opening source files as streams: plain or compressed, with a progress bar and one-line errors."""

import bz2
import io
import json
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from ..kg.errors import InputError, LimitError
from ..kg.progress import progress_bar

# Wikipedia caps a page at 2 MB, and escaping it as JSON can make it six times as long.
MAX_LINE = 16_000_000
# For the files that are one JSON value and so cannot be streamed.
MAX_DOCUMENT = 500_000_000

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": igzip.open,
    rb"BZh\d": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


class _TrackedFile(io.FileIO):
    def __init__(self, path: Path, advance: Callable[[float], None]) -> None:
        super().__init__(path)
        self._advance = advance

    def readinto(self, buffer: Any) -> int | None:
        count = super().readinto(buffer)
        self._advance(count or 0)
        return count


def format_of(path: Path) -> str:
    """The suffix under any compression: `jsonl` for `Articles.JSONL.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix[1:]


@contextmanager
def open_bytes(path: Path) -> Iterator["io.BufferedReader[Any]"]:
    """The decompressed content. Whatever goes wrong while it is read becomes an InputError."""
    try:
        with (
            progress_bar(path.name, path.stat().st_size or None) as advance,
            io.BufferedReader(_TrackedFile(path, advance), 1 << 18) as file,
        ):
            opening = file.peek(8)
            decompress = next(
                (how for magic, how in _DECOMPRESSORS.items() if re.match(magic, opening)), None
            )
            yield decompress(file) if decompress else file
    except EOFError as error:
        raise InputError(f"{path} is cut short: get the whole file and run the job again") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    except (OSError, lzma.LZMAError, isal_zlib.error) as error:  # pyright: ignore[reportGeneralTypeIssues]
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_lines(path: Path) -> Iterator[str]:
    with open_bytes(path) as stream:
        yield from lines_of(stream, path)


def lines_of(stream: IO[bytes], path: Path) -> Iterator[str]:
    """Every line with its end, which is always `\\n`."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise LimitError(f"{path}, line {number}: longer than {MAX_LINE:,} characters")
            yield line


def parse_object(text: str, where: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON ({error})") from error
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a JSON object")
    return value


def read_text(path: Path) -> str:
    with open_bytes(path) as stream:
        content = stream.read(MAX_DOCUMENT + 1)
        if len(content) > MAX_DOCUMENT:
            raise LimitError(f"{path} is larger than {MAX_DOCUMENT // 10**6} MB")
        return content.decode("utf-8-sig")
