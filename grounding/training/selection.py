"""Which cases a run learns from, which it validates on, and what it may see of them."""

import hashlib
from collections.abc import Iterable, Sequence

from ..ablation import Ablation
from ..cases import BadCase, Case
from ..presets.base import Supervision


def usable_cases(
    cases: Iterable[Case | BadCase], supervision: Supervision, ablation: Ablation
) -> tuple[list[Case], list[BadCase]]:
    """The cases as a preset may see them, and those that are of no use."""
    hidden = (
        {"targets": None, "target_boxes": [], "fact": None, "kind": None} if supervision == "weak" else {}
    )
    usable, skipped = [], []
    for case in cases:
        if isinstance(case, BadCase):
            skipped.append(case)
        elif supervision == "boxes" and case.targets is None and not case.target_boxes:
            problem = f"case {case.id} has no target: only weak supervision can train on it"
            skipped.append(BadCase(id=case.id, error=problem))
        else:
            usable.append(case.model_copy(update=hidden | {"expression": ablation.phrase(case.expression)}))
    return usable, skipped


def hold_out(cases: Sequence[Case], share: float) -> tuple[list[Case], list[Case]]:
    """Cases to train and to validate on. A photo's side depends on nothing but the photo and the share."""
    sides: tuple[list[Case], list[Case]] = ([], [])
    for case in cases:
        sides[int.from_bytes(_photo_digest(case)[:8]) < share * 2**64].append(case)
    return sides if sides[0] else (sides[1], [])


def digest_of(cases: Sequence[Case], *options: str) -> str:
    digest = hashlib.sha256("\0".join(options).encode())
    for case in cases:
        digest.update(_photo_digest(case) + case.model_dump_json(exclude={"image"}).encode())
    return digest.hexdigest()


def _photo_digest(case: Case) -> bytes:
    photo = case.photo_id or case.image or case.id
    if not isinstance(photo, bytes | str):
        photo = photo.name
    return hashlib.sha256(photo if isinstance(photo, bytes) else photo.encode()).digest()
