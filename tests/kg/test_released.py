"""What kbground 0.1.0 wrote must open in every later version. Never write the folder again."""

import shutil
from pathlib import Path

from kbground.kg import Concept, Fact, open_store
from kbground.kg.cypher.run import run_cypher

FOLDER = Path(__file__).with_name("released_kb")
# Model-written. The folder got these in two writes, and a further fact that was then forgotten.
FACTS = [
    Fact(
        concept="whisk",
        sentence="A whisk beats eggs in a bowl.",
        source="kitchen",
        weight=0.9,
        url="https://example.org/whisk",
        license="CC0",
        relation="UsedFor",
        object="beat egg",
        mentions=("bowl", "egg"),
    ),
    Fact(concept="mouse (computer)", sentence="A mouse moves the pointer.", source="office"),
    Fact(sentence="Crème brûlée is 甘い.", source="kitchen"),
    Fact(concept="bowl", sentence="A bowl holds soup."),
]
CONCEPTS = [
    Concept(name="beat egg"),
    Concept(name="bowl", visible=True),
    Concept(name="egg"),
    Concept(name="mouse (computer)"),
    Concept(name="whisk", visible=True, aliases=("egg beater",)),
]


def test_a_knowledge_base_of_the_first_release_opens_whole(tmp_path):
    store = open_store(shutil.copytree(FOLDER, tmp_path / "kb"))
    assert {Fact.from_row(row) for facts in store.scan() for row in facts.to_pylist()} == set(FACTS)
    assert store.concepts() == CONCEPTS
    for fact in FACTS:
        assert store.facts_by_id([fact.id])["sentence"].to_pylist() == [fact.sentence]
    assert store.facts_about(["whisk"])["id"].to_pylist() == [FACTS[0].id]
    assert store.lookup(["Egg_Beaters", "mice"]) == {"Egg_Beaters": [CONCEPTS[4]], "mice": [CONCEPTS[3]]}
    assert run_cypher(store, "MATCH ()-[:RELATED]->(c) RETURN c.name AS name").rows == [{"name": "beat egg"}]
    assert store.add([*FACTS, Fact(sentence="Soup is hot.")]) == 1
    assert (store.forget(source="kitchen"), store.stats().facts) == (2, 3)
