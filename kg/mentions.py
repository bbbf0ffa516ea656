"""Finding the concepts that sentences mention: by name or alias, of one word or several, singular or plural.

All the words of a batch walk a trie together, one array operation per word of the longest name.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from .arrow import pc
from .names import bare_name
from .plurals import plurals
from .records import Concept
from .store import Store

# Words that may name a concept, but far more often are only the grammar of a sentence.
_FUNCTION_WORDS = frozenset(
    str.split("""
    a about after all also an and another any are as at back be been before being both but by can cause come
    could did do does down each even find for form from get give go good had has have he her here his how i
    if in into is it its just keep kind like likely made make many may me mean might more most much must my
    need no not of off often on one only or other our out over own part put related same saw see she should
    so some something such take than that the their them then there these they thing this those to too two
    type under up us use used usually very want was way we well were what when where which while who will
    with would you your
    """)
)


def _words(texts: pa.Array) -> pa.ListArray:
    spaced = pc.replace_substring_regex(pc.utf8_lower(texts), r"[^\pL\pN\pM ]+", " ")
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(spaced))


def _phrases(concepts: Iterable[Concept]) -> dict[tuple[str, ...], set[str]]:
    """The names that each run of words stands for."""
    spellings = [
        (spelling, concept.name, spelling == bare_name(concept.name))
        for concept in concepts
        for spelling in (concept.name, *concept.aliases)
        if spelling == bare_name(spelling)
    ]
    split = _words(pa.array([spelling for spelling, _, _ in spellings], pa.string())).to_pylist()
    # A name outranks another concept's alias, and either outranks a plural: "glasses" are not "glass".
    ranked: dict[tuple[str, ...], dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (*front, last), (_, name, is_name) in zip(split, spellings, strict=True):
        for form in (last, *plurals(last)) if last.isalpha() and (front or len(last) > 1) else (last,):
            ranked[(*front, form)][2 * (form != last) + (not is_name)].add(name)
    return {
        words: names[min(names)]
        for words, names in ranked.items()
        if (phrase := " ".join(words)) not in _FUNCTION_WORDS and len(phrase.encode()) > 1
    }


class MentionFinder:
    """The longest name wins where one holds another; a word with several senses mentions each of them."""

    def __init__(self, concepts: Iterable[Concept]) -> None:
        phrases = _phrases(concepts)
        names = sorted({name for meanings in phrases.values() for name in meanings})
        numbers = {name: number for number, name in enumerate(names)}
        words = {word: number for number, word in enumerate({word for phrase in phrases for word in phrase})}
        steps: dict[int, int] = {}  # node * number of words + word -> next node
        meanings: dict[int, list[int]] = {}
        for phrase, meant in phrases.items():
            node = 0
            for word in phrase:
                node = steps.setdefault(node * len(words) + words[word], len(steps) + 1)
            meanings[node] = [numbers[name] for name in meant]
        self._names = pa.array(names, pa.string())
        self._vocabulary = pa.array(list(words), pa.string())
        self._steps = np.array(sorted(steps), np.int64)
        self._next_node = np.array([steps[step] for step in self._steps.tolist()], np.int64)
        self._meanings = pa.array(
            [meanings.get(node, []) for node in range(len(steps) + 1)], pa.list_(pa.int64())
        )
        self._ends_a_name = pc.list_value_length(self._meanings).to_numpy() > 0

    @classmethod
    def for_store(cls, store: Store, concepts: Iterable[Concept] = ()) -> Self:
        """Finds the everyday concepts that ship with kbground, the store's visible ones and the given ones.

        The rest of the store is left out so that the edges do not depend on how far an earlier run got.
        """
        from .starter import everyday_concepts

        return cls([*everyday_concepts(), *store.concepts(visible=True), *concepts])

    def find(self, sentences: Sequence[str]) -> list[list[str]]:
        """The names that each sentence mentions, sorted."""
        return self._mentions(
            pa.array(sentences, pa.string()), pa.nulls(len(sentences), pa.string())
        ).to_pylist()

    def annotate(self, facts: pa.Table) -> pa.Table:
        """The facts with `mentions` filled in. Words that stand for a fact's own concept are no mention."""
        mentions = self._mentions(facts["sentence"].combine_chunks(), facts["concept"].combine_chunks())
        return facts.set_column(facts.column_names.index("mentions"), "mentions", mentions)

    def _matches(self, sentences: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The sentence and the trie node of each match that no other match holds."""
        split = _words(sentences)
        # A last, unknown word stops every walk.
        words = np.append(pc.index_in(split.flatten(), self._vocabulary).fill_null(-1).to_numpy(), -1)
        rows = np.append(pc.list_parent_indices(split).to_numpy(), -1)
        match_node, match_end = np.zeros((2, len(words)), np.int64)
        starts = np.flatnonzero(words >= 0)
        nodes, length = np.zeros(len(starts), np.int64), 0
        while len(starts):
            steps = nodes * len(self._vocabulary) + words[starts + length]
            places = self._steps.searchsorted(steps).clip(max=len(self._steps) - 1)
            known = self._steps[places] == steps
            starts, nodes, length = starts[known], self._next_node[places[known]], length + 1
            whole = self._ends_a_name[nodes]
            match_node[starts[whole]], match_end[starts[whole]] = nodes[whole], starts[whole] + length
            goes_on = (words[starts + length] >= 0) & (rows[starts + length] == rows[starts])
            starts, nodes = starts[goes_on], nodes[goes_on]
        kept = np.diff(np.maximum.accumulate(match_end), prepend=0) > 0
        return rows[kept], match_node[kept]

    def _mentions(self, sentences: pa.Array, own_concepts: pa.Array) -> pa.ListArray:
        rows, nodes = self._matches(sentences)
        meanings = self._meanings.take(nodes)
        names, matches = meanings.flatten().to_numpy(), pc.list_parent_indices(meanings).to_numpy()
        own = pc.index_in(own_concepts, self._names).fill_null(-1).to_numpy()
        names_own = np.zeros(len(rows), bool)
        names_own[matches[names == own[rows[matches]]]] = True
        pairs = np.sort((rows[matches] << 32 | names)[~names_own[matches]])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        offsets = (pairs >> 32).searchsorted(np.arange(len(sentences) + 1)).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, self._names.take(pairs & 0xFFFFFFFF))
