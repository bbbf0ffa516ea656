"""Filing a source's terms under the shipped object vocabulary, in the right sense.

What the starter facts say about a thing is its profile. A term is that thing if its context shares the
profile's words (Lesk's method), with each word weighted by how few profiles hold it.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from ..kg import Concept, Fact, bare_name
from ..kg.records import merge_concepts
from ..kg.starter import starter_entries, starter_vocabulary
from .english import FUNCTION_WORDS, VERBS, word_set

# Names of things that are just as often something else. Model-written.
_AMBIGUOUS = word_set(
    """
    amp band banger bar bass bat battery bill binder birdie bit blind block board bolt boot bow box bug
    builder bulb cab cabinet can cane cap cart case cell charger chest chick chip club coach console cooler
    cop counter crane crisp date deck denim digger dish dock doe dolly drake drive ensign fan fawn fencing
    fiddle file flat float fly folder frame globe grand guard guy hack head hog hood hoover horn iron jack
    jam jet jumper key kid kirk kit kiwi lead level lift light lime log mac mail marker mask mat meter mike
    mixer mobile mole monitor mount mouse nail net notebook nut orange organ pack pad palm pen pick pickup
    pilot pin pine pipe pitcher plane plant plate player plug pool pop port post pot press pump purse rack
    racket ram range remote rig ring rock roll rose router ruler runner saw scale screen seal seat semi set
    shade shell sign signal sink skate sledge slide sole speaker spring squash stall stand steer stick stock
    stool sub suit swing switch table tablet tank tap tape terminal tie tin toast top torch tower track
    trailer train trainer trunk tube turkey vacuum vessel washer watch well
    """
)
ANIMALS = "animal|mammal|bird|fish|insect|reptile|rodent|amphibian|pet|primate|ape|canine|feline|cat|bear"
# Trivia often names the other sense: the mouse on a desk is called after the rodent.
_TRIVIA = frozenset({"RelatedTo", "HasOrigin", "CreatedBy"})
_KNOWN_WORDS = 25
_WORD = re.compile(r"[a-z]{3,}")
_ENDING = re.compile(r"(?<=...)(?:ies|ing|ed|es|(?<!s)s|e|y)$")


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    stem = _ENDING.sub("", word)
    return stem[:-1] if stem[-1] == stem[-2] else stem


def stems(text: str) -> list[str]:
    return [_stem(word) for word in _WORD.findall(text.lower()) if word not in FUNCTION_WORDS]


class Senses:
    def __init__(self, concepts: Iterable[Concept], facts: Iterable[Fact]) -> None:
        concepts = list(concepts)
        self._meanings: dict[str, list[str]] = defaultdict(list)
        self._profiles: dict[str, Counter[str]] = {}
        self._kinds: dict[str, set[str]] = defaultdict(set)
        for concept in concepts:
            for spelling in (concept.name, *concept.aliases):
                self._meanings[spelling].append(concept.name)
            self._profiles[concept.name] = Counter(stems(" ".join((concept.name, *concept.aliases))))
        for fact in facts:
            if fact.concept and fact.relation not in _TRIVIA:
                self._profiles[fact.concept].update(stems(f"{fact.sentence} {fact.object}"))
            if fact.concept and fact.relation == "IsA":
                self._kinds[fact.concept].update(stems(fact.object or ""))
        spread = Counter(word for profile in self._profiles.values() for word in profile)
        self._rarity = {word: math.log(len(concepts) / count) for word, count in spread.items()}
        self._unseen = math.log(len(concepts))

    def meanings(self, name: str) -> list[str]:
        """The things with this name or alias. The bare word of `orange (fruit)` counts too."""
        return self._meanings.get(name) or self._meanings.get(bare_name(name), [])

    def knows(self, thing: str) -> bool:
        """Whether enough is known of a thing to tell it from its namesakes."""
        return len(self._profiles[thing]) >= _KNOWN_WORDS

    def bears_out(self, thing: str, other: str) -> bool:
        """Whether the words that matter in `other` are in the thing's profile."""
        weights = {word: self._rarity.get(word, self._unseen) for word in stems(other)}
        return 2 * sum(weights[word] for word in weights.keys() & self._profiles[thing].keys()) > sum(
            weights.values()
        )

    def is_kind_of(self, thing: str, kinds: str) -> bool:
        """Whether the thing is said to be one of these kinds."""
        return not self._kinds[thing].isdisjoint(stems(kinds))

    def is_doubtful(self, name: str) -> bool:
        """Whether the word alone leaves open which thing is meant, if any."""
        meanings = self.meanings(name)
        return name in _AMBIGUOUS or (
            name not in meanings and (len(meanings) > 1 or name == bare_name(meanings[0]))
        )

    def for_term(self, name: str) -> str:
        """The thing that a word means when nothing else is known of it; else the word."""
        meanings = self.meanings(name)
        return name if not meanings or name in meanings or self.is_doubtful(name) else meanings[0]

    def for_triple(self, name: str, other: str) -> tuple[str, bool]:
        """The concept for a term that is related to `other`, and whether the sense is sure."""
        meanings = self.meanings(name)
        if not meanings or not self.is_doubtful(name):
            return self.for_term(name), True
        words = set(stems(other)) - set(stems(name))
        supported = sorted(
            (sum(self._profiles[thing][word] for word in words), thing)
            for thing in meanings
            if words and self.bears_out(thing, other)
        )
        # One passing use of a verb is no evidence: a computer's mouse "runs" on batteries.
        too_few = int(other in VERBS)
        if supported and supported[-1][0] > max([too_few, *(uses for uses, _ in supported[:-1])]):
            return supported[-1][1], True
        return name, False

    def likeness(self, name: str, text: str, thing: str) -> float:
        """The cosine of a text and a thing's profile, leaving aside the name that they are known to share."""
        shared = set(stems(bare_name(name)))
        first, second = (
            self._vector(counts, shared) for counts in (Counter(stems(text)), self._profiles[thing])
        )
        return sum(weight * second.get(word, 0) for word, weight in first.items())

    def _vector(self, counts: Counter[str], without: set[str]) -> dict[str, float]:
        weights = {
            word: (1 + math.log(count)) * self._rarity.get(word, self._unseen)
            for word, count in counts.items()
            if word not in without
        }
        length = math.hypot(*weights.values()) or 1
        return {word: weight / length for word, weight in weights.items()}


def senses_with(concepts: Iterable[Concept]) -> Senses:
    """The shipped things and further ones, of which only the names are known."""
    things = merge_concepts([*starter_vocabulary(), *concepts])
    return Senses(things.values(), (entry.fact for entry in starter_entries()))


@cache
def shipped_senses() -> Senses:
    return senses_with(())
