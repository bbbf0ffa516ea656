"""Filling the feature cache with what the detector sees in photos."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..kg.errors import InputError
from ..kg.progress import progress_bar
from ..kg.workers import HERE, Workers
from .owlvit import OwlVit
from .photos import load_photo, portable

PHOTOS_PER_BATCH = 4


@dataclass
class Extraction:
    """What a job did, in photos. Copies of one file count as one."""

    computed: int = 0
    cached: int = 0
    """In the cache already."""
    size: int = 0
    """Bytes that the features of all these photos take."""
    errors: list[str] = field(default_factory=list)


@dataclass
class _Detect:
    device: str | None

    @cached_property
    def _detector(self) -> OwlVit:
        return OwlVit(self.device)

    def __call__(self, files: Sequence[bytes]) -> list[tuple[str, bytes] | str]:
        """Each photo's digest and packed regions, or why it has none."""
        detector, found = self._detector, []
        for file in files:
            try:
                photo = load_photo(file, detector.longest_side)
                found.append((photo.digest, detector.packed(photo)))
            except InputError as error:
                found.append(str(error))
        return found


def extract_features(
    photos: Iterable[Path | bytes], *, device: str | None = None, workers: Workers = HERE
) -> Extraction:
    """The features land in this machine's cache as they come, so a job that was stopped resumes."""
    device = workers.choose_device(device)
    photos, cache, done = list(dict.fromkeys(photos)), OwlVit("cpu"), Extraction()
    with progress_bar("Looking at photos", len(photos)) as advance:
        for batch in workers.map(_Detect(device), _missing(photos, cache, done, advance), device):
            fresh = dict(item for item in batch if not isinstance(item, str))
            cache.keep(fresh)
            done.computed += len(fresh)
            done.size += sum(map(len, fresh.values()))
            done.errors += [item for item in batch if isinstance(item, str)]
            advance(len(batch))
    done.errors.sort()
    return done


def _missing(
    photos: Sequence[Path | bytes], cache: OwlVit, done: Extraction, advance: Callable[[float], None]
) -> Iterator[list[bytes]]:
    """Batches of the files that the cache lacks. The others are counted in `done`."""
    seen: set[str] = set()
    batch: list[bytes] = []
    for source in photos:
        try:
            file = portable(source)
            digest = load_photo(file).digest
        except InputError as error:
            done.errors.append(str(error))
            advance(1)
            continue
        if digest in seen:
            advance(1)
        elif packed := cache.cached(digest):
            done.cached += 1
            done.size += len(packed)
            advance(1)
        else:
            batch.append(file)
        seen.add(digest)
        if len(batch) == PHOTOS_PER_BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
