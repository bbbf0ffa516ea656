from concurrent.futures import ThreadPoolExecutor

import pytest

from kbground.kg import Fact, open_store
from kbground.kg.errors import InputError, LimitError
from kbground.retrieval import FactRetriever, modes


def sentences(hits):
    return [hit.sentence for hit in hits]


@pytest.mark.parametrize("mode", ["fast", "balanced", "accurate"])
def test_a_query_in_other_words_finds_its_fact(retriever, mode, monkeypatch):
    # The same stages on the small encoder, which spares the tests a large download.
    plan, small = modes.PLANS["accurate"], modes.PLANS["balanced"].stages[0].model
    stages = tuple(
        stage._replace(model=small) if stage.reader == "tokens" else stage for stage in plan.stages
    )
    monkeypatch.setitem(modes.PLANS, "accurate", plan._replace(stages=stages))
    hits = retriever.search("where can I chill my groceries", mode=mode)
    assert hits[0].sentence == "A refrigerator keeps food cold."
    scores = [hit.score for hit in hits]
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] < scores[0] <= 1


def test_a_hit_carries_the_whole_fact(retriever, facts):
    hit = retriever.search("what keeps food cold")[0]
    assert hit.model_dump(exclude={"score", "related"}) == facts[0].model_dump() | {"id": facts[0].id}


def test_the_papers_ranking_is_the_cosine_of_plain_means(retriever, facts):
    from kbground.retrieval.encoder import SentenceEncoder
    from kbground.retrieval.word_vectors import WordVectors

    words = WordVectors.train(sentences(facts), SentenceEncoder())
    cosines = words.embed(sentences(facts), weighted=False) @ words.embed(["cold food"], weighted=False)[0]
    hits = retriever.search("cold food", k=100, mode="word2vec")
    expected = dict(zip(sentences(facts), 0.5 + 0.5 * cosines, strict=True))
    assert {hit.sentence: hit.score for hit in hits} == pytest.approx(expected, abs=1e-3)
    assert retriever.search("zxqv", mode="word2vec") == []
    retriever.store.add([Fact(sentence="A zxqv is a tool.")])
    assert retriever.search("zxqv", mode="word2vec")[0].sentence == "A zxqv is a tool."


def test_filters_apply_before_the_top_k(retriever):
    query = "what keeps food cold"
    assert sentences(retriever.search(query, 1, concepts="Spoons")) == ["A spoon is used for stirring."]
    assert [hit.source for hit in retriever.search(query, 3, sources=["notes"])] == ["notes"] * 3
    both = retriever.search(query, concepts=["compressor", "oven"], sources="notes")
    assert sentences(both) == ["A compressor hums while it runs."]


def test_a_concept_may_be_named_by_an_alias_or_without_its_sense(retriever):
    assert {hit.concept for hit in retriever.search("parts", concepts="fridge")} == {"refrigerator"}
    senses = {hit.concept for hit in retriever.search("parts", concepts="mouse")}
    assert senses == {"mouse (animal)", "mouse (computer)"}


@pytest.mark.parametrize("narrowed", [{"concepts": "zeppelin"}, {"concepts": []}, {"sources": "nowhere"}])
def test_a_filter_that_nothing_passes_gives_nothing(retriever, narrowed):
    assert retriever.search("food", **narrowed) == []


def test_least_score_drops_the_weak_hits(retriever):
    hits = retriever.search("what keeps food cold")
    assert retriever.search("what keeps food cold", min_score=hits[1].score) == hits[:2]
    assert retriever.search("zxqv wvut", min_score=0.5) == []


def test_expansion_follows_relations_and_mentions(retriever):
    [hit] = retriever.search(
        "does the noise come from the refrigerator's compressor", 1, concepts="fridge", expand=5
    )
    assert [fact.concept for fact in hit.related] == ["compressor"] * 2
    [hit] = retriever.search("baking", 1, concepts="oven", expand=1)
    assert sentences(hit.related) == ["Bread is made of flour and water."]
    assert retriever.search("baking", 1, concepts="oven", sources="manual", expand=1)[0].related == ()


def test_a_larger_k_only_lengthens_the_list(retriever, facts):
    everything = retriever.search("food", k=10**12)
    assert len(everything) == len(facts)
    assert retriever.search("food", k=3) == everything[:3]


def test_search_many_agrees_with_search(retriever):
    queries = ["rain", "something to mix tea with", "rain"]
    assert retriever.search_many(iter(queries), 4) == [retriever.search(query, 4) for query in queries]
    assert retriever.search_many([]) == []


@pytest.mark.parametrize(
    ("query", "word"), [("САМОВАР", "Самовар"), ("筷子", "筷子"), ("ｕｍｂｒéｌｌａ", "umbrella")]
)
def test_other_scripts(retriever, query, word):
    assert word in retriever.search(query)[0].sentence


@pytest.mark.parametrize("query", ["?!", "the of", "🙂", "caf\udce9", "\0", "word " * 400])
def test_odd_queries_get_an_answer(retriever, query):
    assert [0 <= hit.score < 0.6 for hit in retriever.search(query, 2)] == [True, True]


def test_an_empty_knowledge_base_and_a_fact_without_words(tmp_path):
    retriever = FactRetriever.open(open_store(tmp_path / "kb", create=True))
    assert retriever.search("anything") == retriever.search("anything", mode="word2vec") == []
    retriever.store.add([Fact(sentence="?!")])
    assert sentences(retriever.search("anything")) == ["?!"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": " \n"}, "empty"),
        ({"query": None}, "is text"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"expand": -1}, "expand must be"),
        ({"min_score": float("nan")}, "least score"),
        ({"mode": "best"}, "unknown mode"),
    ],
)
def test_bad_arguments_are_named(retriever, arguments, message):
    with pytest.raises(InputError, match=message):
        retriever.search(**{"query": "food"} | arguments)


def test_a_huge_query_and_a_bare_string_of_queries_are_refused(retriever):
    with pytest.raises(LimitError):
        retriever.search("x" * 10**6)
    with pytest.raises(InputError, match="list of queries"):
        retriever.search_many("food")


def test_each_of_many_threads_sees_its_own_writes(retriever):
    def write_and_search(name):
        fact = Fact(sentence=f"A {name} polishes brass.", source=name)
        retriever.store.add([fact])
        found = retriever.search(name, 1)[0].id == fact.id
        retriever.store.forget(source=name)
        return found and not retriever.search(name, sources=name)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_search, ["florp", "grindle", "snazzle", "quibbet", "dworp", "plonker"]))
