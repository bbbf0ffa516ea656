"""Downloading a large file into the cache, picking up where an earlier attempt stopped."""

import hashlib
import time
from pathlib import Path

import httpx
from filelock import FileLock

from ..kg.errors import InputError, UnavailableError
from ..kg.paths import cache_dir
from ..kg.progress import announce, progress_bar

ATTEMPTS = 5
FIRST_WAIT = 1.0


def download(url: str) -> Path:
    """The cached copy of `url`, fetched first if need be."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InputError(f"not a web address: {error}") from error
    if address.scheme not in ("http", "https"):
        raise InputError("the address to download from must start with https:// or http://")
    shown = address.copy_with(userinfo=b"", query=None)
    folder = cache_dir() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / ("download" + "".join(Path(address.path).suffixes[-2:]))
    partial = folder / "partial"
    with FileLock(folder / "lock"):
        failures = 0
        while not target.exists():
            had = _size(partial)
            try:
                _fetch_rest(address, partial, folder / "version")
                partial.replace(target)
            except httpx.HTTPError as error:
                status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
                # An attempt that brought bytes is progress, however it ended.
                failures = 0 if _size(partial) > had else failures + 1
                if failures == ATTEMPTS or (status and status < 500 and status not in (416, 429)):
                    cause = f"HTTP {status}" if status else error
                    raise UnavailableError(
                        f"cannot download {shown} ({cause}); running the job again resumes the download"
                    ) from error
                time.sleep(FIRST_WAIT * 2 ** (failures - 1))
    return target


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_rest(address: httpx.URL, partial: Path, version: Path) -> None:
    """`version` holds the server's tag for the bytes in `partial`, so two releases are never spliced."""
    headers = {"Accept-Encoding": "identity"}
    if _size(partial):
        headers["Range"] = f"bytes={_size(partial)}-"
        if _size(version):
            headers["If-Range"] = version.read_text(encoding="utf-8")
    with httpx.stream("GET", address, headers=headers, follow_redirects=True, timeout=60) as reply:
        if reply.status_code == 416:
            if reply.headers.get("Content-Range") == f"bytes */{_size(partial)}":
                return
            partial.unlink(missing_ok=True)
        reply.raise_for_status()
        if reply.status_code != 206:
            partial.write_bytes(b"")
            tag = reply.headers.get("ETag", "W/")
            # If-Range accepts no weak tag.
            tag = reply.headers.get("Last-Modified", "") if tag.startswith("W/") else tag
            version.write_text(tag, encoding="utf-8")
        remaining = int(reply.headers.get("Content-Length", 0))
        amount = f" ({remaining / 1e6:,.0f} MB to go)" if remaining else ""
        announce(f"Downloading {Path(address.path).name}{amount} into {partial.parent}")
        with partial.open("ab") as file, progress_bar("downloading", remaining or None) as advance:
            for chunk in reply.iter_raw():
                file.write(chunk)
                advance(len(chunk))
