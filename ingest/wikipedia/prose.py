"""From an article's plain text to sentences that can stand alone."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..batches import Skipped
from ..english import capitalised, is_plural
from ..sentences import split_sentences
from .article import BACK_MATTER

HOLE = "\ufffd"
"""Stands where something unreadable was."""

_LONGEST = 500
_BACK_MATTER = re.compile(rf"\n(?:=+ *)?(?:{BACK_MATTER})(?: *=+|\.)? *\n")
_TAG = re.compile(r"<ref\b[^<>]{0,200}(?<!/)>[^<\n]{0,500}</ref>|</?[a-zA-Z][^<>\n]{0,200}>")
_FOOTNOTE = re.compile(r"\[(?:\d{1,3}|citation needed)\]")
_LINK = re.compile(r"\[\[(?:[^\[\]|:\n]{0,200}\|)?([^\[\]|:\n]{0,200})\]\]")
_BRACKETS = re.compile(r" \(([^()\n]{0,300})\)")
_EMPTIED = re.compile(
    rf"^(?:or|and|in|from|about|pronounced|IPA|listen|\W*)$|:$|{HOLE}|^or\W|[/\[][^/]*[ˈəɪ]"
)
_MARKUP = re.compile(rf"[\[\]{{}}<>|\\_{HOLE}\x00-\x1f]|==|''|://|\"\"")
_GAP = re.compile(
    r" (?:[,;:)]|\.(?!\w|\.)|(?:a|an|the|of|about|around) (?:is|are|was|were) "
    r"|(?:about|around|to|of|at) (?:long|tall|high|wide|in (?:length|height|diameter))(?:[,.]| and ))"
)
_HEADLESS = re.compile(r"(?:An?|The) (?:is|are|was|were|or) ")
_WHOLE = re.compile(r"[.!?][\"”')]*$")

_PRONOUN = re.compile(r"(It|Its|They|Their|He|His|She|Her) ")
_EMPTY_IT = re.compile(
    r"It (?:(?:is|was|can be|may be|has been) (?:\w+ly |also |not |very )*"
    r"(?:\w+ (?:that|whether|how|if|why)\b"
    r"|(?:(?:im)?possible|important|easy|easier|hard|difficult|necessary|common|best|illegal|safe)"
    r" (?:to|for) )|(?:takes|took|seems|appears) )"
)
_SUBJECT = re.compile(
    r"([^,(]{1,80}?)(?:,| \(| (?:is|are|was|were|has|have|had|can|may|also|often|usually|or|means|[a-z]+ed) )"
)
_LIFETIME = re.compile(r"\bborn\b|\([^)]{0,80}\d{3,4}[^)]{0,30}[–—-][^)]{0,40}\d{3,4}")
_ARTICLE = re.compile(r"^(?:an?|the) ")


class Sentence(NamedTuple):
    text: str
    on_topic: bool
    """Whether it names the article's subject."""


def _tidy_brackets(match: re.Match[str]) -> str:
    inside = match[1].strip(f" ;,{HOLE}")
    return "" if _EMPTIED.search(inside) else f" ({inside})"


def tidy(text: str) -> str:
    """Remove what extractors leave behind, and the brackets whose content they removed."""
    if end := _BACK_MATTER.search(text):
        text = text[: end.start()]
    if "&" in text:
        text = html.unescape(text)
    if "<" in text:
        text = _TAG.sub(" ", text)
    if "[" in text:
        text = _LINK.sub(r"\1", _FOOTNOTE.sub("", text))
    text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return _BRACKETS.sub(_tidy_brackets, text)


def _flaw(sentence: str) -> str | None:
    if len(sentence) > _LONGEST:
        return "sentence too long"
    if (
        sentence.count(" ") < 2
        or sentence[0].islower()
        or sentence[0] in "*#;:,("
        or not _WHOLE.search(sentence[-4:])
    ):
        return "heading, list item or fragment"
    if (
        _MARKUP.search(sentence)
        or _GAP.search(sentence)
        or _HEADLESS.match(sentence)
        or sentence.count("(") != sentence.count(")")
    ):
        return "sentence with markup or a gap"
    return None


class _Topic:
    """What an article is about, and whether a pronoun can only mean that."""

    def __init__(self, title: str, opening: str) -> None:
        self._title = title
        self._is_person = _LIFETIME.search(opening[:200]) is not None and title.istitle()
        name = title.lower()
        self._keyword = name.rpartition(" ")[2].removesuffix("s").removesuffix("y")
        self._spellings = {name, f"{name}s", f"{name}es", f"{name[:-1]}ies", name.removesuffix("s")}
        if self._is_person:
            self._spellings.add(name.rpartition(" ")[2])

    def named_in(self, sentence: str) -> bool:
        return self._keyword in sentence.lower()

    def as_subject_of(self, sentence: str, is_first: bool) -> str | None:
        """The words for the topic that open the sentence, if it is the subject."""
        if self._is_person and is_first:
            return self._title
        if (match := _SUBJECT.match(sentence)) and _ARTICLE.sub("", match[1].lower()) in self._spellings:
            return self._title if self._is_person else match[1]
        return None

    def in_place_of(self, pronoun: str, subject: str) -> str | None:
        if self._is_person != (pronoun in ("He", "His", "She", "Her")):
            return None
        if not self._is_person and is_plural(subject) != (pronoun in ("They", "Their")):
            return None
        if pronoun in ("Its", "Their", "His", "Her"):
            return subject + ("'" if subject.endswith("s") else "'s")
        return subject


def standalone_sentences(title: str, text: str, skipped: Skipped) -> Iterator[Sentence]:
    """The clean sentences of a tidied text.

    An opening pronoun is replaced where the sentence before has the article's topic as its subject. Where it
    may mean something else, the two sentences stay together.
    """
    topic = _Topic(title, text)
    held: str | None = None
    subject: str | None = None
    # The last sentence, while its subject has not been looked for.
    unparsed: tuple[str, bool] | None = None
    for place, sentence in enumerate(split_sentences(text)):
        flaw = _flaw(sentence)
        pronoun = None if _EMPTY_IT.match(sentence) else _PRONOUN.match(sentence)
        if not pronoun:
            unparsed = (sentence, place == 0)
        elif not flaw:
            if unparsed:
                subject, unparsed = topic.as_subject_of(*unparsed), None
            if name := topic.in_place_of(pronoun[1], subject or title) if subject or place == 0 else None:
                sentence, subject = f"{capitalised(name)} {sentence[pronoun.end() :]}", subject or title
            elif held and len(held) + len(sentence) < _LONGEST:
                held, subject = f"{held} {sentence}", None
                continue
            else:
                flaw, subject = "pronoun with nothing to refer to", None
        if held:
            yield Sentence(held, topic.named_in(held))
        held = None if flaw else sentence
        if flaw:
            skipped[flaw] += 1
    if held:
        yield Sentence(held, topic.named_in(held))
