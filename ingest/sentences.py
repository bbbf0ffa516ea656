"""Cutting prose into sentences."""

import re
from collections.abc import Iterator

from sentencex import segment  # pyright: ignore[reportAttributeAccessIssue]

# Ends that the splitter takes for the end of a sentence.
_ABBREVIATED = re.compile(
    r"(?:^|[\s(])(?:[A-Z]|Dr|Mrs?|Ms|St|Mt|Prof|Gen|Rev|Capt|Lt|Col|Sgt|vs?|ca?|e\.g|i\.e)\.$"
)


def split_sentences(text: str) -> Iterator[str]:
    """The sentences of each line in turn."""
    for paragraph in text.split("\n"):
        pending = ""
        for piece in segment("en", paragraph):
            piece = piece.strip()
            if pending and (piece[:1].islower() or _is_title(pending, piece)):
                pending = f"{pending} {piece}"
            elif piece:
                if pending:
                    yield pending
                pending = piece
        if pending:
            yield pending


def _is_title(before: str, after: str) -> bool:
    """`Dr.` before a name continues the sentence; `vitamin C.` before `It` does not."""
    return bool(_ABBREVIATED.search(before[-7:])) and not after.startswith(
        ("It ", "The ", "They ", "This ", "A ", "In ")
    )
