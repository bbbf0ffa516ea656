import json
import shutil

import pytest

from kbground.kg import Fact, open_store
from kbground.kg.errors import InputError
from kbground.retrieval import FactRetriever, index
from kbground.retrieval.encoder import SentenceEncoder

QUERY = "what keeps food cold"
ANSWER = "A refrigerator keeps food cold."


def segments(store):
    return {path.name for path in store.index_dir.glob("search/segment-*")}


def top(store, query=QUERY, **options):
    return FactRetriever.open(store.location).search(query, **options)[0].sentence


def test_new_facts_are_found_without_a_rebuild(retriever, store):
    retriever.build_index()
    before = segments(store)
    open_store(store.location).add([Fact(sentence="A florp polishes brass.")])
    assert retriever.search("what makes metal shine")[0].sentence == "A florp polishes brass."
    assert before < segments(store)


def test_answers_do_not_depend_on_how_the_index_grew(tmp_path, retriever, facts):
    grown = FactRetriever.open(open_store(tmp_path / "grown", create=True))
    for fact in [Fact(sentence="Ice keeps food cold.", source="gone"), *facts]:
        grown.store.add([fact])
        grown.build_index()
    grown.store.forget(source="gone")
    grown.build_index()
    grown.store.add([extra := Fact(sentence="Snow is cold.")])
    retriever.store.add([extra])
    for query in (QUERY, "a rodent that eats cereal"):
        ours, fresh = grown.search(query, 20), retriever.search(query, 20)
        assert [hit.id for hit in ours] == [hit.id for hit in fresh]
        assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in fresh], abs=1e-3)
    assert grown.build_index().segments > 1


@pytest.mark.parametrize("which", ["store", "large_store"])
def test_forgotten_facts_leave_the_answers_and_the_files(request, which, facts):
    store = request.getfixturevalue(which)
    retriever = FactRetriever.open(store)
    count = retriever.build_index().facts
    store.forget(ids=[facts[0].id, facts[6].id])
    store.add([facts[6].model_copy(update={"url": "https://example.org/new"})])
    hits = retriever.search(QUERY, 1000, mode="fast")
    assert len(hits) == count - 1
    assert [hit.url for hit in hits if hit.concept == "spoon"] == ["https://example.org/new"]
    assert not any(ANSWER.encode() in path.read_bytes() for path in store.index_dir.rglob("*.*"))
    store.add([facts[0]])
    assert [hit.sentence for hit in retriever.search(QUERY)].count(ANSWER) == 1


@pytest.mark.parametrize("change", [{"weight": 0.5}, {"license": None}, {"mentions": ("food",)}])
def test_a_fact_that_is_ingested_anew_shows_its_new_details(retriever, store, facts, change):
    retriever.build_index()
    store.forget(ids=[facts[0].id])
    store.add([changed := facts[0].model_copy(update=change)])
    [hit] = [hit for hit in retriever.search(QUERY, mode="fast") if hit.sentence == ANSWER]
    assert Fact(**hit.model_dump()) == changed


@pytest.mark.parametrize("hard_links", [True, False])
def test_forgetting_from_a_large_index_keeps_its_vectors(large_store, facts, monkeypatch, hard_links):
    def refuse(*_):
        raise PermissionError

    retriever = FactRetriever.open(large_store)
    count = retriever.build_index().facts
    monkeypatch.setattr(index, "write_segment", None)
    if not hard_links:
        monkeypatch.setattr("os.link", refuse)
    for forgotten, fact in enumerate(facts[:2], 1):
        large_store.forget(ids=[fact.id])
        assert retriever.build_index().facts == count - forgotten
    assert not any(facts[0].url.encode() in path.read_bytes() for path in large_store.index_dir.rglob("*.*"))
    assert top(large_store, "an owl is asleep in a cavern") == "The owl sleeps in the cave."


def flip_last_bytes(path):
    path.write_bytes(path.read_bytes()[:-4] + b"\xff" * 4)


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b""), flip_last_bytes]
)
@pytest.mark.parametrize("name", ["manifest.json", "facts.arrow", "vectors.npy"])
def test_a_damaged_index_is_rebuilt(store, name, damage):
    top(store)
    before = segments(store)
    damage(next(store.index_dir.rglob(name)))
    assert top(store) == ANSWER
    assert not before & segments(store)


def test_an_index_deleted_under_an_open_retriever_comes_back(retriever, store):
    before = retriever.search(QUERY)
    shutil.rmtree(store.index_dir)
    assert retriever.search(QUERY) == before


def test_a_copied_knowledge_base_keeps_its_index(store, tmp_path):
    top(store)
    copy = open_store(shutil.copytree(store.location, tmp_path / "copy", copy_function=shutil.copyfile))
    assert top(copy) == ANSWER
    assert segments(copy) == segments(store)


def test_a_newer_format_is_refused(store):
    top(store)
    (store.index_dir / "search" / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer kbground"):
        top(store)


def test_a_failed_build_leaves_the_old_index_in_use(retriever, store, monkeypatch):
    retriever.build_index()
    before = segments(store)

    def fill_the_disk(folder, *_):
        folder.mkdir()
        raise OSError("no space left")

    monkeypatch.setattr(index, "write_segment", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        retriever.build_index(rebuild=True)
    assert top(store) == ANSWER
    assert segments(store) == before


def test_a_large_index_is_compressed_and_filters_alike(large_store):
    retriever = FactRetriever.open(large_store)
    status = retriever.build_index()
    assert (status.exact, status.encoded) == (False, 0)
    assert retriever.search("an owl is asleep in a cavern")[0].sentence == "The owl sleeps in the cave."
    assert [hit.source for hit in retriever.search("owl", 30, sources="zoo1")] == ["zoo1"] * 30
    assert [hit.concept for hit in retriever.search("owl", 100, concepts="frog")] == ["frog"] * 64
    large_store.add([Fact(sentence="A florp polishes brass.")])
    assert retriever.search("what makes metal shine")[0].sentence == "A florp polishes brass."
    assert retriever.build_index().encoded == 1


def test_encoding_resumes_and_open_retrievers_notice(large_store, monkeypatch):
    serving = FactRetriever.open(large_store)
    count = serving.build_index().facts
    with monkeypatch.context() as patch:
        patch.setattr(index, "write_segment", None)
        with pytest.raises(TypeError):
            FactRetriever.open(large_store).build_index(encode=True)
    with monkeypatch.context() as patch:
        patch.setattr(SentenceEncoder, "encode", None)  # All was saved before the interruption.
        patch.setattr(SentenceEncoder, "width", 384)
        FactRetriever.open(large_store).build_index(encode=True)
    assert serving.build_index().encoded == count
    assert serving.search(QUERY)[0].sentence == ANSWER
