"""Stored facts outlive killed writers, full disks, rival writers and restarts."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kbground.kg import Fact, open_store
from kbground.kg.errors import UnavailableError

BATCHES, SIZE = 12, 100
WRITER = f"""
import sys
from kbground.kg import Fact, open_store
store = open_store(sys.argv[1])
for batch in range({BATCHES}):
    facts = [
        Fact(sentence=f"Fact {{batch}}.", concept=str(n), relation="IsA", object="tool", mentions=["cup"])
        for n in range({SIZE})
    ]
    print(store.add(facts), flush=True)
"""


def writer(kb, before=""):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", before + WRITER, kb], stdout=pipe, stderr=pipe, text=True)


def added_by(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return sum(map(int, output.split()))


def whole_facts(store):
    """How many facts there are, having checked that each has its edges."""
    stats = store.stats()
    assert stats.facts == stats.related == stats.mentions == sum(map(len, store.scan()))
    return stats.facts


def test_a_killed_writer_loses_nothing_and_a_rerun_completes(store, any_kb):
    for confirmed, delay in ((1, 0.002), (5, 0.005)):
        with writer(any_kb) as process:
            for _ in range(confirmed):
                process.stdout.readline()
            time.sleep(delay)
            process.kill()
        assert store.stats().facts >= confirmed * SIZE
    added_by(writer(any_kb))
    assert whole_facts(store) == BATCHES * SIZE


@pytest.mark.parametrize("sync", [3, 6, 7, 8])
def test_a_writer_that_dies_at_any_step_of_a_commit(tmp_path, sync):
    dying = (
        f"import os; syncs = iter(range(1, 99)); os.fsync = lambda _: next(syncs) == {sync} and os._exit(9)\n"
    )
    with writer(tmp_path, dying) as process:
        assert process.wait() == 9
    store = open_store(tmp_path)
    assert whole_facts(store) in (0, SIZE)
    store.add([Fact(sentence="One more.")])
    assert len(list((tmp_path / "segments").iterdir())) == len(store.snapshot().segments)


def test_two_writers_and_a_reader_at_once(store, any_kb):
    writers = [writer(any_kb), writer(any_kb)]
    seen = 0
    while any(process.poll() is None for process in writers):
        count = sum(map(len, store.scan()))
        assert count >= seen and count % SIZE == 0
        seen = count
        time.sleep(0.01)
    assert sum(map(added_by, writers)) == whole_facts(store) == BATCHES * SIZE
    assert store.stats().concepts == SIZE + 2


def test_threads_share_one_store(store):
    def add_and_read(number):
        fact = Fact(sentence=f"Fact {number}.", concept="cup")
        return store.add([fact]) + len(store.facts_by_id([fact.id]))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_read, range(12))) == [2] * 12
    assert len(store.facts_about(["cup"])) == 12


def test_a_scan_outlives_the_files_it_began_on(tmp_path):
    store = open_store(tmp_path)
    store.add([Fact(sentence="Soon gone.")])
    scan = store.scan()
    store.forget(source="user")
    assert [table["sentence"].to_pylist() for table in scan] == [["Soon gone."]]


def test_a_disk_that_fills_up(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))\n"
    output, errors = writer(tmp_path, limit).communicate()
    assert "no stored fact is lost" in errors
    assert 0 < whole_facts(open_store(tmp_path)) == sum(map(int, output.split()))
    added_by(writer(tmp_path))
    assert whole_facts(open_store(tmp_path)) == BATCHES * SIZE


@pytest.mark.neo4j
def test_a_writer_rides_out_a_crash_of_neo4j(neo4j_server, neo4j_kb):
    with open_store(neo4j_kb) as reader, writer(neo4j_kb) as process:
        process.stdout.readline()
        neo4j_server.stop(kill=True)
        try:
            with pytest.raises(UnavailableError):
                reader.state()
        finally:
            neo4j_server.start(os.environ["NEO4J_PASSWORD"])
        added_by(process)
        assert whole_facts(reader) == BATCHES * SIZE
