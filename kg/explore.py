"""Looking around the graph: a concept's facts, a path between two concepts, and a neighbourhood."""

import difflib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import count, pairwise
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from .errors import InputError, LimitError
from .names import concept_name
from .records import MAX_NAME_LENGTH, Concept, Fact
from .store import MENTIONS, Store

if TYPE_CHECKING:
    import networkx as nx

MAX_STEPS = 12
MAX_NEIGHBOURS = 10_000
_NAMES_AT_ONCE = 500
_VAGUE_RELATIONS = {MENTIONS: 0.3, "RelatedTo": 0.2}

_Link = dict[str, Any]


class ConceptFacts(BaseModel):
    """The concepts that a spelling stands for, and their facts with the most trusted first."""

    concepts: list[Concept]
    facts: list[Fact]
    total: int


class Step(BaseModel):
    """One step of a path. `forward` is false where the relation runs from `end` to `start`."""

    start: str
    relation: str
    end: str
    forward: bool
    sentence: str
    source: str
    fact_id: str


def meanings(store: Store, spelling: str) -> list[Concept]:
    """The concepts with this name or alias; an InputError if there are none."""
    if len(spelling) > MAX_NAME_LENGTH:
        raise LimitError(f"a concept's name has at most {MAX_NAME_LENGTH} characters")
    if found := store.lookup([spelling])[spelling]:
        return found
    visible = [name for concept in store.concepts(visible=True) for name in (concept.name, *concept.aliases)]
    close = difflib.get_close_matches(concept_name(spelling), visible, n=1, cutoff=0.75)
    raise InputError(
        f"no concept is called {spelling!r}" + (f"; did you mean {close[0]!r}?" if close else "")
    )


def concept_facts(
    store: Store, spelling: str, *, source: str | None = None, limit: int | None = None
) -> ConceptFacts:
    concepts = meanings(store, spelling)
    table = store.facts_about(concept.name for concept in concepts)
    if source is not None:
        table = table.filter(table["source"].to_numpy() == source)
    order = [
        ("weight", "descending"),
        ("concept", "ascending"),
        ("source", "ascending"),
        ("sentence", "ascending"),
    ]
    rows = table.sort_by(order)[:limit].to_pylist()
    return ConceptFacts(concepts=concepts, facts=[Fact.from_row(row) for row in rows], total=len(table))


def _cost(link: _Link) -> float:
    """From 1 to 2: least for a trusted fact with a telling relation."""
    return 1 + (1 - link["weight"]) / 2 + _VAGUE_RELATIONS.get(link["relation"], 0)


def _best_links(store: Store, names: Iterable[str]) -> list[_Link]:
    """The cheapest link between each pair, cheapest first; ties fall the same way on every store."""
    links = store.links(names).to_pylist()
    links.sort(key=lambda link: (_cost(link), link["fact_id"], link["end"]))
    best: dict[frozenset[str], _Link] = {}
    for link in links:
        if link["start"] != link["end"]:
            best.setdefault(frozenset((link["start"], link["end"])), link)
    return list(best.values())


def _facts_of(store: Store, links: list[_Link]) -> dict[str, dict[str, Any]]:
    return {row["id"]: row for row in store.facts_by_id(link["fact_id"] for link in links).to_pylist()}


def find_path(store: Store, start: str, end: str, *, max_steps: int = 6) -> list[Step] | None:
    """A short path between two concepts, along links in either direction; None if there is none so short.

    The graph is read outwards from both ends until they meet, and the cheapest path in that part wins.
    """
    import networkx as nx

    if not 1 <= max_steps <= MAX_STEPS:
        raise InputError(f"a path may have from 1 to {MAX_STEPS} steps")
    starts, ends = ({concept.name for concept in meanings(store, spelling)} for spelling in (start, end))
    if starts & ends:
        return []
    graph = nx.Graph()
    reached, frontiers = [set(starts), set(ends)], [set(starts), set(ends)]
    for _ in range(max_steps):
        side = int(len(frontiers[1]) < len(frontiers[0]))
        frontier, frontiers[side] = sorted(frontiers[side]), set()
        for offset in range(0, len(frontier), _NAMES_AT_ONCE):
            for link in _best_links(store, frontier[offset : offset + _NAMES_AT_ONCE]):
                graph.add_edge(link["start"], link["end"], link=link, cost=_cost(link))
                frontiers[side] |= {link["start"], link["end"]} - reached[side]
            if frontiers[side] & reached[1 - side]:
                return _cheapest_path(store, graph, starts, ends)
        reached[side] |= frontiers[side]
    return None


def _cheapest_path(store: Store, graph: "nx.Graph", starts: set[str], ends: set[str]) -> list[Step]:
    import networkx as nx

    source, target = "START", "END"  # No concept's name has capitals.
    graph.add_edges_from(
        [(source, name) for name in sorted(starts)] + [(name, target) for name in sorted(ends)]
    )
    pairs = list(pairwise(nx.shortest_path(graph, source, target, weight="cost")[1:-1]))
    links = [graph.edges[pair]["link"] for pair in pairs]
    facts = _facts_of(store, links)
    return [
        Step(
            start=here,
            relation=link["relation"],
            end=there,
            forward=link["start"] == here,
            sentence=facts[link["fact_id"]]["sentence"],
            source=facts[link["fact_id"]]["source"],
            fact_id=link["fact_id"],
        )
        for (here, there), link in zip(pairs, links, strict=True)
    ]


def _in_turns(links: list[_Link], near: Container[str]) -> list[_Link]:
    """The near concepts take turns, each with its own facts before what other concepts say of it."""
    turns: dict[str, Iterator[int]] = defaultdict(count)
    own_first = sorted(links, key=lambda link: link["start"] not in near)
    return sorted(own_first, key=lambda link: next(turns[link["start" if link["start"] in near else "end"]]))


def neighbourhood(store: Store, spelling: str, *, depth: int = 1, limit: int = 40) -> "nx.DiGraph":
    """Up to `limit` concepts within `depth` steps of one, joined by the best link between each pair.

    Nodes have `visible`, `aliases` and `depth`; edges have `relation` and their fact's fields.
    """
    import networkx as nx

    if not 1 <= depth <= MAX_STEPS or not 1 <= limit <= MAX_NEIGHBOURS:
        raise InputError(
            f"the depth must be from 1 to {MAX_STEPS}, and the limit from 1 to {MAX_NEIGHBOURS:,}"
        )
    depths = {concept.name: 0 for concept in meanings(store, spelling)}
    kept: dict[frozenset[str], _Link] = {}
    for level in range(1, depth + 1):
        # Each level gets its share, or the first would take all the room.
        room = len(depths) + (limit - len(depths)) // (depth - level + 1)
        links = _best_links(store, [name for name, at in depths.items() if at == level - 1])
        for link in _in_turns(links, depths):
            pair = frozenset((link["start"], link["end"]))
            if len(depths) < room:
                depths.update(dict.fromkeys(pair - depths.keys(), level))
            if pair <= depths.keys():
                kept.setdefault(pair, link)
    graph = nx.DiGraph()
    for name, (concept, *_) in store.lookup(depths).items():
        graph.add_node(name, visible=concept.visible, aliases=", ".join(concept.aliases), depth=depths[name])
    facts = _facts_of(store, list(kept.values()))
    for link in kept.values():
        fact = facts[link["fact_id"]]
        fields = {key: fact[key] for key in ("sentence", "source", "weight", "url", "license") if fact[key]}
        graph.add_edge(link["start"], link["end"], relation=link["relation"], fact_id=fact["id"], **fields)
    return graph
