import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kbground.grounding import Ablation, Box, Grounder, geometry
from kbground.grounding.cases import Case
from kbground.grounding.colours import NAMES, ZONES, ColourMap, colours_meant
from kbground.grounding.model_folder import read_model
from kbground.grounding.owlvit import NAME
from kbground.grounding.photos import load_photo
from kbground.grounding.practice import pseudo_labelled
from kbground.grounding.practice.spatial import spatial_clue
from kbground.grounding.presets.base import load_weights
from kbground.grounding.presets.default import DefaultPreset, DefaultSettings
from kbground.grounding.presets.default.inputs import Reading
from kbground.grounding.presets.default.phrase import read_phrase
from kbground.grounding.training import train
from kbground.retrieval.pretrained import pretrained_folder


@pytest.fixture(scope="module")
def grounder():
    return Grounder.load()


def row_of(labels, phrase="", targets=None):
    boxes = [Box([100 * at + 10, 50, 100 * at + 90, 150], label) for at, label in enumerate(labels)]
    return Case(
        id=phrase,
        expression=phrase or "-",
        candidates=boxes,
        targets=targets,
        width=100 * len(labels),
        height=200,
    )


def test_the_exported_scorer_agrees_with_torch_alone_and_in_a_batch(grounder, coffee):
    info, weights = read_model(None)
    preset = DefaultPreset(DefaultSettings(**info.settings), grounder.tools, Ablation())
    load_weights(trained := preset.network().eval(), weights)
    encoder = grounder.tools.encoder
    row = row_of(["cup", "dog", "cup"])
    asked = [
        (grounder.look(coffee), "the white thing to drink from, on the saucer"),
        (grounder.look(None, row.candidates, size=row.size), "the cup right of the dog"),
    ]

    def arrays_of(scene, text):
        phrase = read_phrase(text, encoder.token_states([text])[0], encoder.tokenizer)
        queries = grounder.tools.observer.detector.queries
        return Reading(scene, preset.settings, Ablation()).ask(phrase, queries).arrays()

    arrays = [arrays_of(*question) for question in asked]
    batch = {key: torch.from_numpy(array) for key, array in preset.collate(arrays).items()}
    with torch.no_grad():
        in_batch = trained.network(batch).boxes.exp()
    judge = preset.judge(weights)
    judge(*asked[0])
    for case, own in enumerate(arrays):
        np.testing.assert_allclose(np.exp(judge._run(own)[0]), in_batch[batch["box_case"] == case], atol=1e-3)


def test_the_detector_agrees_with_transformers(grounder, coffee):
    from transformers import OwlViTForObjectDetection, OwlViTProcessor

    square, texts = Image.open(coffee).resize((768, 768)), ["spoon", "paper clip", "a cup of black coffee"]
    inputs = OwlViTProcessor.from_pretrained(pretrained_folder(NAME))(
        text=[texts], images=square, return_tensors="pt"
    )
    with torch.no_grad():
        plain = OwlViTForObjectDetection.from_pretrained(pretrained_folder(NAME))(**inputs)
    detector = grounder.tools.observer.detector
    regions, queries = detector.regions(load_photo(square)), detector.queries(texts)
    assert ((queries * plain.text_embeds[0].numpy()).sum(axis=1) > 0.99).all()
    assert np.corrcoef(regions.logits(queries).ravel(), plain.logits.ravel())[0, 1] > 0.9
    x, y, width, height = plain.pred_boxes[0, plain.logits[0, :, 0].argmax()].tolist()
    spoon = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    assert geometry.iou(regions.boxes[regions.logits(queries)[:, 0].argmax()], spoon)[0, 0] > 0.75


@pytest.mark.parametrize(
    ("name", "rgb"),
    [("black", (15, 15, 15)), ("white", (245, 240, 230)), ("gray", (120, 120, 120)), ("red", (200, 20, 20)),
     ("orange", (250, 140, 10)), ("yellow", (240, 220, 30)), ("green", (40, 140, 50)), ("blue", (30, 60, 99)),
     ("purple", (120, 40, 170)), ("pink", (250, 160, 190)), ("brown", (110, 70, 30))],
)  # fmt: skip
def test_colours_go_by_their_names(name, rgb):
    shares = ColourMap(np.full((8, 8, 3), rgb, np.uint8)).shares(np.array([[0.0, 0, 1, 1]]))
    assert NAMES[shares[0, 0].argmax()] == name == NAMES[colours_meant(["light", f"{name}ish"]).argmax()]


@given(st.integers(0, 15), st.integers(0, 15), st.integers(1, 16), st.integers(1, 16))
def test_summed_areas_equal_a_plain_mean(x, y, width, height):
    black = np.random.default_rng(0).random((32, 32)) < 0.5
    pixels = np.where(black[..., None], 0, np.full(3, 255)).astype(np.uint8)
    shares = ColourMap(pixels).shares(np.array([[x, y, x + width, y + height]]) / 32)
    assert shares.shape == (1, len(ZONES), len(NAMES))
    assert shares[0, 0, 0] == pytest.approx(black[y : y + height, x : x + width].mean(), abs=1e-4)


def test_generated_phrases_are_true_of_their_layout():
    layout, rng = row_of(["cup", "cup", "cup", "dog"]), random.Random(0)
    clues = [clue for _ in range(600) if (clue := spatial_clue(layout, "cup", rng, str))]
    said = {f"{clue.before} {clue.after}".strip(): clue.target for clue in clues}
    truths = {
        "leftmost": 0,
        "in the middle": 1,
        "third from the right": 0,
        "next to the dog": 2,
        "far from the dog": 0,
    }
    assert {words: said.get(words) for words in truths} == truths
    assert not any(word in words for words in said for word in ("big", "top", "bottom", "tall", "above"))


def test_corners_are_named_in_a_grid():
    grid = [Box([x, y, x + 80, y + 80], "cup") for y in (10, 110) for x in (10, 110)]
    layout, rng = Case(id="", expression="-", candidates=grid, width=200, height=200), random.Random(0)
    clues = [clue for _ in range(2000) if (clue := spatial_clue(layout, "cup", rng, str))]
    said = {f"{clue.before} {clue.after}".strip(): clue.target for clue in clues}
    corners = ("top left", "top right", "bottom left", "bottom right")
    assert [said[corner] for corner in corners] == [0, 1, 2, 3]


def test_pseudo_labels_come_from_the_words_alone(grounder):
    labels = ["person", "couch", "person", "person"]
    phrases = {"woman on the right": [3], "sofa": [1], "second guy from left": [2], "red shirt": [0, 2, 3]}
    cases = pseudo_labelled([row_of(labels, phrase) for phrase in phrases], grounder.knowledge())
    assert {case.expression: case.targets for case in cases} == phrases


def test_training_teaches_a_word_that_means_nothing_yet(grounder, tmp_path):
    cases = [
        row_of([label] * count, f"{word} {label}", [target]).model_copy(
            update={"id": f"{word}{label}{count}"}
        )
        for label in ("cup", "dog", "car", "book")
        for count in (2, 3, 4)
        for word, target in (("port", 0), ("starboard", count - 1))
    ]
    config = {"epochs": 40, "validation_share": 0, "settings": {"practice": 0}}
    train(cases, tmp_path, config=config, tools=grounder.tools)
    trained, unseen = Grounder(grounder.store, tmp_path, grounder.tools, None), row_of(["vase"] * 3)
    scene = trained.look(None, unseen.candidates, size=unseen.size)
    assert [trained.ground(scene, f"{word} vase").matches[0].candidate for word in ("port", "starboard")] == [
        0,
        2,
    ]


def test_weak_training_is_the_same_without_the_targets(grounder, coffee, tmp_path):
    photo = {"image": coffee, "width": 600, "height": 400}
    cases = [
        row_of(["cup", "dog", "cup"], "left cup", [2]),
        row_of(["cup", "spoon"], "the spoon", [0]).model_copy(update=photo),
    ]
    bare = [case.model_copy(update={"targets": None, "target_boxes": []}) for case in cases]
    for name, some in (("with", cases), ("without", bare)):
        train(
            some,
            tmp_path / name,
            supervision="weak",
            config={"epochs": 1, "validation_share": 0},
            tools=grounder.tools,
        )
    assert (tmp_path / "with/weights.safetensors").read_bytes() == (
        tmp_path / "without/weights.safetensors"
    ).read_bytes()
