"""Jobs as users run them: from the command line, stopped half way, and side by side."""

import gzip
import json
import subprocess
import sys

import pytest

from kbground.ingest import batches, ingest_conceptnet, ingest_facts
from kbground.kg import Fact, open_store
from kbground.kg.errors import InputError

ROWS = 3000
# The command line with small batches, so that a small input makes many writes.
SMALL_BATCHES = (
    "import kbground.ingest.batches as b; b.BATCH_FACTS = 100; from kbground.app.cli import main; "
)


@pytest.fixture
def dump(write, assertion):
    lines = (assertion(f"thing_{number}", "UsedFor", f"job_{number % 7}") for number in range(ROWS))
    return write("dump.csv", "".join(lines))


@pytest.fixture
def start(dump, store):
    def start(setup="pass"):
        command = [sys.executable, "-c", f"{SMALL_BATCHES}{setup}; main()"]
        command += ["ingest", "conceptnet", dump, "--kb", store.location, "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start


def assert_a_second_run_completes(dump, store):
    kept = store.stats().facts
    assert 0 < kept < ROWS
    report = ingest_conceptnet(dump, kb=store)
    assert (report.added, report.known, store.stats().facts) == (ROWS - kept, kept, ROWS)


def test_a_killed_job(start, dump, store):
    # It stalls in its third write, between the data and the manifest.
    stall = (
        "import time; from kbground.kg.embedded.snapshot import Snapshot as S; commit = S.replace; "
        "S.replace = lambda s, r, n: print(flush=True) or time.sleep(99) "
        "if r.number == 3 else commit(s, r, n)"
    )
    with start(stall) as job:
        job.stdout.readline()
        job.kill()
    assert_a_second_run_completes(dump, store)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_disk_that_takes_no_more(start, dump, store):
    with start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))") as job:
        _, message = job.communicate()
    assert job.returncode == 3
    assert message.count("\n") == 1
    assert "no stored fact is lost" in message
    assert_a_second_run_completes(dump, store)


def test_a_truncated_archive(write, dump, store, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_FACTS", 100)
    monkeypatch.setattr("kbground.ingest.conceptnet.dump._BLOCK", 10_000)
    packed = gzip.compress(dump.read_bytes())
    with pytest.raises(InputError, match=r"cut\.gz is cut short"):
        ingest_conceptnet(write("cut.gz", packed[: len(packed) * 3 // 4]), kb=store)
    assert_a_second_run_completes(dump, store)


def test_two_jobs_at_once_store_each_fact_once_and_a_third_changes_nothing(start, dump, store):
    reports = [json.loads(job.communicate()[0]) for job in (start(), start())]
    assert sum(report["added"] for report in reports) == store.stats().facts == ROWS
    state = store.state()
    assert (ingest_conceptnet(dump, kb=store).added, store.state()) == (0, state)


def test_jobs_work_on_either_store_and_twice_changes_nothing(any_kb, dump):
    def run():
        own = ingest_facts([Fact(concept="zorb", sentence="A zorb taps spoons.")], kb=any_kb)
        return own.added + ingest_conceptnet(dump, kb=any_kb).added

    assert run() == ROWS + 1
    with open_store(any_kb) as store:
        state = store.state()
        assert (run(), store.state()) == (0, state)
        assert [concept.name for concept in store.concepts(visible=True)] == ["zorb"]
        assert "spoon" in store.facts_about(["zorb"])["mentions"][0].as_py()


def test_ingesting_needs_no_torch(start):
    with start("import sys; sys.modules['torch'] = None") as job:
        assert json.loads(job.communicate()[0])["added"] == ROWS


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")
def test_a_pipe_is_read_once_and_whole(kbground, store, filed):
    article = json.dumps({"title": "Zorb", "text": "A zorb is round."})
    kbground("ingest", "wikipedia", "/dev/stdin", "--kb", store.location, input=article)
    assert filed() == {"A zorb is round.": "zorb"}


def test_ingest_and_forget_on_the_command_line(kbground, write, store, stored):
    facts = write("a.csv", "sentence,source\nOne.,a\nTwo.,b\nThree.,b\nFour.,c\n")
    kb = ("--kb", store.location)
    assert kbground("ingest", "facts", facts, *kb).stdout.startswith("Added 4 facts to ")
    assert kbground("forget", stored()[0]["id"], "--source", "b", *kb).stdout == "Forgot 3 facts.\n"
    assert [fact["sentence"] for fact in stored()] == ["One."]
    for mistake in (
        ["forget"],
        ["forget", "a"],
        ["forget", "--source", "z"],
        ["ingest", "facts", "missing.csv"],
    ):
        result = kbground(*mistake, *kb)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert len(stored()) == 1
