"""What both stores promise."""

import random

import pyarrow as pa
import pytest

from kbground.kg import FACT_SCHEMA, Concept, Fact, fact_table, open_store
from kbground.kg.copying import copy_store
from kbground.kg.errors import InputError

STIR = Fact(
    sentence="A spoon stirs tea'}) DETACH DELETE n // 茶",
    concept="spoon",
    source="notes",
    weight=0.3,
    url="https://example.org/spoon",
    license="CC0",
    relation="UsedFor",
    object="stir",
    mentions=("tea", "cup"),
)
LOOSE = Fact(sentence="Water is wet.", source="web", mentions=("water",))


def rows(tables):
    return sorted((row for table in tables for row in table.to_pylist()), key=lambda row: row["id"])


def names(concepts):
    return [concept.name for concept in concepts]


def test_empty(store):
    assert (store.stats().facts, store.concepts(), list(store.scan())) == (0, [], [])
    assert store.lookup(["cup"]) == {"cup": []}
    assert store.facts_about(["cup"]) == store.facts_by_id(["nothing"]) == FACT_SCHEMA.empty_table()
    assert len(store.links(["cup"])) == store.add() == store.forget(source="web") == 0


def test_facts_come_back_as_they_went_in(store):
    assert store.add([STIR, LOOSE, STIR]) == 2
    assert rows(store.scan()) == rows([fact_table([STIR, LOOSE])])
    assert store.facts_about(["spoon", "spoon", "tea", ""]) == fact_table([STIR])
    assert store.facts_by_id([LOOSE.id, LOOSE.id, "0" * 16]) == fact_table([LOOSE])
    assert names(store.concepts()) == ["cup", "spoon", "stir", "tea", "water"]
    counts = {"facts": 2, "concepts": 5, "visible": 0, "mentions": 3, "related": 1}
    assert store.stats().model_dump() == counts | {"sources": {"notes": 1, "web": 1}}


def test_adding_again_changes_nothing(store):
    spoon = Concept(name="spoon", visible=True, aliases=["teaspoon"])
    store.add([STIR], [spoon])
    before = store.state(), store.stats()
    assert store.add([STIR.model_copy(update={"mentions": ("milk",)})], [spoon, Concept(name="spoon")]) == 0
    assert (store.state(), store.stats()) == before


def test_concepts_merge(store):
    store.add([STIR], [Concept(name="spoon", aliases=["teaspoon"])])
    before = store.state()
    store.add(concepts=[Concept(name="spoon", visible=True), Concept(name="spoon", aliases=["scoop"])])
    store.add(concepts=[Concept(name="spoon")])
    assert store.state() != before
    assert store.concepts(visible=True) == [
        Concept(name="spoon", visible=True, aliases=["scoop", "teaspoon"])
    ]
    assert names(store.concepts(visible=False)) == ["cup", "stir", "tea"]


def test_lookup_by_name_alias_and_sense(store):
    concepts = [Concept(name="mouse (computer)", aliases=["clicker"]), Concept(name="mouse")]
    store.add([Fact(sentence="It squeaks.", concept="mouse (animal)")], concepts)
    found = store.lookup(["Mice", "clicker", "mouse_(animal)", "rat"])
    assert {spelling: names(meanings) for spelling, meanings in found.items()} == {
        "Mice": ["mouse", "mouse (animal)", "mouse (computer)"],
        "clicker": ["mouse (computer)"],
        "mouse_(animal)": ["mouse (animal)"],
        "rat": [],
    }


def test_changes_since_a_state(store):
    empty = store.state()
    store.add([STIR])
    first = store.state()
    store.add([LOOSE])
    changes = store.changes(first)
    assert (changes.state, changes.from_scratch) == (store.state(), False)
    store.add([Fact(sentence="Later.")])
    assert rows(changes.facts) == rows([fact_table([LOOSE])])
    assert rows(store.changes(store.state()).facts) == []
    store.forget(ids=[LOOSE.id])
    for since in (None, empty, first, "another store's state"):
        changes = store.changes(since)
        assert (changes.from_scratch, len(rows(changes.facts))) == (True, 2)


def test_forgetting(store):
    twin = STIR.model_copy(update={"source": "web", "mentions": ("bat (animal)",)})
    store.add(
        [STIR, twin, LOOSE], [Concept(name="tea", visible=True), Concept(name="cup", aliases=["beaker"])]
    )
    assert store.forget(source="web") == 2
    assert names(store.concepts()) == ["cup", "spoon", "stir", "tea"]
    assert (store.stats().related, store.lookup(["bat"])) == (1, {"bat": []})
    before = store.state()
    assert (store.forget(source="web", ids=["unknown"]), store.state()) == (0, before)
    assert store.forget(ids=[STIR.id]) == 1
    assert (names(store.concepts()), store.stats().related) == (["cup", "tea"], 0)
    assert store.add([STIR]) == 1
    with pytest.raises(InputError):
        store.forget()


def test_forgetting_leaves_the_concepts_that_its_facts_did_not_name(store):
    store.add([STIR], [Concept(name="island")])
    store.forget(ids=[STIR.id])
    assert names(store.concepts()) == ["island"]


def test_another_handle_sees_writes_and_shares_the_index_folder(store, any_kb):
    with open_store(any_kb) as other:
        store.add([STIR])
        assert (other.state(), other.index_dir) == (store.state(), store.index_dir)
        assert len(other.facts_about(["spoon"])) == 1


def test_agrees_with_a_dictionary_through_many_writes(store, monkeypatch):
    monkeypatch.setattr("kbground.kg.neo4j.store.BATCH_ROWS", 7)
    monkeypatch.setattr("kbground.kg.embedded.snapshot._MERGED_ROWS", 30)
    pick, words = random.Random(0), [f"thing {number}" for number in range(25)]
    model, visible = {}, set()
    for step in range(16):
        facts = [
            Fact(
                sentence=f"Fact {pick.randrange(5)}.",
                source=pick.choice("ab"),
                concept=pick.choice([None, *words]),
                relation=pick.choice([None, "IsA"]),
                object=pick.choice([None, *words[:4]]),
                mentions=pick.sample(words, pick.randrange(3)),
            )
            for _ in range(pick.randrange(20))
        ]
        known = len(model)
        for fact in facts:
            model.setdefault(fact.id, fact)
        visible.add(marked := pick.choice(words))
        assert store.add(facts, [Concept(name=marked, visible=True)]) == len(model) - known
        if step == 9:
            store.forget(source="a")
            model = {key: fact for key, fact in model.items() if fact.source != "a"}
    facts, some = list(model.values()), words[2:9]
    assert rows(store.scan()) == rows([fact_table(facts)])
    assert store.facts_about(some).to_pylist() == rows([fact_table(f for f in facts if f.concept in some)])
    used = {name for fact in facts for name in (fact.concept, fact.object, *fact.mentions) if name}
    assert (names(store.concepts()), names(store.concepts(True))) == (sorted(used | visible), sorted(visible))
    links = [(f.concept, "MENTIONS", name, f.id, f.weight) for f in facts for name in f.mentions]
    links += [(f.concept, f.relation, f.object, f.id, f.weight) for f in facts]
    expected = sorted(link for link in links if all(link) and (link[0] in some or link[2] in some))
    assert sorted(tuple(link.values()) for link in store.links(some).to_pylist()) == expected


def test_copying_there_and_back(store, kitchen_folder, tmp_path):
    original, back = open_store(kitchen_folder), open_store(tmp_path)
    assert copy_store(original, store) == copy_store(store, back) == original.stats().facts
    assert copy_store(original, store) == 0
    assert (back.stats(), back.concepts()) == (original.stats(), original.concepts())
    assert pa.concat_tables(back.scan()).sort_by("id") == pa.concat_tables(original.scan()).sort_by("id")
    with pytest.raises(InputError, match="itself"):
        copy_store(store, store)
