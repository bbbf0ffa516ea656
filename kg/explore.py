"""Looking around the graph: a concept's facts, a path between two concepts, and a neighbourhood."""

import difflib
from collections.abc import Container, Iterable
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from .arrow import pc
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


def _best_links(store: Store, names: Iterable[str]) -> pa.Table:
    """The cheapest link between each pair, cheapest first; ties fall the same way on every store.

    `cost` runs from 1 to 2, and is least for a trusted fact with a telling relation.
    """
    links = store.links(names)
    links = links.filter(pc.not_equal(links["start"], links["end"]))
    cost = 1 + (1 - links["weight"].to_numpy()) / 2
    for relation, vagueness in _VAGUE_RELATIONS.items():
        cost += vagueness * pc.equal(links["relation"], relation).to_numpy()
    links = links.append_column("cost", [cost])
    links = links.sort_by([(column, "ascending") for column in ("cost", "fact_id", "end")])
    ends = _numbered(links)[1].astype(np.int64)
    return links.take(np.sort(np.unique(ends.min(axis=0) << 32 | ends.max(axis=0), return_index=True)[1]))


def _numbered(links: pa.Table) -> tuple[list[str], np.ndarray]:
    """The concepts that the links name, and their places in that list: shape (start and end, links)."""
    ends = pa.chunked_array(links["start"].chunks + links["end"].chunks, pa.string())
    encoded = ends.combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().reshape(2, -1)


def _facts_of(store: Store, links: list[_Link]) -> dict[str, dict[str, Any]]:
    return {row["id"]: row for row in store.facts_by_id(link["fact_id"] for link in links).to_pylist()}


def find_path(store: Store, start: str, end: str, *, max_steps: int = 6) -> list[Step] | None:
    """A short path between two concepts, along links in either direction; None if there is none so short.

    The graph is read outwards from both ends until they meet, and the cheapest path in that part wins.
    """
    if not 1 <= max_steps <= MAX_STEPS:
        raise InputError(f"a path may have from 1 to {MAX_STEPS} steps")
    starts, ends = ({concept.name for concept in meanings(store, spelling)} for spelling in (start, end))
    if starts & ends:
        return []
    read: list[pa.Table] = []
    reached, frontiers = [set(starts), set(ends)], [set(starts), set(ends)]
    for _ in range(max_steps):
        side = int(len(frontiers[1]) < len(frontiers[0]))
        frontier, frontiers[side] = sorted(frontiers[side]), set()
        for offset in range(0, len(frontier), _NAMES_AT_ONCE):
            read.append(_best_links(store, frontier[offset : offset + _NAMES_AT_ONCE]))
            frontiers[side] |= set(_numbered(read[-1])[0]) - reached[side]
            if frontiers[side] & reached[1 - side]:
                return _cheapest_path(store, pa.concat_tables(read), starts, ends)
        reached[side] |= frontiers[side]
    return None


def _cheapest_path(store: Store, read: pa.Table, starts: set[str], ends: set[str]) -> list[Step]:
    import networkx as nx

    # Most concepts that were reached have one link, and so lie on no path.
    names, places = _numbered(read)
    passable = [names[place] for place in np.flatnonzero(np.bincount(places.ravel()) > 1)]
    graph = nx.Graph()
    for link in _within(read, [*passable, *starts, *ends]):
        graph.add_edge(link["start"], link["end"], link=link, cost=link["cost"])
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


def _nearest(links: pa.Table, near: Container[str], count: int) -> list[str]:
    """Further concepts. The near ones take turns, each with its own facts before what others say of it."""
    names, (starts, ends) = _numbered(links)
    is_near = np.array([name in near for name in names], bool)
    own_first = np.argsort(~is_near[starts], kind="stable")
    owners, others = np.where(is_near[starts], [starts, ends], [ends, starts])[:, own_first]
    by_owner = np.argsort(owners, kind="stable")
    turns = np.empty(len(owners), int)
    turns[by_owner] = np.arange(len(owners)) - owners[by_owner].searchsorted(owners[by_owner])
    others = others[np.argsort(turns, kind="stable")]
    return [names[place] for place in islice(dict.fromkeys(others[~is_near[others]].tolist()), count)]


def _within(links: pa.Table, names: Iterable[str]) -> list[_Link]:
    wanted = pa.array(list(names), pa.string())
    return links.filter(pc.and_(pc.is_in(links["start"], wanted), pc.is_in(links["end"], wanted))).to_pylist()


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
        room = max(0, limit - len(depths)) // (depth - level + 1)
        links = _best_links(store, [name for name, at in depths.items() if at == level - 1])
        depths.update(dict.fromkeys(_nearest(links, depths, room), level))
        for link in _within(links, depths):
            kept.setdefault(frozenset((link["start"], link["end"])), link)
    graph = nx.DiGraph()
    for name, (concept, *_) in store.lookup(depths).items():
        graph.add_node(name, visible=concept.visible, aliases=", ".join(concept.aliases), depth=depths[name])
    facts = _facts_of(store, list(kept.values()))
    for link in kept.values():
        fact = facts[link["fact_id"]]
        fields = {key: fact[key] for key in ("sentence", "source", "weight", "url", "license") if fact[key]}
        graph.add_edge(link["start"], link["end"], relation=link["relation"], fact_id=fact["id"], **fields)
    return graph
