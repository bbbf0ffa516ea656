import json
import shutil
import socket

import pytest

from kbground.kg import Fact, concept_name, open_store
from kbground.kg.errors import InputError, KbgroundError, UnavailableError
from kbground.kg.starter import starter_entries, starter_vocabulary

FACT = Fact(sentence="A cup holds tea.", concept="cup")


def test_folders_that_are_no_knowledge_base(tmp_path):
    with pytest.raises(InputError, match="no knowledge base"):
        open_store(tmp_path / "typo")
    assert open_store(tmp_path).stats().facts == 0
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        open_store(tmp_path, create=True)
    with pytest.raises(InputError, match="is a file"):
        open_store(tmp_path / "thesis.txt")
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(InputError, match="not a knowledge base"):
        open_store(tmp_path, create=True)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"kbground_format": 2}))
    with pytest.raises(InputError, match="newer kbground"):
        open_store(tmp_path)


def test_damage_is_reported_and_nothing_is_swept_away(tmp_path):
    open_store(tmp_path).add([FACT])
    segment = next(tmp_path.glob("segments/facts-*"))
    segment.write_bytes(segment.read_bytes()[:100])
    with pytest.raises(KbgroundError, match="damaged"):
        open_store(tmp_path)
    (tmp_path / "manifest.json").unlink()
    with pytest.raises(InputError):
        open_store(tmp_path, create=True)
    assert segment.exists()


def test_copies_of_a_folder_that_part_ways_have_different_states(tmp_path):
    one = open_store(tmp_path / "one", create=True)
    one.add([FACT])
    other = open_store(shutil.copytree(tmp_path / "one", tmp_path / "other"))
    one.add([Fact(sentence="One.")])
    other.add([Fact(sentence="Other.")])
    assert other.changes(one.state()).from_scratch
    other.add([Fact(sentence="Further.")])
    assert other.changes(one.state()).from_scratch


def test_the_default_knowledge_base_is_seeded_once(tmp_path, monkeypatch):
    monkeypatch.setenv("KBGROUND_HOME", str(tmp_path / "home"))
    stats = open_store().stats()
    assert stats.sources == {"starter": len(starter_entries())}
    assert stats.visible == len(starter_vocabulary())
    open_store().forget(source="starter")
    assert open_store().stats().facts == 0
    (tmp_path / "other").mkdir()
    monkeypatch.setenv("KBGROUND_KB", str(tmp_path / "other"))
    assert open_store().concepts() == []


def test_the_starter_facts_are_well_formed():
    things = {concept.name: concept for concept in starter_vocabulary()}
    about = [entry.fact.concept for entry in starter_entries()]
    assert len(things) >= 600
    assert [name for name in things if about.count(name) < 10] == []
    assert all(concept_name(name) == name for name in things)


@pytest.mark.parametrize(
    "address",
    [
        "neo4j://neo4j:hunter2@127.0.0.1:{}",
        "bolt://127.0.0.1:{}?password=hunter2",
        "http://neo4j:hunter2@127.0.0.1:{}",
        "neo4j:hunter2@127.0.0.1:{}",
        "127.0.0.1:{}",
    ],
)
def test_a_malformed_address_is_refused_without_quoting_it(address, closed_port):
    with pytest.raises(InputError, match="neo4j://") as error:
        open_store(address.format(closed_port), create=True)
    assert "hunter2" not in str(error.value)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_an_unreachable_server(closed_port):
    with pytest.raises(UnavailableError, match="cannot reach"):
        open_store(f"bolt://127.0.0.1:{closed_port}")


@pytest.mark.neo4j
def test_a_wrong_password_gets_one_line_without_it(kbground, neo4j_kb):
    done = kbground("stats", "--kb", neo4j_kb, env={"NEO4J_PASSWORD": "hunter2-wrong"})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)
    assert "NEO4J_PASSWORD" in done.stderr and "hunter2" not in done.stderr


@pytest.mark.neo4j
def test_a_newer_format_in_neo4j_is_refused(neo4j_kb):
    with open_store(neo4j_kb) as store:
        store.add([FACT])
        store.connection.write(
            lambda transaction: transaction.run("MATCH (s:KbgroundStore) SET s.format = 2")
        )
        for call in (store.state, lambda: store.add([FACT])):
            with pytest.raises(InputError, match="newer kbground"):
                call()
