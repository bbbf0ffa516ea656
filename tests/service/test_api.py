import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from kbground.app.service.metrics import Metrics
from kbground.app.service.scenes import SceneCache
from kbground.grounding.photos import load_photo
from kbground.kg import Concept, Fact, open_store

STIR = "something to stir with"
BOXES = [{"xyxy": [170, 15, 410, 300], "label": "cup"}, {"xyxy": [322, 64, 424, 328], "label": "spoon"}]


def ground(client, files=None, route="/v1/ground", **fields):
    reply = client.post(route, files=files, data=fields)
    assert reply.status_code == 200, reply.text
    return reply.json()


def metric(client, name, **labels):
    samples = (
        s for family in text_string_to_metric_families(client.get("/metrics").text) for s in family.samples
    )
    return sum(sample.value for sample in samples if sample.name == name and sample.labels == labels)


def test_ground_gives_what_python_gives(client, engine, photo, coffee):
    result = ground(client, photo, phrase=STIR, top=2)
    assert result == engine.grounder.ground(coffee, STIR, top=2).model_dump(mode="json")
    assert result["found"] and "spoon" in result["matches"][0]["label"]


def test_finding_nothing_is_no_error(client, photo):
    result = ground(client, photo, phrase="the animal that barks")
    assert not result["found"] and result["matches"]


def test_many_phrases_keep_their_order(client, photo):
    phrases = [STIR, "the cup, not the saucer", "la cuillère à café"]
    results = ground(client, photo, "/v1/ground/many", phrase=phrases)
    assert results == [ground(client, photo, phrase=phrase) for phrase in phrases]


def test_boxes_come_as_text_or_as_a_file(client, photo):
    as_text = ground(client, photo, phrase=STIR, boxes=json.dumps(BOXES))
    as_file = ground(client, photo | {"boxes": json.dumps(BOXES).encode("utf-8-sig")}, phrase=STIR)
    assert as_text == as_file
    assert [match["candidate"] for match in as_text["matches"]] == [1, 0]
    assert ground(client, photo, phrase=STIR)["matches"][0]["candidate"] is None


def test_a_photo_id_stands_for_its_photo(client, photo):
    seen = ground(client, photo, "/v1/photos")
    assert (seen["width"], seen["height"], seen["preview"]) == (600, 400, None)
    for fields in ({}, {"boxes": json.dumps(BOXES[::-1])}):
        by_id = ground(client, photo_id=seen["photo_id"], phrase=STIR, **fields)
        assert by_id == ground(client, photo, phrase=STIR, **fields)
    assert client.post("/v1/ground", data={"photo_id": "0" * 32, "phrase": STIR}).status_code == 404


def test_a_photo_sent_many_times_at_once_is_looked_at_once(serving, small_engine, photo):
    phrases = [f"cup number {number}" for number in range(8)]
    with serving(small_engine) as client, ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda phrase: ground(client, photo, phrase=phrase), phrases))
        assert results == [ground(client, photo, phrase=phrase) for phrase in phrases]
        assert metric(client, "kbground_looks_total") == 1
        assert metric(client, "kbground_request_seconds_count", route="/v1/ground", status="200") == 16


def test_the_cache_drops_the_least_recently_used(small_engine, coffee):
    cache, photo = SceneCache(small_engine.grounder, 9 << 20, Metrics()), load_photo(coffee)
    first, second, third = ([(0, 0, side, side)] for side in (100, 200, 300))
    for boxes in (first, second, first, third):
        cache.look(photo, boxes)
    assert [bool(cache.get(photo.digest, boxes)) for boxes in (first, second, third)] == [True, False, True]


def test_search_gives_what_python_gives(client, engine):
    def expected(query, **options):
        return [
            hit.model_dump(mode="json") for hit in engine.retriever.search(query, 3, mode="fast", **options)
        ]

    def search(route="/v1/search", **fields):
        return client.post(route, json={"k": 3, **fields}).json()

    assert search(query="what keeps food cold") == expected("what keeps food cold") != []
    assert search(query="eating", concept="Spoons", expand=1) == expected(
        "eating", concepts="spoon", expand=1
    )
    assert search(query="eating", source=["elsewhere"]) == []
    many = search("/v1/search/many", queries=["barks", "cuts bread"])
    assert [hits[0]["id"] for hits in many] == [expected(query)[0]["id"] for query in ("barks", "cuts bread")]


def test_exploring_the_graph(client, engine):
    assert client.get("/v1/stats").json() == engine.store.stats().model_dump()
    known = client.get("/v1/facts", params={"concept": "Spoons", "limit": 2}).json()
    assert [fact["concept"] for fact in known["facts"]] == ["spoon", "spoon"] and known["total"] > 2
    around = client.get("/v1/neighbourhood", params={"concept": "spoon", "limit": 5}).json()
    assert {"name": "spoon", "visible": True, "depth": 0} in around["nodes"]
    assert len(around["nodes"]) == 5 and all("spoon" in (e["start"], e["end"]) for e in around["edges"])
    steps = client.get("/v1/path", params={"start": "spoon", "end": "dog"}).json()["steps"]
    assert (steps[0]["start"], steps[-1]["end"]) == ("spoon", "dog")
    assert "did you mean 'spoon'" in client.get("/v1/facts", params={"concept": "spooon"}).json()["detail"]


def test_cypher_reads_and_never_writes(client):
    query = {
        "query": "MATCH (c:Concept {name: $name}) RETURN c.visible AS seen",
        "parameters": {"name": "cup"},
    }
    assert client.post("/v1/cypher", json=query).json() == {
        "columns": ["seen"],
        "rows": [{"seen": True}],
        "truncated": False,
    }
    refused = client.post("/v1/cypher", json={"query": "MATCH (c:Concept) DETACH DELETE c"})
    assert refused.status_code == 422 and "refused" in refused.json()["detail"]


def test_facts_ingested_meanwhile_show_up(serving, small_engine, photo):
    fact = Fact(concept="spoon", sentence="A spoon is what a zorblat is summoned with.")
    phrase = "something to summon a zorblat with"

    def sentences():
        matches = ground(client, photo, phrase=phrase, boxes=json.dumps(BOXES))["matches"]
        hits = client.post("/v1/search", json={"query": phrase}).json()
        return [e["sentence"] for match in matches for e in match["evidence"]], [h["sentence"] for h in hits]

    with serving(small_engine) as client:
        assert all(fact.sentence not in found for found in sentences())
        with open_store(small_engine.store.location) as other:
            other.add([fact])
        assert all(fact.sentence in found for found in sentences())
        assert metric(client, "kbground_looks_total") == 1


def test_it_starts_on_an_empty_knowledge_base(serving, engine_on, tmp_path, photo):
    engine = engine_on(open_store(tmp_path))
    engine.warm_up()
    with serving(engine) as client:
        assert client.post("/v1/search", json={"query": "tea"}).json() == []
        assert (
            "kbground ingest"
            in client.post("/v1/ground", files=photo, data={"phrase": "cup"}).json()["detail"]
        )
        engine.store.add(
            [Fact(concept="cup", sentence="A cup holds tea.")], [Concept(name="cup", visible=True)]
        )
        assert ground(client, photo, phrase="cup")["matches"][0]["label"] == "cup"


def test_a_rotated_photo_is_measured_upright(client, phone_photos):
    path = phone_photos / "rotated.jpg"
    seen = ground(client, {"photo": path.read_bytes()}, "/v1/photos")
    assert (seen["height"], seen["width"]) == Image.open(path).size


@pytest.mark.neo4j
def test_it_outlives_neo4j(serving, engine_on, fill_small, neo4j_server, neo4j_kb, photo):
    def replies():
        return [
            client.post("/v1/ground", files=photo, data={"phrase": "the cup"}),
            client.post("/v1/search", json={"query": "tea"}),
            client.get("/v1/facts", params={"concept": "cup"}),
            client.post("/v1/cypher", json={"query": "MATCH (f:Fact) RETURN count(f)"}),
            client.get("/readyz"),
        ]

    with open_store(neo4j_kb) as store, serving(engine_on(fill_small(store))) as client:
        before = [reply.raise_for_status().json() for reply in replies()]
        neo4j_server.stop(kill=True)
        try:
            assert {(reply.status_code, reply.headers.get("retry-after")) for reply in replies()} == {
                (503, "1")
            }
            assert client.get("/healthz").status_code == 200
        finally:
            neo4j_server.start(os.environ["NEO4J_PASSWORD"])
        assert [reply.json() for reply in replies()] == before
