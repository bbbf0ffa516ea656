"""The live reader, on recorded and made-up replies. No request leaves the process."""

import json

import httpx
import pytest

from kbground.ingest import ingest_wikipedia_live
from kbground.ingest.wikipedia import live
from kbground.kg import Concept
from kbground.kg.errors import InputError, UnavailableError

MISSING = {"query": {"pages": {"-1": {"missing": ""}}}}


def page(title, extract):
    return {"query": {"pages": {"7": {"pageid": 7, "ns": 0, "title": title, "extract": extract}}}}


@pytest.fixture(autouse=True)
def waits(tmp_path, monkeypatch):
    monkeypatch.setenv("KBGROUND_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("KBGROUND_CONTACT", raising=False)
    seconds = []
    monkeypatch.setattr("time.sleep", seconds.append)
    return seconds


@pytest.fixture
def requests():
    return []


@pytest.fixture
def fetch(store, requests):
    def fetch(titles, reply, contact="me@example.invalid"):
        def answer(request):
            requests.append(request)
            body = reply(request.url.params["titles"])
            return body if isinstance(body, httpx.Response) else httpx.Response(200, json=body)

        return ingest_wikipedia_live(titles, kb=store, contact=contact, transport=httpx.MockTransport(answer))

    return fetch


@pytest.fixture
def recorded(shared_data):
    folder = shared_data / "knowledge/wikipedia/api"
    return lambda name: json.loads((folder / f"{name}.response.json").read_text(encoding="utf-8"))


def test_recorded_replies(fetch, recorded, requests, stored, waits):
    castor = recorded("disambiguation")
    castor["query"]["pages"]["56203"]["extract"] = "Castor is the name of many things."
    replies = {
        "Python_(programming_language)": recorded("extract-full"),
        "Area": recorded("extract-with-math"),
        "castor": castor,
        "Nope": recorded("missing-page"),
    }
    report = fetch(replies, replies.get)
    assert report.skipped["disambiguation page"] == report.skipped["no such article"] == 1
    facts = stored()
    assert {(fact["concept"], fact["url"]) for fact in facts} == {
        ("python (programming language)", "https://en.wikipedia.org/wiki/Python_(programming_language)"),
        ("area", "https://en.wikipedia.org/wiki/Area"),
    }
    sentences = [fact["sentence"] for fact in facts]
    assert any(
        sentence.startswith("Python supports multiple programming paradigms") for sentence in sentences
    )
    assert not any("displaystyle" in sentence or "==" in sentence for sentence in sentences)
    assert all("me@example.invalid" in request.headers["User-Agent"] for request in requests)
    assert 0 < max(waits) <= live.SECONDS_APART

    assert fetch(replies, replies.get).added == 0
    assert len(requests) == len(replies), "the second run comes from the cache"


def test_an_error_reply_is_reported_and_not_cached(fetch, recorded):
    with pytest.raises(UnavailableError, match="Invalid coordinate"):
        fetch(["Chess"], lambda _: recorded("error"))
    assert fetch(["Chess"], lambda _: recorded("extract-sentences")).added == 5


def test_a_busy_server_is_waited_for(fetch, waits):
    replies = [
        httpx.Response(429, headers={"Retry-After": "17"}),
        {"error": {"code": "maxlag"}},
        httpx.Response(503),
        page("Zorb", "A zorb is round."),
    ]
    assert fetch(["Zorb"], lambda _: replies.pop(0)).added == 1
    assert {17, 5} <= set(waits)
    with pytest.raises(UnavailableError, match="cannot reach Wikipedia"):
        fetch(["Other"], lambda _: httpx.Response(503))


@pytest.mark.parametrize("contact", [None, "me", "me@example.invalid\r\nX: y"])
def test_no_request_without_a_contact(fetch, requests, contact):
    with pytest.raises(InputError, match="--contact"):
        fetch(["Zorb"], lambda _: MISSING, contact)
    assert not requests


def test_each_visible_concept_gets_the_article_in_its_own_sense(fetch, store, filed):
    names = ["mouse (computer)", "microwave", "zorb", "unheard of"]
    store.add(concepts=[Concept(name=name, visible=True) for name in names])
    store.add(concepts=[Concept(name="microwave", aliases=["microwave oven"])])
    articles = {
        "Mouse": "A mouse is a small rodent with a long tail.",
        "Microwave": "Microwaves are a form of electromagnetic radiation.",
        "Microwave oven": "A microwave oven is a kitchen appliance that heats food quickly.",
        "Zorb": "A zorb is round.",
    }
    report = fetch(None, lambda title: page(title, articles[title]) if title in articles else MISSING)
    assert filed() == {articles["Microwave oven"]: "microwave", articles["Zorb"]: "zorb"}
    assert report.skipped == {"no article in the right sense": 2}
