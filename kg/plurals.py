"""English plurals. Only a word that looks like a regular plural costs a dictionary look-up."""

from collections.abc import Mapping
from functools import cache

_IRREGULAR = dict(
    pair.split(":")
    for pair in str.split("""
    men:man women:woman children:child people:person feet:foot teeth:tooth geese:goose mice:mouse lice:louse
    oxen:ox cacti:cactus fungi:fungus larvae:larva policemen:policeman firemen:fireman fishermen:fisherman
    snowmen:snowman businessmen:businessman gentlemen:gentleman knives:knife leaves:leaf loaves:loaf
    shelves:shelf wolves:wolf calves:calf halves:half scarves:scarf hooves:hoof thieves:thief wives:wife
    lives:life elves:elf bookshelves:bookshelf penknives:penknife skis:ski taxis:taxi kiwis:kiwi
    bikinis:bikini saris:sari salamis:salami zucchinis:zucchini chilis:chili chilies:chili menus:menu
    emus:emu tutus:tutu buses:bus glasses:glass lenses:lens axes:axe bases:base quizzes:quiz cookies:cookie
    """)
)
_IRREGULAR_OF: dict[str, list[str]] = {}
for _plural, _singular in _IRREGULAR.items():
    _IRREGULAR_OF.setdefault(_singular, []).append(_plural)

# These have no singular, or their singular is another thing.
_UNCHANGED = frozenset(
    str.split("""
    scissors shears pliers tongs tweezers clippers bellows binoculars goggles sunglasses eyeglasses
    spectacles jeans pants trousers shorts tights leggings overalls coveralls pajamas pyjamas underpants
    sweatpants briefs slacks suspenders clothes headphones earphones earmuffs handcuffs stairs bleachers
    fries lens series species news means goods thanks gas canvas atlas bias alias christmas thermos
    rhinoceros cosmos chaos asbestos molasses measles diabetes rabies herpes biceps triceps forceps
    billiards checkers physics mathematics economics politics electronics athletics gymnastics aerobics
    ethics mechanics optics genetics statistics headquarters barracks crossroads gallows outdoors indoors
    mars wales texas athens yes as has was does its
    """)
)
_BEFORE_EYEWEAR = frozenset({"", "sun", "eye", "reading", "safety", "dark", "opera", "field", "3d", "of"})
_UNCHANGED_NAMES = frozenset({"united states", "united nations", "los angeles", "las vegas"})


@cache
def _lemmas() -> Mapping[str, str]:
    from simplemma.strategies import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary("en")


def plurals(word: str) -> list[str]:
    """The forms that the plural of a word may take."""
    forms = [f"{word}s", *_IRREGULAR_OF.get(word, ())]
    if word.endswith(("s", "x", "z", "ch", "sh", "o")):
        forms.append(f"{word}es")
    elif word.endswith("y"):
        forms.append(f"{word[:-1]}ies")
    return forms


def singular(phrase: str) -> str:
    """A lower-case phrase with its last word in the singular. Unknown words stay as they are."""
    front, space, word = phrase.rpartition(" ")
    if word in _UNCHANGED or phrase in _UNCHANGED_NAMES:
        return phrase
    if word == "glasses" and front.rpartition(" ")[2] in _BEFORE_EYEWEAR:
        return phrase
    if word in _IRREGULAR:
        return front + space + _IRREGULAR[word]
    if len(word) < 4 or word[-1] != "s" or word[-2] in "sui'" or not word.isascii():
        return phrase
    lemma = _lemmas().get(word)
    return front + space + lemma if lemma and word in plurals(lemma) else phrase
