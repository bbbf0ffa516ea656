"""From articles to facts: which concept an article is about, and how far each sentence is trusted."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ...kg import Concept, bare_name, concept_name
from ...kg.records import MAX_NAME_LENGTH
from ..batches import Row, Skipped
from ..english import capitalised
from ..licenses import WIKIPEDIA
from ..senses import ANIMALS, Senses, shipped_senses
from .article import Article, Redirect, text_needed
from .prose import standalone_sentences, tidy

_DISAMBIGUATION = re.compile(
    r"[^\n.]{0,150}\b(?:(?:may|can|might|could) (?:also )?(?:refer to|stand for)\b"
    r"|(?:mean|means|be|refers to|meanings|things)[^\n.]{0,40}: *(?:\n|$))"
)
_NOT_A_TOPIC = re.compile(
    r"Lists? of |(?:Category|Template|File|Image|Wikipedia|Help|Portal|Module|MediaWiki|Draft|Talk|User):\S"
)
# What an article's title or first sentence calls a subject that is no thing to point at.
_NO_THINGS = (
    "colou?r|country|city|town|village|commune|municipality|river|band|movie|film|album|song|single|novel"
    "|comic strip|(?:tv|television) series|company|surname|language|character|singer|rapper|radiation|unit"
    "|protocol|sports?|terminology|phrase|symbolism"
)
_DEFINED_AS = (
    r"\b(?:is|was|are|were) (?:an?|the|one of the) (?:(?:form|type|kind|group) of )?"
    r"(?:(?!of |for |in |that |which |with |used )[\w'-]+,? ){{0,4}}?"
    r"({0})(?:[.,]| (?:in|of|by|from|that|with|and|for|which|who|\w+ed|written)\b)"
    r"|^[^.(]*\([^()]*\b(?:{0})\)\."
)
_IS_NO_THING, _IS_ANIMAL = (re.compile(_DEFINED_AS.format(nouns)) for nouns in (_NO_THINGS, ANIMALS))
_QUALIFIER = re.compile(r" \([^()]*\)$")
_LEAD = 1500
# The least likeness to a thing's profile that makes an article about it.
_ALIKE_IF_DOUBTFUL = 0.04
_ALIKE = 0.025
_ALIKE_IF_QUALIFIED = 0.09


def trust(place: int, on_topic: bool) -> float:
    """An article opens with what its subject is, and drifts into history and detail."""
    by_place = 0.8 if place == 0 else 0.6 if place < 8 else 0.4 if place < 20 else 0.3
    return by_place if on_topic else round(by_place * 0.7, 2)


def is_disambiguation(article: Article) -> bool:
    return (
        article.is_disambiguation
        or article.title.endswith("(disambiguation)")
        or _DISAMBIGUATION.match(article.text.lstrip()) is not None
    )


def thing_described(title: str, text: str, senses: Senses) -> str | None:
    """The thing that an article is about, among those that go by its title."""
    name = concept_name(title)
    things = senses.meanings(name)
    if not things:
        return None
    qualified = name != bare_name(name)
    if name in things and (qualified or not senses.knows(name)):
        return name
    if qualified:
        needed = _ALIKE_IF_QUALIFIED
    elif senses.is_doubtful(name):
        needed = _ALIKE_IF_DOUBTFUL
    else:
        # `Garlic` needs no proof, but `Bowls` and `Skillet` do.
        needed = 0 if title in map(capitalised, things) else _ALIKE
    definition = f"{title}. {text[:400].partition('. ')[0]}.".lower()
    # A rubber band is a band.
    if (kind := _IS_NO_THING.search(definition)) and kind[1] != name.rpartition(" ")[2]:
        return None
    if senses.is_doubtful(name) and _IS_ANIMAL.search(definition):
        things = [thing for thing in things if senses.is_kind_of(thing, ANIMALS)]
    ranked = [(senses.likeness(name, f"{title}. {text[:_LEAD]}", thing), thing) for thing in things]
    return max(ranked)[1] if ranked and max(ranked)[0] >= needed else None


def _concept_of(title: str, text: str, senses: Senses) -> str:
    """Orange, the colour, may not keep a name that belongs to the fruit."""
    name = concept_name(title)
    return thing_described(title, text, senses) or (
        f"{name} (other sense)" if name in senses.meanings(name) else name
    )


class _Filed(NamedTuple):
    title: str
    concept: str


# A title that a shipped thing shares may or may not be that thing, so its redirects wait for its article.
Waiting = Redirect | _Filed


def article_facts(
    pages: Iterable[Article | Redirect], max_sentences: int, skipped: Skipped
) -> Iterator[Row | Concept]:
    """The facts of each article, and a concept with an alias for each redirect."""
    waiting: list[Waiting] = []
    for record in page_records(pages, max_sentences, skipped):
        if isinstance(record, Waiting):
            waiting.append(record)
        else:
            yield record
    yield from waiting_aliases(waiting, skipped)


def page_records(
    pages: Iterable[Article | Redirect], max_sentences: int, skipped: Skipped
) -> Iterator[Row | Concept | Waiting]:
    """What each page gives by itself."""
    senses = shipped_senses()
    for page in pages:
        if not concept_name(page.title) or len(page.title) > MAX_NAME_LENGTH - 20:
            skipped["malformed record"] += 1
        elif _NOT_A_TOPIC.match(page.title):
            skipped["list or page that is no article"] += 1
        elif isinstance(page, Redirect):
            target = concept_name(page.target)
            if senses.meanings(target):
                yield page
            else:
                yield from _alias(page, target, skipped)
        elif is_disambiguation(page):
            skipped["disambiguation page"] += 1
        else:
            text = tidy(page.text[: text_needed(max_sentences)])
            concept = _concept_of(page.title, text, senses)
            if senses.meanings(concept_name(page.title)):
                yield _Filed(page.title, concept)
            yield from rows_of(page._replace(text=text), concept, max_sentences, skipped)


def waiting_aliases(waiting: Sequence[Waiting], skipped: Skipped) -> Iterator[Concept]:
    filed = {record.title: record.concept for record in waiting if isinstance(record, _Filed)}
    for record in waiting:
        if isinstance(record, Redirect):
            yield from _alias(record, filed.get(record.target), skipped)


def rows_of(article: Article, concept: str, max_sentences: int, skipped: Skipped) -> list[Row]:
    """The facts of an article whose text is tidy."""
    sentences = standalone_sentences(_QUALIFIER.sub("", article.title), article.text, skipped)
    rows = [
        Row(concept, sentence, trust(place, on_topic), WIKIPEDIA, article.url)
        for place, (sentence, on_topic) in enumerate(islice(sentences, max_sentences))
    ]
    if not rows:
        skipped["article with no usable sentence"] += 1
    elif len(rows) == max_sentences and next(sentences, None):
        skipped[f"rest of an article, after {max_sentences} sentences"] += 1
    return rows


def _alias(redirect: Redirect, target: str | None, skipped: Skipped) -> Iterator[Concept]:
    alias = concept_name(redirect.title)
    if (
        not target
        or len(target) > MAX_NAME_LENGTH
        or _NOT_A_TOPIC.match(redirect.target)
        or target.endswith("(disambiguation)")
    ):
        skipped["redirect to no usable article"] += 1
    elif alias == bare_name(alias) and shipped_senses().meanings(alias):
        # Wikipedia sends "Table lamp" to "Light fixture"; the vocabulary knows better what its words mean.
        skipped["redirect from a visible thing's name"] += 1
    elif alias != target:
        yield Concept(name=target, aliases=(alias,))
