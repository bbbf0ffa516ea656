"""`predict` and `eval` with the shipped model and a small knowledge base."""

import json
import pickle
import shutil

import pytest
from PIL import Image

from kbground.grounding.datasets import read_cases
from kbground.grounding.datasets.identity import photo_ids
from kbground.grounding.evaluation import evaluate, predict_batch
from kbground.grounding.grounder import Grounder
from kbground.grounding.model_folder import DESCRIPTION, SHIPPED
from kbground.kg import Concept, Fact, open_store
from kbground.kg.errors import InputError

SPOON, CUP = [322, 64, 102, 263], [170, 18, 242, 290]
STIRRING = "A spoon is used for stirring."


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation") / "kb"
    facts = [Fact(sentence=STIRRING, concept="spoon"), Fact(sentence="A cup holds coffee.", concept="cup")]
    open_store(folder, create=True).add(
        facts, [Concept(name=name, visible=True) for name in ("spoon", "cup")]
    )
    return folder


@pytest.fixture(scope="module")
def grounder(kb):
    return Grounder.load(kb)


@pytest.fixture
def write(tmp_path, coffee):
    """Cases about the coffee photo, each given by how it differs from a plain one."""
    shutil.copy(coffee, tmp_path / "coffee.jpg")
    plain = {
        "image": "coffee.jpg",
        "expression": "the spoon",
        "candidates": [{"box": CUP, "category": "cup"}, {"box": SPOON, "category": "spoon"}],
        "targets": [1],
    }

    def write(*changes, name="cases.jsonl"):
        lines = (json.dumps(plain | {"id": f"c{number}"} | change) for number, change in enumerate(changes))
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write


def test_predict_keeps_the_order_and_goes_on_after_bad_cases(kbground, kb, write, tmp_path):
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "coffee.jpg").read_bytes()[:5000])
    blind = {"image": None, "width": 600, "height": 400}
    cases = write(
        {}, {"image": "cut.jpg"}, blind, {"expression": ""}, {"expression": "the cup", "targets": [9]}
    )
    done = kbground("predict", cases, "--candidates", "labelled", "--out", tmp_path / "out.jsonl", "--kb", kb)
    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert (done.returncode, done.stdout) == (0, "") and "5 cases, 2 bad" in done.stderr
    assert [row["id"] for row in rows] == ["c0", "c1", "c2", "c3", "c4"]
    assert [row["matches"][0]["candidate"] for row in rows[::2]] == [1, 1, 0]
    assert "truncated" in rows[1]["error"] and "cases.jsonl:4" in rows[3]["error"]


def test_predict_never_replaces_its_input(kbground, write):
    cases = write({})
    before = cases.read_bytes()
    assert kbground("predict", cases, "--out", cases).returncode == 2
    assert cases.read_bytes() == before


def test_eval_command(kbground, kb, write, tmp_path):
    cases = write({}, {"targets": [0]}, {"image": "gone.jpg"}, {"targets": None}, {"expression": "The cup!"})
    training, page = write({"expression": "the cup"}, name="train.jsonl"), tmp_path / "report.html"
    done = kbground("eval", cases, "--json", "--kb", kb, "--without-phrases-of", training, "--report", page)
    report = json.loads(done.stdout)
    assert (report["accuracy"], report["cases"]) == (pytest.approx(1 / 3), 3)
    assert (report["errors"], report["unlabelled"], report["known_phrases"]) == (1, 1, 1)
    assert "gone.jpg" in done.stderr and "gone.jpg" in page.read_text()


def test_proposals_and_ablation_flags(kbground, kb, write, tmp_path):
    proposals = tmp_path / "dets.json"
    proposals.write_text(json.dumps([{"image_id": 900001, "category_id": 50, "bbox": [320, 60, 100, 260]}]))
    cases = write({"image_id": 900001, "fact": STIRRING}, {"image_id": 900001, "targets": [0]})
    done = kbground("eval", cases, "--kb", kb, "--proposals", proposals, "--no-facts", "--hops", 1)
    shown = dict(map(str.strip, line.split("  ", 1)) for line in done.stdout.splitlines())
    assert (shown["Proposal recall"], shown["Boxes"]) == ("50.0%", "the detections in dets.json")
    assert (shown["Ablation"], shown["Fact grounding"]) == ("facts=False, hops=1", "0.0%")


def test_batches_give_what_single_requests_give(grounder, write, coffee, monkeypatch):
    phrases = ["the spoon", "the cup", "something to stir with"]
    cases = pickle.loads(pickle.dumps(read_cases(write(*({"expression": phrase} for phrase in phrases)))))
    expected = [grounder.ground(coffee, phrase).model_dump(mode="json") for phrase in phrases]
    looks, look = [], grounder.tools.observer.look
    monkeypatch.setattr(grounder.tools.observer, "look", lambda *given: looks.append(1) or look(*given))
    rows = predict_batch(grounder, cases, "detected")
    assert rows == [{"id": case.id, **result} for case, result in zip(cases, expected, strict=True)]
    assert len(looks) == 1


@pytest.mark.parametrize("candidates", ["labelled", "boxes", "detected"])
def test_hits_and_the_gold_fact(grounder, write, candidates):
    cases = read_cases(write({"fact": "spoon is used for stirring"}, {"fact": "A spoon is curved."}))
    report = evaluate(grounder, cases, candidates).report
    assert (report["accuracy"], report["proposal_recall"]) == (1, 1)
    assert report["facts"]["in_knowledge_base"] == report["facts"]["coarse_recall"] == 0.5
    assert set(report["by"]["fact_source"]) == {"user", "unknown"}
    assert ("annotations" in report["setting"]["labels"]) == (candidates == "labelled")


def test_boxes_mode_hides_the_labels(grounder, write):
    swapped = [{"box": CUP, "category": "spoon"}, {"box": SPOON, "category": "cup"}]
    plain, lying = predict_batch(grounder, read_cases(write({}, {"candidates": swapped})), "boxes")
    assert plain["matches"] == lying["matches"]


def test_a_scaled_photo_is_fine_and_a_turned_one_is_named(grounder, write):
    half = [{"box": [value / 2 for value in box]} for box in (CUP, SPOON)]
    cases = read_cases(
        write({"width": 300, "height": 200, "candidates": half}, {"width": 400, "height": 600})
    )
    scaled, turned = evaluate(grounder, cases, "detected").outcomes
    assert scaled.hit and "400 x 600" in turned.error


def test_boxes_in_fractions_of_the_photo_are_named(grounder, write):
    [row] = predict_batch(
        grounder, read_cases(write({"candidates": [{"xyxy": [0.5, 0.1, 0.7, 0.8]}], "targets": [0]})), "boxes"
    )
    assert "fractions: give pixels of the 600 x 400 photo" in row["error"]


def test_photos_that_the_model_trained_on_are_reported_apart(kb, write, tmp_path):
    Image.open(tmp_path / "coffee.jpg").save(tmp_path / "other.png")
    trained = read_cases(write({"image_id": 42}, name="train.jsonl"))
    model = shutil.copytree(SHIPPED, tmp_path / "model")
    description = json.loads((model / DESCRIPTION).read_text()) | {"trained_photos": list(photo_ids(trained))}
    (model / DESCRIPTION).write_text(json.dumps(description))
    same_file, same_id = {"photo_id": "mine:1"}, {"image": "other.png", "image_id": 42}
    unseen = {"image": "other.png", "photo_id": "visual_genome:42", "targets": [0]}
    report = evaluate(Grounder.load(kb, model), read_cases(write(same_file, same_id, unseen))).report
    assert (report["accuracy"], report["cases"], report["seen"]["photos"]) == (0, 1, 2)
    assert report["seen"]["full_split"]["accuracy"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"image": "gone.jpg"}, "none of the 1 cases"), ({"targets": None}, "no case has targets")],
)
def test_nothing_to_score_is_an_error(grounder, write, change, message):
    with pytest.raises(InputError, match=message):
        evaluate(grounder, read_cases(write(change)))
