"""Phrases that name only a kind or a use, such as "fruit" or "things to cut with": the graph lists what fits.

The network puts a typical member far ahead of the others.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from ..kg import concept_name
from ..retrieval.words import words
from .parser import Parse, Role
from .parser_words import GENERIC
from .scene import CONFIDENT_LOGIT, Scene
from .things import Thing, ThingTable

Group = tuple[str, str]  # A relation, and a word of its object.

# "Things to eat with" are used for eating, and "things to eat" are not.
_OF_TOOLS = {"with", "for", "used"}
_INSTRUMENTAL = {*_OF_TOOLS, "from", "on", "in"}
_known: WeakKeyDictionary[ThingTable, list[set[Group]]] = WeakKeyDictionary()


def in_group(scene: Scene, group: Group | None, best: int) -> np.ndarray:
    """(candidates,) bool: the members of the group, if the `best` candidate is one."""
    members = np.zeros(len(scene.boxes), bool)
    if group:
        for guess in scene.first_guesses:
            sure = scene.given or guess.logit > CONFIDENT_LOGIT or guess.candidate == best
            members[guess.candidate] = bool(sure) and is_member(guess.thing, group)
    return members & members[best]


def group_named(parsed: Parse) -> Group | None:
    telling = [word for word in parsed.words if word.role is not Role.OTHER and word.text not in GENERIC]
    if len(telling) != 1 or telling[0].negated:
        return None
    if telling[0].role is Role.SUBJECT:
        return "IsA", concept_name(telling[0].text)
    return (
        ("UsedFor", telling[0].text) if _INSTRUMENTAL.intersection(parsed.purpose.lower().split()) else None
    )


def asks_for_a_tool(phrase: str) -> bool:
    """A triple does not tell the knife that one cuts with from the board that one cuts on."""
    return not _OF_TOOLS.isdisjoint(words(phrase))


def is_member(thing: Thing, group: Group) -> bool:
    return group in _groups(thing.table)[thing.number]


def _groups(table: ThingTable) -> list[set[Group]]:
    """Each thing's, by its trusted facts."""
    if (groups := _known.get(table)) is None:
        rows = np.concatenate(
            [np.arange(n) + start for start, n in zip(table.starts, table.trusted, strict=False)]
        )
        triples = zip(
            *table.facts.select(["relation", "object"]).take(rows).to_pydict().values(), strict=True
        )
        groups = _known[table] = [_main_groups(islice(triples, count)) for count in table.trusted.tolist()]
    return groups


def _main_groups(triples: Iterable[tuple[str | None, str | None]]) -> set[Group]:
    """One narrow use is not enough: a cup can cut dough, but it is not a thing to cut with."""
    counts: Counter[Group] = Counter()
    for relation, target in triples:
        if group := triple_group(relation, target):
            counts[group] += 2 if relation == "IsA" or target == group[1] else 1
    return {group for group, count in counts.items() if count >= 2}


def triple_group(relation: str | None, target: str | None) -> Group | None:
    """ "IsA citrus fruit" is among the fruit, and "UsedFor drink wine" among the things to drink from."""
    if relation not in ("IsA", "UsedFor") or not target:
        return None
    return relation, target.split()[-1 if relation == "IsA" else 0]
