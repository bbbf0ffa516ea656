"""A phrase as the default model reads it: encoded tokens, their parsed roles, and its clues.

A *clue* is a run of content words, such as "red bowl" or "woman". The model learns whether each describes the
object itself or something near it, so a wrong parse costs little. Clue 0 is the whole phrase.
"""

from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from ...colours import NAMES, colours_meant
from ...groups import Group, group_named
from ...parser import Parse, Role, Word, parse
from ...parser_words import DIRECTIONS, GENERIC

CLUES = 5
SIDES = ("left", "right", "top", "bottom", "front", "back", "middle")
TAGS = len(Role) + 3 + len(SIDES) + 2
SUMMARY = 2 * len(SIDES) + 4

_ROLES = {role: number for number, role in enumerate(Role)}
_CONTENT = {Role.SUBJECT, Role.COLOUR, Role.SIZE, Role.OBJECT, Role.ATTRIBUTE}
_TELLING = {Role.SUBJECT, Role.COLOUR, Role.OBJECT}
_LEAD_WORDS = 4


@dataclass(frozen=True, slots=True)
class Phrase:
    text: str
    encoding: np.ndarray  # (width,)
    states: np.ndarray  # (tokens, width), float16
    tags: np.ndarray  # (tokens, TAGS), bool
    summary: np.ndarray  # (SUMMARY,): sides named, the side counted from, the rank, and three flags
    clues: list[str]
    clue_tokens: np.ndarray  # (tokens, CLUES), bool
    lead_tokens: np.ndarray  # (tokens, CLUES), bool: the words before a clue, which say how it relates
    clue_signs: np.ndarray  # (CLUES,): -1 where negated, 0 where there is no clue
    clue_colours: np.ndarray  # (CLUES, colours)
    cue_shares: np.ndarray  # subject, location, context: how much of the phrase the parser gives to each
    group: Group | None  # The kind or use, if the phrase names nothing else.


def read_phrase(text: str, states: np.ndarray, tokenizer: Tokenizer) -> Phrase:
    parsed = parse(text)
    words = parsed.words
    starts = np.array([start if end else -1 for start, end in tokenizer.encode(text).offsets])[:, None]
    spans = np.array([(word.start, word.end) for word in words]).reshape(-1, 2)
    in_word = (starts >= spans[:, 0]) & (starts < spans[:, 1])

    tags = np.zeros((len(words), TAGS), bool)
    for row, word in enumerate(words):
        tags[row, [_ROLES[word.role], len(Role) + min(word.entity, 2)]] = True
        if word.text in DIRECTIONS:
            tags[row, len(Role) + 3 + SIDES.index(DIRECTIONS[word.text])] = True
        tags[row, -2:] = word.negated, word.text in GENERIC

    runs = _clue_runs(words)
    own, lead = np.zeros((2, len(words), CLUES), bool)
    signs, colours = np.zeros(CLUES, np.float32), np.zeros((CLUES, len(NAMES)), np.float32)
    own[:, 0], signs[0] = True, 1
    colours[0] = colours_meant([word.text for word in words if not word.negated])
    for slot, run in enumerate(runs, 1):
        own[run.start : run.stop, slot] = True
        lead[max(0, run.start - _LEAD_WORDS) : run.start, slot] = True
        signs[slot] = -1 if words[run.start].negated else 1
        colours[slot] = colours_meant([words[row].text for row in run])

    mean = states.mean(axis=0, dtype=np.float32)
    return Phrase(
        text=text,
        encoding=mean / np.linalg.norm(mean),
        states=states,
        tags=in_word @ tags,
        summary=_summary(parsed),
        clues=[text, *(" ".join(words[row].text for row in run) for run in runs)],
        clue_tokens=in_word @ own,
        lead_tokens=in_word @ lead,
        clue_signs=signs,
        clue_colours=colours,
        cue_shares=_cue_shares(words),
        group=group_named(parsed),
    )


def _clue_runs(words: tuple[Word, ...]) -> list[range]:
    runs: list[range] = []
    for row, word in enumerate(words):
        if word.role not in _CONTENT or word.text in GENERIC:
            continue
        previous = words[row - 1]
        if (
            runs
            and runs[-1].stop == row
            and (previous.entity, previous.negated) == (word.entity, word.negated)
        ):
            runs[-1] = range(runs[-1].start, row + 1)
        else:
            runs.append(range(row, row + 1))

    def worth(run: range) -> tuple[bool, bool, int]:
        coloured = bool(colours_meant([words[row].text for row in run]).any())
        return coloured, any(words[row].role in _TELLING for row in run), run.start

    return sorted(sorted(runs, key=worth)[-(CLUES - 1) :], key=lambda run: run.start)


def _cue_shares(words: tuple[Word, ...]) -> np.ndarray:
    placed = any(word.role in (Role.LOCATION, Role.SIZE) and not word.entity for word in words)
    related = any(word.entity for word in words)
    shares = np.array([1, 0.15 + 0.85 * placed, 0.15 + 0.85 * related], np.float32)
    return shares / shares.sum()


def _summary(parsed: Parse) -> np.ndarray:
    rank, origin = parsed.ordinal or (0, None)
    return np.array(
        [
            *(side in parsed.location for side in SIDES),
            *(side == origin for side in SIDES),
            rank,
            parsed.generic,
            bool(parsed.chain),
            bool(parsed.purpose),
        ],
        np.float32,
    )
