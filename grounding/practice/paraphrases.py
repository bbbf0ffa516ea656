"""Facts beside requests that ask for them in other words: what the sentence encoder is tuned on."""

import random
import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...kg import concept_name
from ...kg.starter import starter_entries, starter_vocabulary
from ..colours import NAMES
from ..things import nameless
from .cases import Clue, with_clue
from .spatial import any_place

ANYTHING = "anything"

_LOOKS = (
    *NAMES,
    "dark",
    "pale",
    "silver",
    "wooden",
    "striped",
    "shiny",
    "blurry",
    "small",
    "big",
    "tall",
    "tiny",
)


class Paraphrase(NamedTuple):
    thing: str  # ANYTHING for a made-up fact.
    fact: str  # With {} for the thing's name, or "thing".
    request: str
    contrast: str | None = None  # Shared by pairs that differ in a role: "to eat", "to eat with".


@cache
def written_paraphrases() -> tuple[Paraphrase, ...]:
    files = sorted(Path(__file__).with_name("paraphrase_data").glob("*.toml"))
    tables = (tomllib.loads(path.read_text(encoding="utf-8")) for path in files)
    return tuple(
        Paraphrase(thing, *pair) for table in tables for thing, pairs in table.items() for pair in pairs
    )


def _written_contrasts() -> list[Paraphrase]:
    table = tomllib.loads(Path(__file__).with_name("contrasts.toml").read_text(encoding="utf-8"))
    return [
        Paraphrase(*row, contrast=f"written {number}")
        for number, rows in enumerate(table["contrasts"])
        for row in rows
    ]


def all_paraphrases(held_out: Collection[str] = ()) -> list[Paraphrase]:
    """With the starter facts. Facts come as grounding encodes them: without the name of their thing."""
    things = {thing.name: thing for thing in starter_vocabulary()}
    written = (*written_paraphrases(), *_written_contrasts())
    pairs = [pair._replace(fact=pair.fact.replace("{}", "thing").lower()) for pair in written]
    for fact, requests in starter_entries():
        thing = things[fact.concept or ""]
        (gist,) = nameless(thing, [fact.sentence])
        pairs += [Paraphrase(thing.name, gist, words) for words in requests]
    names = set(map(concept_name, held_out))
    unwanted = {name for name, thing in things.items() if names & {name, *thing.aliases}}
    return [pair for pair in pairs if pair.thing not in unwanted]


def cluttered(request: str, landmarks: Sequence[str], rng: random.Random) -> str:
    """The request with looks and a place added, which must not sway which fact it is nearest to."""
    landmark = f"{rng.choice(['', '', rng.choice(_LOOKS)])} {rng.choice(landmarks)}"
    looks, place = rng.choice(_LOOKS), any_place(landmark, rng)
    before, after = rng.choice([(looks, ""), (looks, place), ("", place), ("", place)])
    return with_clue(request, Clue(before, after, 0), rng)
