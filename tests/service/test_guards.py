import http.client
import io
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from PIL import Image

from kbground.app.service import limits
from kbground.app.service.access import Access
from kbground.kg.errors import InputError

TOKEN = "a-token-only-for-tests"


def refusal(reply):
    assert "\n" not in reply.json()["detail"] and len(reply.content) < 400
    return reply.status_code, reply.json()["detail"]


def begin_post(client, route, length, content_type):
    """A request whose body has not been sent."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)
    connection.request("POST", route, headers={"Content-Length": length, "Content-Type": content_type})
    return closing(connection)


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_only_loopback_goes_without_a_token(address):
    for missing in (None, ""):
        with pytest.raises(InputError, match="KBGROUND_API_TOKEN"):
            Access(address, missing)
    with pytest.raises(InputError, match="16 or more"):
        Access(address, "short")
    assert Access(address, TOKEN).token == TOKEN


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "LOCALHOST"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example"}, 400),
        ({"Host": "other.example@localhost"}, 400),
        ({"Host": "192.0.2.1"}, 400),
        ({"Host": "["}, 400),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_host_and_origin(client, headers, status):
    reply = client.get("/v1/stats", headers=headers)
    assert reply.status_code == status
    assert "access-control-allow-origin" not in reply.headers


def test_the_token_guards_all_but_the_page_and_health(serving, engine):
    with serving(engine, TOKEN, ["Ground.Example:8443"]) as client:
        for route in ("/", "/static/main.js", "/healthz", "/readyz", "/docs", "/openapi.json"):
            assert client.get(route).status_code == 200
        paths = client.get("/openapi.json").json()["paths"]
        for route in paths.keys() - {"/healthz", "/readyz"}:
            for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": b"Bearer \xe9"}):
                assert client.request(*paths[route], route, headers=headers).status_code == 401
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        for host, status in (("ground.example", 200), ("192.0.2.1:8000", 200), ("other.example", 400)):
            assert client.get("/v1/stats", headers={"Host": host}).status_code == status
        assert client.get("/v1/stats", headers={"Origin": "https://ground.example"}).status_code == 200


def test_paths_and_urls_are_never_opened(client, coffee):
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        bystander.setblocking(False)
        for name in (str(coffee), coffee.as_uri(), f"http://127.0.0.1:{bystander.getsockname()[1]}/a.jpg"):
            for fields, files, expected in [
                ({"photo": name}, None, 422),
                ({"photo_id": name}, None, 404),
                ({}, {"photo": (name, name.encode())}, 422),
                ({"boxes": name}, {"photo": coffee.read_bytes()}, 422),
            ]:
                assert (
                    refusal(client.post("/v1/ground", data={"phrase": "cup", **fields}, files=files))[0]
                    == expected
                )
        with pytest.raises(BlockingIOError):
            bystander.accept()
    assert client.get("/static/%2e%2e/server.py").status_code == 404


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "phrase"),
        ({"phrase": "  "}, "phrase is empty"),
        ({"phrase": "x" * 1001}, "1000"),
        ({"phrase": ["cup", "spoon"]}, "/v1/ground/many"),
        ({"phrase": "cup", "top": 101}, "top"),
        ({"phrase": "cup", "topp": 1}, "topp"),
        ({"phrase": "cup", "photo_id": "1"}, "either"),
        ({"phrase": "cup", "boxes": "[[900, 900, 950, 950]]"}, "outside"),
    ],
)
def test_a_bad_field_is_named(client, photo, fields, cause):
    status, detail = refusal(client.post("/v1/ground", files=photo, data=fields))
    assert status == 422 and cause in detail


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("search", '{"query": "cup", "k": 101}', "k:"),
        ("search", '{"query": "\\ud800"}', "query:"),
        ("search", '{"query": "cup", "min_score": NaN}', "min_score:"),
        ("search", '{"query": ', "not valid JSON"),
        ("search/many", '{"queries": [' + '"a", ' * 32 + '"a"]}', "32"),
        ("cypher", '{"query": "RETURN 1", "timeout": 31}', "timeout:"),
    ],
    ids=range(6),
)
def test_a_bad_json_body_is_explained(client, route, body, cause):
    status, detail = refusal(
        client.post(f"/v1/{route}", content=body, headers={"Content-Type": "application/json"})
    )
    assert status == 422 and cause in detail


def test_json_without_its_header_is_explained(client):
    assert "Content-Type" in client.post("/v1/search", content='{"query": "cup"}').json()["detail"]


def test_json_in_place_of_a_form_is_explained(client):
    status, detail = refusal(client.post("/v1/ground", json={"photo_id": "a", "phrase": "cup"}))
    assert status == 422 and "multipart" in detail


def test_bad_photos(client, coffee):
    huge = io.BytesIO()
    Image.new("1", (12_000, 12_000)).save(huge, "PNG")
    for content, expected, cause in [
        (b"", 422, "empty"),
        (b"%PDF-1.7", 422, "not an image"),
        (coffee.read_bytes()[:9000], 422, "truncated"),
        (huge.getvalue(), 413, "megapixels"),
    ]:
        status, detail = refusal(client.post("/v1/photos", files={"photo": content}))
        assert status == expected and cause in detail


def test_two_photos_are_not_taken_for_one(client, photo):
    assert refusal(client.post("/v1/photos", files=[*photo.items()] * 2)) == (
        422,
        "photo: send one in each request",
    )


def test_a_large_body_is_refused_before_it_is_sent(client):
    with begin_post(
        client, "/v1/ground", limits.MAX_UPLOAD_BYTES + 1, "multipart/form-data; boundary=b"
    ) as post:
        reply = post.getresponse()
        assert reply.status == 413 and b"64 MB" in reply.read()


def test_a_body_of_unknown_length_is_counted(client):
    chunks = (b" " * 65536 for _ in range(17))
    assert refusal(client.post("/v1/search", content=chunks))[0] == 413


def test_a_stalled_body_loses_its_place(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STALL_SECONDS", 0.05)
    with begin_post(client, "/v1/search", 20, "application/json") as post:
        assert post.getresponse().status == 408


def test_a_full_queue_refuses_and_health_still_answers(client, engine, monkeypatch):
    release, stats = threading.Event(), engine.store.stats
    monkeypatch.setattr(limits, "MAX_REQUESTS", 6)
    monkeypatch.setattr(engine.store, "stats", lambda: release.wait(60) and stats())
    with ThreadPoolExecutor(6) as pool:
        waiting = [pool.submit(client.get, "/v1/stats") for _ in range(6)]
        try:
            while "kbground_requests_in_hand 6" not in client.get("/metrics").text:
                assert not any(request.done() for request in waiting)
                time.sleep(0.01)
            busy = client.post("/v1/search", json={"query": "cup"})
            assert (busy.status_code, busy.headers["retry-after"]) == (429, "1")
            assert client.get("/healthz").json() == client.get("/readyz").json() == {"status": "ok"}
        finally:
            release.set()
    assert {request.result().status_code for request in waiting} == {200}
