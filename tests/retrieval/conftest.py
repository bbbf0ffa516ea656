from itertools import product

import pytest

from kbground.kg import Concept, Fact, open_store
from kbground.retrieval import FactRetriever, estimates, segment, vectors

# Model-written.
FACTS = [
    Fact(
        concept="refrigerator",
        sentence="A refrigerator keeps food cold.",
        source="manual",
        url="https://example.org/fridge",
        license="CC0",
        weight=0.9,
    ),
    Fact(
        concept="refrigerator",
        sentence="A refrigerator has a compressor.",
        source="manual",
        relation="HasA",
        object="compressor",
    ),
    Fact(concept="compressor", sentence="A compressor squeezes gas into a smaller space.", source="manual"),
    Fact(concept="compressor", sentence="A compressor hums while it runs.", source="notes"),
    Fact(concept="oven", sentence="An oven bakes bread.", source="manual", mentions=("bread",)),
    Fact(concept="bread", sentence="Bread is made of flour and water.", source="notes"),
    Fact(concept="spoon", sentence="A spoon is used for stirring.", source="notes"),
    Fact(concept="umbrella", sentence="An umbrella keeps the rain off.", source="notes"),
    Fact(concept="mouse (computer)", sentence="A mouse moves the pointer on a screen.", source="manual"),
    Fact(concept="mouse (animal)", sentence="A mouse nibbles grain.", source="notes"),
    Fact(sentence="Самовар кипятит воду для чая.", source="notes"),
    Fact(sentence="筷子是用来吃饭的。", source="notes"),
]


@pytest.fixture
def facts():
    return FACTS


@pytest.fixture
def store(tmp_path):
    store = open_store(tmp_path / "kb", create=True)
    store.add(FACTS, [Concept(name="refrigerator", aliases=("fridge",))])
    return store


@pytest.fixture
def retriever(store):
    return FactRetriever.open(store)


@pytest.fixture
def large_store(store, monkeypatch):
    """A store past the limits of the exact index, which are lowered to keep the tests quick."""
    monkeypatch.setattr(segment, "EXACT_LIMIT", 200)
    monkeypatch.setattr(estimates, "SAMPLE", 300)
    monkeypatch.setattr(vectors, "_SCAN_LIMIT", 100)
    animals = ["dog", "cat", "horse", "goat", "owl", "frog", "bear", "duck"]
    actions = ["sleeps", "eats", "hides", "plays", "sings", "waits", "runs", "digs"]
    places = ["barn", "forest", "garden", "river", "cave", "field", "attic", "street"]
    store.add(
        Fact(concept=animal, sentence=f"The {animal} {action} in the {place}.", source=f"zoo{len(place) % 2}")
        for animal, action, place in product(animals, actions, places)
    )
    return store
