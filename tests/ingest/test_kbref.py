import json

import pytest

from kbground.app.dataset_facts import kb_for
from kbground.ingest import ingest_kbref
from kbground.kg import open_store
from kbground.kg.errors import InputError


@pytest.fixture
def release(tmp_path):
    folder = tmp_path / "release"
    folder.mkdir()
    files = {
        "Wikipedia.json": {"flask": "A flask keeps drinks hot. It has two walls."},
        "ConceptNet.json": {"tea_urn": "urn holds 2.5 litres.urn has/have a lid."},
        "WebChild.json": {"flask": "flask is smooth. flask is taller than cup."},
        "objects.json": {"71": {"502": ["zorb.n.01", "blue zorb", 10, 20, 30, 40]}},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def test_the_three_files_are_split_and_every_category_is_visible(release, store, stored):
    ingest_kbref(release, kb=store)
    assert [(fact["source"], fact["concept"], fact["sentence"]) for fact in stored()] == [
        ("wikipedia", "flask", "A flask keeps drinks hot."),
        ("wikipedia", "flask", "It has two walls."),
        ("webchild", "flask", "flask is smooth."),
        ("webchild", "flask", "flask is taller than cup."),
        ("conceptnet", "tea urn", "urn has a lid."),
        ("conceptnet", "tea urn", "urn holds 2.5 litres."),
    ]
    assert [concept.name for concept in store.concepts(visible=True)] == ["flask", "tea urn", "zorb"]


def test_a_bad_file_is_named_before_anything_is_stored(release, store, stored):
    (release / "WebChild.json").write_text('{"flask": 3}')
    with pytest.raises(InputError, match=r"WebChild\.json"):
        ingest_kbref(release, kb=store)
    assert not stored()


def test_a_dataset_brings_its_own_facts_unless_a_knowledge_base_is_given(release, tmp_path, monkeypatch):
    monkeypatch.setenv("KBGROUND_CACHE", str(tmp_path / "cache"))
    assert kb_for([release], "mine") == "mine"
    assert kb_for([tmp_path, tmp_path / "cases.jsonl"], None) is None
    kb = kb_for([release], None)
    assert open_store(kb).stats().facts == 6
    assert kb_for([release], None) == kb
    (release / "WebChild.json").write_text("{}")
    assert open_store(kb_for([release], None)).stats().facts == 4
