"""Writes one generated case at a time: by a thing's name, by a starter fact or by a made-up one."""

import random
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import numpy as np

from ...kg import Concept, Fact, Store, bare_name, concept_name
from ...kg.plurals import plurals
from ...kg.starter import starter_entries, starter_facts, starter_vocabulary
from ..cases import Case
from ..colours import ColourMap
from ..groups import triple_group
from ..knowledge import Knowledge
from ..parser import Role, parse
from .cases import Clue, asking, boxes_called, tidy, with_clue
from .colour import colour_clue
from .paraphrases import ANYTHING, written_paraphrases
from .spatial import fractions, spatial_clue

_ABSENT_SHARE = 0.12
_INVENTED_FACTS = 400
_MOVED_FACTS = 150
_PEOPLE = ("person", "man", "woman", "guy", "lady", "girl", "boy", "kid", "child")
_ALL_WORDS = {"something": "things", "thing": "things", "animal": "animals", "vehicle": "vehicles"}
_GROUP_PHRASES = {
    "IsA": "{many}|the {many}|all {many}|every {}|any {}|{}",
    "UsedFor": "things used to {}|things to {} with|everything that is used to {}|objects that you use to {}",
}

Request = tuple[Fact, str]
Requests = dict[str, list[Request]]


class Writer:
    def __init__(
        self,
        layouts: Sequence[Case],
        held_out: Collection[str],
        thumbnail: Callable[[Case], np.ndarray | None],
        rng: random.Random,
    ) -> None:
        self._rng, self._thumbnail = rng, thumbnail
        self._meaning = {
            alias: thing.name for thing in reversed(starter_vocabulary()) for alias in thing.aliases
        }
        self._meaning |= {thing.name: thing.name for thing in starter_vocabulary()}
        self._aliases = {thing.name: thing.aliases for thing in starter_vocabulary()}
        self._held_out = {self._thing(name) for name in held_out}
        self._labels = sorted(self._allowed({box.label or "" for case in layouts for box in case.candidates}))
        self._requests: Requests = {}
        for fact, requests in starter_entries():
            if fact.concept not in self._held_out:
                self._requests.setdefault(fact.concept or "", []).extend((fact, it) for it in requests)
        groups = {
            name: {group for fact, _ in entries if (group := triple_group(fact.relation, fact.object))}
            for name, entries in self._requests.items()
        }
        members = Counter(group for own in groups.values() for group in own)
        self._groups = {name: {group for group in own if members[group] >= 3} for name, own in groups.items()}
        self._members = [
            [name for name, own in groups.items() if group in own]
            for group in sorted(members)
            if members[group] >= 3
        ]

    def named(self, layout: Case) -> Case | None:
        """ "The second cup from the left", "all the cups", or a thing that is not there."""
        rng = self._rng
        if (label := self._pick(layout, several=rng.random() < 0.85)) is None:
            return None
        noun, peers = self._say(label, layout), boxes_called(layout, label)
        if rng.random() < _ABSENT_SHARE / 2:
            missing = rng.choice(self._labels)
            phrase = f"{rng.choice(['the ', 'a ', ''])}{self._say(missing, layout)}"
            return asking(layout, phrase, boxes_called(layout, missing))
        if len(peers) == 1 or rng.random() < 0.08:
            forms = (
                ["the {}", "{}"]
                if len(peers) == 1
                else ["every {}", "a {}", "all the {many}", "{many}", "the {many}"]
            )
            return asking(layout, rng.choice(forms).format(noun, many=_many(noun)), peers)
        if (clue := self._clue(layout, label)) is None:
            return None
        noun = "one" if len(peers) == len(layout.candidates) and rng.random() < 0.3 else noun
        return asking(
            layout, tidy(f"{rng.choice(['the', ''])} {clue.before} {noun} {clue.after}"), [clue.target]
        )

    def grouped(self, layout: Case) -> Case | None:
        """All the objects of one kind or with one use: "vehicles", "things to cut with"."""
        rng = self._rng
        if not layout.image and rng.random() < 0.7:
            # Few real layouts hold several kinds of one group.
            wanted = rng.choice(self._members)
            names = rng.sample(wanted, rng.randint(1, 3)) + rng.sample(list(self._requests), 6)
            boxes = [box.model_copy(update={"label": rng.choice(names[:5])}) for box in layout.candidates]
            layout = layout.model_copy(update={"candidates": boxes})
        groups = [self._groups.get(self._thing(box.label or ""), set()) for box in layout.candidates]
        if not (options := [group for own in groups for group in sorted(own)]):
            return None
        relation, word = group = rng.choice(options)
        forms = _GROUP_PHRASES[relation].split("|")
        phrase = rng.choice(forms).format(word, many=_many(word))
        return asking(layout, phrase, [index for index, own in enumerate(groups) if group in own])

    def reworded(self, case: Case) -> Case | None:
        """A person's phrase, with a request in place of its noun: "the red one on top, something to read"."""
        label = case.candidates[case.targets[0]].label if case.targets else None
        subject = [word for word in parse(case.expression).words if word.role == Role.SUBJECT]
        entries = self._requests.get(self._thing(label or ""))
        if not entries or not subject or self._thing(subject[-1].text) != self._thing(label or ""):
            return None
        before, after = case.expression[: subject[0].start], case.expression[subject[-1].end :]
        clue = Clue(re.sub(r"(?i)^(the|an?) ", "", before), after, 0)
        if not (clue.before + clue.after).strip():
            return None
        fact, request = self._rng.choice(entries)
        return asking(case, with_clue(request, clue, self._rng), case.targets or (), fact.sentence)

    def requested(self, layout: Case, world: Knowledge) -> Case | None:
        """A starter fact's request. Without pixels to contradict it, the boxes are renamed to any things."""
        if layout.image:
            return self.asked_of(layout, self._requests)
        rng, table = self._rng, world.visible
        first, absent = rng.sample(list(self._requests), 2)
        label = absent if rng.random() < _ABSENT_SHARE else first
        request = rng.choice(self._requests[label])
        # Half of the other things are alike, as in a real room. So is the cake of "cut the cake".
        alike = np.argsort(-table.centroids @ table.centroids[table.names.index(first)])[1:60]
        pool = [table.names[number] for number in alike] + rng.sample(table.names, 60)
        mentioned = self._mentioned(request[1]) - {label, *table.kinds[table.names.index(label)]}
        things = list(dict.fromkeys([first, *sorted(mentioned), *rng.sample(pool, 40)]))
        labels = list(dict.fromkeys(box.label for box in layout.candidates))
        names = dict(zip(labels, things * len(labels), strict=False))
        boxes = [box.model_copy(update={"label": names[box.label]}) for box in layout.candidates]
        return self._asking(layout.model_copy(update={"candidates": boxes}), label, request, self._requests)

    def asked_of(self, layout: Case, requests: Requests) -> Case | None:
        rng = self._rng
        label = (
            rng.choice(self._labels) if rng.random() < _ABSENT_SHARE else self._pick(layout, several=False)
        )
        entries = requests.get(self._thing(label or ""))
        return self._asking(layout, label, rng.choice(entries), requests) if label and entries else None

    def _asking(self, layout: Case, label: str, request: Request, requests: Requests) -> Case:
        rng, (fact, words), peers = self._rng, request, boxes_called(layout, label)
        if len(peers) > 1 and rng.random() < 0.6 and (clue := self._clue(layout, label)):
            return asking(layout, with_clue(words, clue, rng), [clue.target], fact.sentence)
        if rng.random() < 0.2:
            words = " ".join(_ALL_WORDS.get(word, word) for word in words.split())
        fitting = [
            index
            for index, box in enumerate(layout.candidates)
            if any(_same_need(request, other) for other in requests.get(self._thing(box.label or ""), ()))
        ]
        return asking(layout, words, sorted({*peers, *fitting}), fact.sentence)

    def _mentioned(self, request: str) -> set[str]:
        """The things that a request names, other than as its subject."""
        words = [word.text for word in parse(request).words if word.role != Role.SUBJECT]
        return {*map(self._thing, [*words, *map(" ".join, pairwise(words))])} & self._requests.keys()

    def furnish(self, store: Store) -> Requests:
        """Fill a store with the starter facts, and with made-up ones that only the graph can tell."""
        rng, made_up = self._rng, {}
        invented = [pair for pair in written_paraphrases() if pair.thing == ANYTHING]
        pairs = [(pair.fact, pair.request) for pair in rng.sample(invented, _INVENTED_FACTS)]
        for fact, request in rng.sample(
            [entry for some in self._requests.values() for entry in some], _MOVED_FACTS
        ):
            template, found = re.subn(rf"\b{re.escape(bare_name(fact.concept or ''))}\b", "{}", fact.sentence)
            if found and fact.relation in ("UsedFor", "CapableOf"):
                pairs.append((template, request))
        for template, request in pairs if self._labels else ():
            label = rng.choice(self._labels)
            source = "user" if rng.random() < 0.85 else "wikipedia"
            fact = Fact(sentence=template.replace("{}", label), concept=self._thing(label), source=source)
            made_up.setdefault(fact.concept, []).append((fact, request))
        starter = starter_facts()
        kept = [concept not in self._held_out for concept in starter["concept"].to_pylist()]
        store.add(starter.filter(kept), [c for c in starter_vocabulary() if c.name not in self._held_out])
        facts = [fact for entries in made_up.values() for fact, _ in entries]
        store.add(facts, [Concept(name=name, visible=True) for name in made_up])
        return made_up

    def _clue(self, layout: Case, label: str) -> Clue | None:
        if layout.image and self._rng.random() < 0.35 and (pixels := self._thumbnail(layout)) is not None:
            shares = ColourMap(pixels).shares(fractions(layout).clip(0, 1))
            return colour_clue(shares, boxes_called(layout, label), label == "person", self._rng)
        tries = (
            spatial_clue(layout, label, self._rng, lambda other: self._say(other, layout)) for _ in range(3)
        )
        return next((clue for clue in tries if clue), None)

    def _pick(self, layout: Case, several: bool) -> str | None:
        labels = [box.label or "" for box in layout.candidates]
        allowed = self._allowed(set(labels))
        choices = sorted(label for label in allowed if labels.count(label) > 1 or not several) or sorted(
            allowed
        )
        return self._rng.choice(choices) if choices else None

    def _say(self, label: str, layout: Case) -> str:
        if label == "person" and not layout.image:
            return self._rng.choice(_PEOPLE)
        aliases = self._aliases.get(self._thing(label))
        return self._rng.choice(aliases) if aliases and self._rng.random() < 0.2 else bare_name(label)

    def _thing(self, label: str) -> str:
        name = concept_name(label)
        return self._meaning.get(name, name)

    def _allowed(self, labels: set[str]) -> set[str]:
        return {label for label in labels if concept_name(label) and self._thing(label) not in self._held_out}


def _same_need(one: Request, other: Request) -> bool:
    """Whatever else is asked for in the same words, or has the same use, fits as well."""
    (fact, words), (other_fact, other_words) = one, other
    same_use = fact.relation == other_fact.relation == "UsedFor" and fact.object == other_fact.object
    return same_use or words == other_words


def _many(noun: str) -> str:
    *modifiers, head = noun.split()
    return " ".join([*modifiers, plurals(head)[0 if head.endswith(("o", "ey", "oy", "ay")) else -1]])
