"""How a model remembers the photos that it was trained on."""

from collections.abc import Sequence
from contextlib import suppress

from ...kg.errors import InputError
from ..cases import Case
from ..photos import Photo, load_photo


def content_id(photo: Photo) -> str:
    return f"content:{photo.digest[:16]}"


def photo_ids(cases: Sequence[Case]) -> set[str]:
    """Each photo's id in its collection, and its content's: one file may have no id, or two."""
    ids = {case.photo_id for case in cases if case.photo_id}
    for image in {case.image for case in cases if case.image}:
        with suppress(InputError):
            ids.add(content_id(load_photo(image)))
    return ids
