"""Putting a triple into a sentence."""

import re
from collections.abc import Callable
from functools import lru_cache

from . import english

_ON = english.word_set(
    """
    beach bed board boat bus ceiling coast computer counter desk desktop earth face farm floor ground head
    highway internet island lawn moon mountain plate road roof shelf ship shore sidewalk stage street table
    television train wall
    """
)
_FIXED_PLACES = {
    "home": "at home",
    "school": "at school",
    "work": "at work",
    "outdoors": "outdoors",
    "indoors": "indoors",
    "earth": "on earth",
    "ground": "on the ground",
    "sky": "in the sky",
}
_CLAUSE = re.compile(r"(?:you|i|it|he|she|we|they|there|someone) ")


def _thing(term: str) -> str:
    """`a spoon`, `water`, `France`."""
    import simplemma

    words = term.split()
    if len(words) < 3 and simplemma.lemmatize(words[-1], "en") == words[-1].capitalize():
        return term.title()
    return english.noun_phrase(term)


def _activity(term: str) -> str:
    """`eating dinner`, or a thing if the term is no verb."""
    doing = english.gerund(term)
    return doing if doing != term or english.is_gerund(term.partition(" ")[0]) else _thing(term)


def _aim(term: str) -> str:
    return f"to {term}" if term.partition(" ")[0] in english.VERBS else _thing(term)


def _place(term: str) -> str:
    if term in _FIXED_PLACES or term.partition(" ")[0] in english.PREPOSITIONS:
        return _FIXED_PLACES.get(term, term)
    return f"{'on' if english.head_word(term) in _ON else 'in'} {_thing(term)}"


def _kind(term: str) -> str:
    if term.partition(" ")[0] in english.FUNCTION_WORDS or re.match("(?:kind|type|sort|form) of ", term):
        return _thing(term)
    return f"a kind of {term}"


Form = Callable[[str], str]
_word: Form = str

# The form of the start, the words between (singular|plural), and the form of the end.
_PATTERNS: dict[str, tuple[Form, str, Form]] = {
    "IsA": (_thing, "is|are", _kind),
    "InstanceOf": (str.title, "is", _thing),
    "InheritsFrom": (_thing, "is|are", _kind),
    "DefinedAs": (_thing, "is|are defined as", _thing),
    "UsedFor": (_thing, "is|are used for", english.gerund),
    "CapableOf": (_thing, "can", _word),
    "AtLocation": (_thing, "can be found", _place),
    "LocatedNear": (_thing, "is|are often near", _thing),
    "LocationOfAction": (_thing, "is|are a place for", english.gerund),
    "HasProperty": (_thing, "is|are", _word),
    "HasA": (_thing, "has|have", _thing),
    "HasMember": (_thing, "includes|include", _thing),
    "PartOf": (_thing, "is|are part of", _thing),
    "MadeOf": (_thing, "is|are made of", _word),
    "ReceivesAction": (_thing, "can be", english.participle),
    "CreatedBy": (_thing, "is|are created by", _activity),
    "SymbolOf": (_thing, "is|are a symbol of", _word),
    "Desires": (_thing, "wants|want", _aim),
    "DesireOf": (_thing, "wants|want", _aim),
    "CausesDesire": (_activity, "can make you want", _aim),
    "Causes": (_activity, "can lead to", _activity),
    "HasSubevent": (_activity, "can involve", _activity),
    "HasFirstSubevent": (_activity, "starts|start with", _activity),
    "HasLastSubevent": (_activity, "ends|end with", _activity),
    "HasPrerequisite": (_activity, "requires|require", _activity),
    "Entails": (_activity, "entails|entail", _activity),
    "MotivatedByGoal": (_activity, "is|are done for the sake of", _activity),
    "ObstructedBy": (_activity, "can be prevented by", _activity),
    "MannerOf": ("to {}".format, "is one way", "to {}".format),
    "NotIsA": (_thing, "is|are not", _kind),
    "NotUsedFor": (_thing, "is|are not used for", english.gerund),
    "NotCapableOf": (_thing, "cannot", _word),
    "NotHasProperty": (_thing, "is|are not", _word),
    "NotHasA": (_thing, "does|do not have", _thing),
    "NotMadeOf": (_thing, "is|are not made of", _word),
    "NotDesires": (_thing, "does|do not want", _aim),
    "RelatedTo": (_word, "is|are related to", _word),
    "SimilarTo": (_word, "is|are similar to", _word),
    "Synonym": (_word, "is another word for", _word),
    "Antonym": (_word, "is the opposite of", _word),
    "DistinctFrom": (_word, "is|are not the same as", _word),
    "HasContext": (_word, "is a word used in the context of", _word),
    "FormOf": (_word, "is a form of the word", _word),
    "DerivedFrom": (_word, "shares a root with", _word),
    "EtymologicallyRelatedTo": (_word, "shares its origin with", _word),
    "EtymologicallyDerivedFrom": (_word, "comes from the word", _word),
    "dbpedia/genre": (str.title, "belongs to the genre", _word),
    "dbpedia/genus": (_thing, "belongs|belong to the genus", str.title),
    "dbpedia/occupation": (str.title, "works as", _thing),
    "dbpedia/product": (str.title, "makes", _word),
    "dbpedia/influencedBy": (str.title, "was influenced by", str.title),
    "dbpedia/field": (str.title, "works in the field of", _word),
    "dbpedia/knownFor": (str.title, "is known for", _word),
    "dbpedia/language": (str.title, "uses the language", str.title),
    "dbpedia/capital": (str.title, "has the capital", str.title),
    "dbpedia/leader": (str.title, "is led by", str.title),
}
# For an end that is a clause of its own: "you feel full".
_BEFORE_A_CLAUSE = {
    "Causes": "can mean that",
    "HasSubevent": "can mean that",
    "HasFirstSubevent": "starts when",
    "HasLastSubevent": "ends when",
    "HasPrerequisite": "requires that",
    "MotivatedByGoal": "happens because",
}


@lru_cache(maxsize=1 << 17)
def _formed(form: Form, term: str) -> str:
    return form(term)


@lru_cache(maxsize=1 << 16)
def _opening(form: Form, term: str, link: str) -> str:
    subject = _formed(form, term)
    verb, space, rest = link.partition(" ")
    # "Eating apples is", but "Apples are".
    plural = english.is_plural(subject) and not english.is_gerund(subject.partition(" ")[0])
    return f"{english.capitalised(subject)} {verb.split('|')[-plural]}{space}{rest}"


def sentence_for(start: str, relation: str, end: str, *, in_english: bool = True) -> str:
    """`spoon UsedFor stir` gives `A spoon is used for stirring.` Only English terms are inflected."""
    start_form, link, end_form = _PATTERNS.get(relation) or (_word, f"has the relation {relation} to", _word)
    if not in_english:
        start_form = end_form = _word
    elif relation in _BEFORE_A_CLAUSE and _CLAUSE.match(end):
        link, end_form = _BEFORE_A_CLAUSE[relation], _word
    return f"{_opening(start_form, start, link)} {_formed(end_form, end)}."


def comparison(start: str, phrase: str, end: str) -> str:
    """`car`, `be faster than`, `bike` gives `A car is faster than a bike.`"""
    link = f"is|are {phrase[3:]}" if phrase.startswith("be ") else f"can {phrase}"
    return f"{_opening(_thing, start, link)} {_formed(_thing, end)}."
