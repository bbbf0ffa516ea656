import io
import random

import networkx as nx
import pytest

from kbground.kg import Concept, Fact, open_store
from kbground.kg.errors import InputError
from kbground.kg.explore import concept_facts, find_path, neighbourhood
from kbground.kg.export import graphml
from kbground.kg.picture import draw_graph


def test_facts_come_by_alias_with_the_most_trusted_first(kitchen):
    found = concept_facts(kitchen, "Teaspoons", limit=2)
    assert ([fact.weight for fact in found.facts], found.total) == ([1, 0.9], 3)
    assert [fact.concept for fact in concept_facts(kitchen, "mice", source="web").facts] == ["mouse (animal)"]
    with pytest.raises(InputError, match="did you mean 'spoon'"):
        concept_facts(kitchen, "spooon")


def test_paths(kitchen):
    steps = find_path(kitchen, "bowl", "knives")
    assert [(step.start, step.relation, step.forward, step.end) for step in steps] == [
        ("bowl", "MENTIONS", True, "spoon"),
        ("spoon", "IsA", True, "utensil"),
        ("utensil", "IsA", False, "knife"),
    ]
    assert steps[-1].sentence == "A knife is a utensil."
    assert find_path(kitchen, "bowl", "knife", max_steps=2) is None
    assert find_path(kitchen, "bowl", "island") is None
    assert find_path(kitchen, "spoon", "teaspoon") == []


def test_paths_are_as_short_as_in_the_whole_graph(tmp_path, monkeypatch):
    monkeypatch.setattr("kbground.kg.explore._NAMES_AT_ONCE", 2)
    whole = nx.relabel_nodes(nx.gnm_random_graph(40, 45, seed=1), str)
    store = open_store(tmp_path)
    facts = [Fact(sentence=f"{a} {b}", concept=a, relation="IsA", object=b) for a, b in whole.edges]
    store.add(facts, [Concept(name=name) for name in whole])
    pick = random.Random(0)
    for start, end in (pick.sample(list(whole), 2) for _ in range(40)):
        steps = find_path(store, start, end, max_steps=12)
        expected = nx.shortest_path_length(whole, start).get(end)
        assert (steps and len(steps)) == expected


def test_a_neighbourhood_as_graphml(kitchen):
    graph = nx.read_graphml(io.BytesIO(graphml(neighbourhood(kitchen, "spoon", depth=2))))
    depths = {"spoon": 0, "stir": 1, "utensil": 1, "steel": 1, "soup": 1, "bowl": 1, "knife": 2, "tool": 2}
    assert dict(graph.nodes(data="depth")) == depths
    assert graph.edges["knife", "steel"]["sentence"] == "Knives are made of steel."
    assert set(neighbourhood(kitchen, "spoon", limit=3)) == {"spoon", "stir", "utensil"}


def test_odd_text_survives_export(tmp_path):
    store = open_store(tmp_path)
    store.add([Fact(sentence="<a>&\x01", concept="r&d <lab>", relation="Is\nA", object="日本" * 100)])
    graph = neighbourhood(store, "r&d <lab>")
    assert set(nx.read_graphml(io.BytesIO(graphml(graph)))) == set(graph)
    assert draw_graph(graph).width < 2000


@pytest.mark.parametrize("concept", ["island", "mouse", "spoon"])
def test_pictures_stay_inside_their_margins(kitchen_folder, concept):
    picture = draw_graph(neighbourhood(open_store(kitchen_folder), concept, depth=3))
    left, top, right, bottom = picture.convert("L").point(lambda shade: 255 - shade).getbbox()
    assert min(left, top, picture.width - right, picture.height - bottom) > 10
