"""Every job gives on a cluster what it gives on one machine. One module, so that one cluster serves all."""

import gzip
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from kbground.grounding.cluster_predict import predict_on
from kbground.grounding.datasets import read_cases
from kbground.grounding.evaluation_runs import predict_batch
from kbground.grounding.features import extract_features
from kbground.grounding.grounder import Grounder
from kbground.grounding.owlvit import OwlVit
from kbground.grounding.photos import load_photo
from kbground.ingest import batches, ingest_conceptnet, ingest_webchild, ingest_wikipedia
from kbground.kg import Concept, Fact, open_store
from kbground.kg.errors import InputError
from kbground.kg.workers import HERE, connect

PHOTOS = 5
ZORB = "A zorb is used for ringing bells."


@pytest.fixture(scope="module")
def folder(tmp_path_factory, coffee):
    """Photos, a knowledge base, and cases good and bad. `zorb` is not visible, so labels must look it up."""
    folder = tmp_path_factory.mktemp("job")
    facts = {"spoon": "A spoon is used for stirring.", "cup": "A cup holds coffee.", "zorb": ZORB}
    open_store(folder / "kb", create=True).add(
        [Fact(sentence=sentence, concept=concept) for concept, sentence in facts.items()],
        [
            Concept(name="spoon", visible=True),
            Concept(name="cup", visible=True),
            Concept(name="zorb", aliases=("zorber",)),
        ],
    )
    for number in range(PHOTOS):
        Image.open(coffee).crop((0, 0, 600, 350 + number)).save(folder / f"{number}.jpg")
    (folder / "cut.jpg").write_bytes(coffee.read_bytes()[:5000])
    (folder / "text.jpg").write_text("no photo")
    boxes = [
        {"box": [170, 18, 242, 290], "category": "cup"},
        {"box": [322, 64, 102, 263], "category": "Zorber"},
    ]
    phrases = ["something to ring bells with", "the cup"]
    cases = [{"image": f"{n}.jpg", "expression": phrase} for phrase in phrases for n in range(PHOTOS)]
    cases[3:3] = [{"image": name} for name in ("cut.jpg", "text.jpg", "gone.jpg")]
    cases += [{"width": 600, "height": 400}, {"image": "0.jpg", "expression": ""}]
    lines = (
        json.dumps({"id": n, "expression": "a cup", "candidates": boxes} | case)
        for n, case in enumerate(cases)
    )
    (folder / "cases.jsonl").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def alone(folder, share_exports):
    """The rows of `predict` on one machine, by kind of candidates."""
    grounder, cases = Grounder.load(folder / "kb"), read_cases(folder / "cases.jsonl")
    rows = {kind: predict_batch(grounder, cases, kind) for kind in ("labelled", "detected")}
    share_exports()
    return rows


@pytest.fixture
def conceptnet(tmp_path):
    relations = ["UsedFor", "FormOf", "AtLocation"]
    lines = (
        f'/a/\t/r/{relations[n % 3]}\t/c/en/thing_{n % 2000}\t/c/en/cup\t{{"weight": {n}}}\n'
        for n in range(9000)
    )
    (tmp_path / "dump.csv").write_text("".join(lines))
    return tmp_path / "dump.csv"


@pytest.fixture
def small_chunks(monkeypatch):
    """Several rounds and several writes from a small input."""
    monkeypatch.setattr(batches, "BATCH_FACTS", 1000)
    monkeypatch.setattr("kbground.ingest.conceptnet.dump._BLOCK", 10_000)
    monkeypatch.setattr("kbground.ingest.wikipedia.dumps.CHUNK_CHARACTERS", 1)


def content(kb):
    with open_store(kb) as store:
        facts = sorted(
            (row for table in store.scan() for row in table.to_pylist()), key=lambda row: row["id"]
        )
        return facts, store.concepts()


def assert_same_ingestion(ingest, path, workers, tmp_path):
    here, there = (
        ingest(path, kb=tmp_path / name, workers=where).model_dump(exclude={"kb", "seconds"})
        for name, where in (("here", HERE), ("there", workers))
    )
    assert here == there and here["added"] and here["skipped"]
    assert content(tmp_path / "here") == content(tmp_path / "there")


def test_conceptnet_when_a_worker_dies(dying_workers, conceptnet, small_chunks, tmp_path):
    assert_same_ingestion(ingest_conceptnet, conceptnet, dying_workers, tmp_path)


def test_webchild(workers, small_chunks, tmp_path):
    rows = (f"1\twhole {n}\thasPart\t2\t{'handle' if n % 3 else 'tissue'}\tv\t1\t0.9\n" for n in range(700))
    (tmp_path / "parts.txt").write_text("".join(rows))
    assert_same_ingestion(ingest_webchild, tmp_path / "parts.txt", workers, tmp_path)


def test_a_redirect_finds_its_article_in_another_chunk(workers, small_chunks, tmp_path):
    page = "<page><title>{}</title><ns>0</ns>{}<revision><text>{}</text></revision></page>"
    pages = [
        page.format("Stinking rose", '<redirect title="Garlic"/>', "#REDIRECT [[Garlic]]"),
        page.format("List of herbs", "", "There are many."),
        page.format("Garlic", "", "'''Garlic''' is a [[plant]] that is cut with a knife for cooking."),
    ]
    (tmp_path / "dump.xml").write_text(f"<mediawiki>{''.join(pages)}</mediawiki>")
    assert_same_ingestion(ingest_wikipedia, tmp_path / "dump.xml", workers, tmp_path)
    assert [
        concept.name for concept in open_store(tmp_path / "there").lookup(["stinking rose"])["stinking rose"]
    ] == ["garlic"]


def test_a_file_cut_short_leaves_the_same_facts(workers, conceptnet, small_chunks, tmp_path):
    packed = gzip.compress(conceptnet.read_bytes(), 0)
    conceptnet.write_bytes(packed[: len(packed) // 2])
    for name, where in (("here", HERE), ("there", workers)):
        with pytest.raises(InputError, match="cut short"):
            ingest_conceptnet(conceptnet, kb=tmp_path / name, workers=where)
    assert content(tmp_path / "here") == content(tmp_path / "there") != ([], [])


def test_an_error_on_a_worker_comes_plainly_and_in_its_turn(workers):
    def task(number):
        if number == 2:
            raise InputError("two is bad")
        return number

    results = []
    with pytest.raises(InputError, match=r"^two is bad$"):
        results.extend(workers.map(task, range(5)))
    assert results == [0, 1]


def test_a_node_with_another_version_is_named(workers, monkeypatch):
    monkeypatch.setattr("kbground.kg.ray_workers._VERSION", "99.0")
    with pytest.raises(OSError, match=r"install kbground\[cluster\]==99.0 there"):
        list(workers.map(abs, [1]))


@pytest.mark.parametrize("device", ["cuda", "cuda:0"])
def test_a_gpu_that_cannot_be_had_is_refused(workers, device):
    with pytest.raises(InputError, match="GPU"):
        workers.choose_device(device)


def test_features_land_in_the_drivers_cache_when_a_worker_dies(
    dying_workers, folder, alone, tmp_path, monkeypatch
):
    photos = sorted(folder.glob("*.jpg"))
    digests = [load_photo(photo).digest for photo in photos[:PHOTOS]]
    expected = [OwlVit().cached(digest) for digest in digests]
    monkeypatch.setenv("KBGROUND_CACHE", str(tmp_path / "cache"))
    done = extract_features(photos, workers=dying_workers)
    assert (done.computed, done.cached) == (PHOTOS, 0)
    assert "cut.jpg: the image is truncated" in done.errors[0] and "text.jpg: not an image" in done.errors[1]
    assert all(expected) and [OwlVit().cached(digest) for digest in digests] == expected
    assert not (tmp_path / "cache" / "models").exists()


def test_predict_when_a_worker_dies(dying_workers, folder, alone, tmp_path, monkeypatch):
    cases = read_cases(folder / "cases.jsonl")
    rows = predict_on(dying_workers, cases, "detected", kb=folder / "kb")
    # With no features to send along, the workers must look at the photos themselves.
    monkeypatch.setenv("KBGROUND_CACHE", str(tmp_path / "cache"))
    assert list(rows) == alone["detected"]


def test_the_predict_command(cluster, kbground, folder, alone, tmp_path):
    out = tmp_path / "out.jsonl"
    done = kbground(
        "predict", folder / "cases.jsonl", "--kb", folder / "kb", "--out", out, "--ray", cluster.address
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert done.stderr.startswith("Ray CPUs at work: 2.\n") and done.stderr.count("\n") == 6
    assert list(map(json.loads, out.read_text().splitlines())) == alone["labelled"]
    assert ZORB in out.read_text()


def test_workers_need_none_of_the_drivers_files(workers, folder, alone, tmp_path, monkeypatch):
    """They run in another directory, and the knowledge base is gone before they start."""
    monkeypatch.chdir(folder)
    cases = read_cases("cases.jsonl")[:3]
    assert not cases[0].image.is_absolute()
    rows = predict_on(workers, cases, "labelled", kb="kb")
    (folder / "kb").rename(tmp_path / "kb")
    try:
        assert list(rows) == alone["labelled"][:3]
    finally:
        (tmp_path / "kb").rename(folder / "kb")


def test_the_ingest_command(cluster, kbground, conceptnet, tmp_path):
    done = kbground(
        "ingest", "conceptnet", conceptnet, "--kb", tmp_path / "there", "--ray", cluster.address, "--json"
    )
    assert done.stderr == "Ray CPUs at work: 2.\n"
    assert json.loads(done.stdout)["added"] == ingest_conceptnet(conceptnet, kb=tmp_path / "here").added
    assert content(tmp_path / "here") == content(tmp_path / "there")


def test_a_whole_node_is_lost(cluster, workers, node_caches, tmp_path):
    """Last of the cluster's tests, since it leaves one node."""
    started, doomed = tmp_path / "started", str(node_caches[1])

    def task(number):
        if os.environ["KBGROUND_CACHE"] == doomed:
            started.touch()
            time.sleep(600)
        while not started.exists():
            time.sleep(0.05)
        return number * number

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(lambda: list(workers.map(task, range(40))))
        while not (started.exists() or job.done()):
            time.sleep(0.05)
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        assert job.result() == [number * number for number in range(40)]


def test_the_features_command_on_one_machine(kbground, folder, alone, coffee, tmp_path):
    (tmp_path / "new.jpg").write_bytes(coffee.read_bytes() + os.urandom(8))
    (tmp_path / "copy.jpg").write_bytes((tmp_path / "new.jpg").read_bytes())
    lines = (json.dumps({"expression": "a cup", "image": name}) for name in ("new.jpg", "copy.jpg"))
    (tmp_path / "more.jsonl").write_text("\n".join(lines))
    done = kbground("features", folder / "cases.jsonl", tmp_path / "more.jsonl", "--json")
    assert json.loads(done.stdout) == {"computed": 1, "cached": PHOTOS, "skipped": 4}
    assert all(name in done.stderr for name in ("cut.jpg", "text.jpg", "gone.jpg"))
    assert OwlVit().cached(load_photo(tmp_path / "new.jpg").digest)


def test_without_the_extra_only_ray_is_refused(conceptnet, tmp_path):
    program = "import sys; sys.modules['ray'] = None; from kbground.app.cli import main; main()"
    command = [sys.executable, "-c", program, "ingest", "conceptnet", conceptnet, "--kb", tmp_path / "kb"]
    refused = subprocess.run([*command, "--ray", "auto"], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (
        2,
        1,
    ) and "kbground[cluster]" in refused.stderr
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_the_extra_does_not_slow_other_commands(conceptnet, tmp_path):
    program = (
        "import atexit, sys; atexit.register(lambda: print({'ray', 'pandas'} & sys.modules.keys())); "
        "from kbground.app.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "ingest", "conceptnet", conceptnet, "--kb", tmp_path / "kb"]
    assert subprocess.check_output(command, text=True).endswith("set()\n")


@pytest.mark.parametrize("address", ["", "local", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:99999"])
def test_what_is_no_clusters_address_is_refused(cluster, address):
    with pytest.raises(InputError, match="HOST:PORT"), connect(address):
        pass


def test_an_address_where_nothing_listens(cluster, kbground, conceptnet, tmp_path):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = kbground("ingest", "conceptnet", conceptnet, "--kb", tmp_path / "kb", "--ray", address)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1) and "no Ray cluster answers" in done.stderr
    assert not (tmp_path / "kb").exists()
