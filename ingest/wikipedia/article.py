"""An article as every Wikipedia reader hands it over."""

from typing import NamedTuple

# Headings after which an article only lists its sources and links.
BACK_MATTER = (
    "References|Notes|Footnotes|Sources|See also|External links|Further reading|Bibliography|Related pages"
    "|Other websites"
)


def text_needed(max_sentences: int) -> int:
    """Characters that hold so many sentences with room to spare."""
    return (max_sentences + 5) * 300


class Article(NamedTuple):
    title: str
    text: str
    """Plain text, a paragraph on each line."""
    url: str | None = None
    is_disambiguation: bool = False


class Redirect(NamedTuple):
    title: str
    target: str
