"""From cases to a model that grounds, for each preset, with the real encoders."""

import json
import random
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from kbground.grounding import Ablation, Box, Grounder
from kbground.grounding.cases import Case
from kbground.grounding.grounder import load_tools
from kbground.grounding.knowledge import Knowledge
from kbground.grounding.model_folder import SHIPPED, TUNING
from kbground.grounding.practice.paraphrases import Paraphrase, all_paraphrases
from kbground.grounding.practice.writer import Writer
from kbground.grounding.presets import preset_class
from kbground.grounding.training import train
from kbground.grounding.training.encoder_tuning import tune_encoder
from kbground.grounding.training.selection import hold_out
from kbground.kg import Concept, Fact, open_store
from kbground.kg.errors import InputError
from kbground.retrieval.encoder import TUNABLE_ENCODER, SentenceEncoder

FACTS = {
    "spoon": ["A spoon is used for stirring.", "A spoon is made of metal."],
    "cup": ["A cup holds hot drinks.", "A cup has a handle."],
    "plate": ["A plate carries food."],
}
PHRASES = {
    "spoon": "something for stirring",
    "cup": "the white cup that holds drinks",
    "plate": "plate under a cup",
}
PLACES = [[322, 65, 425, 328], [170, 17, 411, 300], [76, 72, 481, 388]]
BOXES = [Box(xyxy, label) for xyxy, label in zip(PLACES, FACTS, strict=True)]
SMALL = {
    "default": {"epochs": 1, "settings": {"practice": 0}},
    "ecifa": {"epochs": 1, "settings": {"width": 8, "attention": 4, "photo_side": 64, "crop_side": 64}},
    "ecifa-small": {"epochs": 15},
    "earn": {"epochs": 1, "batch_size": 4, "settings": {"width": 8, "min_count": 1}},
}


@pytest.fixture(scope="module")
def tools():
    return load_tools("cpu")


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    store = open_store(tmp_path_factory.mktemp("training") / "kb", create=True)
    facts = [Fact(sentence=sentence, concept=name) for name, some in FACTS.items() for sentence in some]
    store.add(facts, [Concept(name=name, visible=True) for name in FACTS])
    return store


@pytest.fixture(scope="module")
def cases(coffee):
    """The first photo is real. The others have no pixels, and their labels change places."""
    made = []
    for photo in range(9):
        labels = np.roll(list(FACTS), photo).tolist()
        made += [
            Case(
                id=f"{photo}-{label}",
                expression=PHRASES[label],
                image=None if photo else coffee,
                photo_id=f"tests:{photo}",
                width=600,
                height=400,
                candidates=[Box(xyxy, name) for xyxy, name in zip(PLACES, labels, strict=True)],
                targets=[labels.index(label)],
                fact=FACTS[label][0],
                kind="knowledge",
            )
            for label in labels
        ]
    return made


@pytest.fixture
def run(tools, kb, tmp_path):
    def run(cases, preset, name="model", config=None, **options):
        config = SMALL[preset] | (config or {})
        return train(cases, tmp_path / name, preset=preset, config=config, kb=kb, tools=tools, **options)

    return run


def test_ecifa_learns_to_choose_by_facts_and_cites_them(run, cases, tools, kb, tmp_path, coffee):
    run(cases, "ecifa-small")
    grounder = Grounder(kb, tmp_path / "model", tools, None)
    scene = grounder.look(coffee, BOXES)
    for label, phrase in PHRASES.items():
        best = grounder.ground(scene, phrase).matches[0]
        assert best.label == label and {fact.sentence for fact in best.evidence} == set(FACTS[label])
        assert sum(fact.weight for fact in best.evidence) == pytest.approx(1, abs=1e-3)

    def cited(**switches):
        ablated = Grounder(kb, tmp_path / "model", tools, Ablation(**switches))
        verdict = ablated.inspect(scene, "for stirring")
        return [fact.sentence for fact in verdict.evidence(0, None)]

    assert cited(top_k=1) == FACTS["spoon"][:1] and cited(facts=False) == cited(sources=("other",)) == []


@pytest.mark.parametrize("preset", ["ecifa", "earn"])
def test_a_papers_model_grounds_in_a_bare_photo(run, cases, tools, kb, tmp_path, coffee, preset):
    run(cases, preset, supervision="boxes")
    grounder = Grounder(kb, tmp_path / "model", tools, None)
    scores = grounder.inspect(grounder.look(coffee), "?").scores
    assert len(scores) > 3 and scores.sum() == pytest.approx(1, abs=1e-4)
    assert grounder.ground(grounder.look(coffee, [Box(PLACES[0], "widget")]), "cup by a plate").found


@pytest.mark.parametrize("name", ["ecifa-small", "earn"])
def test_a_batch_scores_its_cases_as_each_alone(cases, tools, kb, name):
    kind, knowledge = preset_class(name), Knowledge(kb, tools.encoder)
    preset = kind(kind.Settings(width=8), tools, Ablation())
    preset.settings = preset.settings_for(cases, knowledge)
    arrays = [example() for example in preset.examples(cases[:9], knowledge, "boxes", 0)]
    network = preset.network().eval()
    for parameter in network.parameters():
        parameter.data.add_(0.02 * torch.randn_like(parameter))

    def scores(some):
        return network.predict({key: torch.tensor(array) for key, array in preset.collate(some).items()})[0]

    alone = torch.cat([scores([one]) for one in arrays])
    torch.testing.assert_close(scores(arrays), alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("preset", ["default", "earn"])
def test_weak_training_gives_the_same_weights_without_the_labels(run, cases, tmp_path, preset):
    bare = [Case(**case.model_dump(exclude={"targets", "target_boxes", "fact", "kind"})) for case in cases]
    config = {"epochs": 2, "validation_share": 0.3, "validate_every": 0, "keep": "best"}
    runs = {"labelled": cases, "bare": bare}
    done = [run(some, preset, name, config, supervision="weak") for name, some in runs.items()]
    first, second = ((tmp_path / name / "weights.safetensors").read_bytes() for name in runs)
    assert first == second and done[0].progress.best_loss == done[1].progress.best_loss is not None


def test_fine_tuning_starts_from_the_weights_and_inherits_photos_and_supervision(run, cases, tmp_path):
    first = run(cases[:6], "earn", "first", supervision="boxes")
    config = {"learning_rate": 1e-9, "seed": 7}
    second = run(cases[-3:], "earn", "second", config, supervision="weak", start_from=tmp_path / "first")
    before, after = (load_file(tmp_path / name / "weights.safetensors") for name in ("first", "second"))
    assert all((before[name] - after[name]).abs().max() < 1e-6 for name in before if "weight" in name)
    assert set(second.model.trained_photos) == {*first.model.trained_photos, "tests:8"}
    assert {"tests:0", "tests:1"} <= set(first.model.trained_photos)
    assert second.model.supervision == "boxes" and second.model.settings == first.model.settings


def test_a_model_keeps_its_encoder_and_one_without_facts_gets_the_plain_one(run, cases, tmp_path):
    assert run(cases, "default").model.tuned_encoder
    assert (tmp_path / "model" / TUNING).read_bytes() == (SHIPPED / TUNING).read_bytes()
    assert not run(
        cases, "default", config={"ablation": {"facts": False}}, overwrite=True
    ).model.tuned_encoder
    assert not (tmp_path / "model" / TUNING).exists()
    assert json.loads((tmp_path / "model" / "training.json").read_bytes())["config"]["encoder"] == "plain"


def least_chance(encoder, requests, facts):
    """That a request picks its own fact."""
    cosines = encoder.encode(requests) @ encoder.encode(facts).T
    return torch.tensor(20 * cosines).softmax(dim=1).diagonal().min()


def test_tuning_brings_a_request_to_its_fact(tmp_path):
    pairs = [
        Paraphrase(name, some[0], f"the {word}")
        for (name, some), word in zip(FACTS.items(), ("zib", "quog", "flurm"), strict=True)
    ]
    tune_encoder(pairs, tmp_path / "tuning", {"epochs": 25})
    texts = [pair.request for pair in pairs], [pair.fact for pair in pairs]
    assert least_chance(SentenceEncoder(TUNABLE_ENCODER), *texts) < 0.5
    assert least_chance(SentenceEncoder(tuning=tmp_path / "tuning"), *texts) > 0.9


def test_tuning_on_a_contrast_teaches_who_does_what(tmp_path):
    mirrored = [
        Paraphrase("egg", "a whisk beats the thing.", "something to beat", contrast="beat"),
        Paraphrase("whisk", "the thing beats an egg.", "something to beat with", contrast="beat"),
    ]
    other = Paraphrase("whisk", "the thing is used to beat cream.", "what to whip the topping with")
    tune_encoder([*mirrored, other], tmp_path / "tuning", {"epochs": 25})
    texts = [pair.request for pair in mirrored], [mirrored[0].fact, other.fact]
    assert least_chance(SentenceEncoder(TUNABLE_ENCODER), *texts) < 0.8
    assert least_chance(SentenceEncoder(tuning=tmp_path / "tuning"), *texts) > 0.9


def test_a_generated_request_is_answered_by_all_that_share_it():
    labels = ["pizza", "sandwich", "cup"]
    boxes = [Box(xyxy, label) for xyxy, label in zip(PLACES, labels, strict=True)]
    layout = Case(id="", expression="-", candidates=boxes, width=600, height=400)
    writer = Writer([layout], (), lambda case: None, random.Random(0))
    words = {"pizza": "I'm hungry", "sandwich": "I'm hungry", "cup": "I'm thirsty"}
    requests = {name: [(Fact(sentence=f"It is a {name}.", concept=name), words[name])] for name in labels}
    asked = {
        (case.expression, *case.targets) for case in (writer.asked_of(layout, requests) for _ in range(30))
    }
    assert asked == {("I'm hungry", 0, 1), ("I'm thirsty", 2)}


def test_two_proposals_on_one_object_do_not_mean_that_any_will_do(tools, kb):
    boxes = [Box(xyxy, "cup") for xyxy in ([0, 0, 90, 90], [2, 2, 92, 92], [200, 0, 290, 90])]
    one = Case(id="", expression="left cup", candidates=boxes[::2], targets=[0], width=300, height=100)
    twice = one.model_copy(update={"candidates": boxes, "targets": [0, 1]})
    kind = preset_class("default")
    preset, knowledge = kind(kind.Settings(), tools, Ablation()), Knowledge(kb, tools.encoder)
    (example,) = preset.examples([twice], knowledge, "boxes", 0, validating=True)
    assert example()["hits"].sum() == 2 and not example()["any_will_do"]


def test_held_out_things_are_in_no_paraphrase():
    everything, rest = ({pair.thing for pair in all_paraphrases(names)} for names in ((), ("Skis", "remote")))
    assert everything - rest == {"ski", "remote control"}


def test_a_finished_model_is_replaced_only_on_request(run, cases, tmp_path):
    run(cases, "earn")
    weights = (tmp_path / "model" / "weights.safetensors").read_bytes()
    with pytest.raises(InputError, match="--overwrite"):
        run(cases, "earn", config={"seed": 1})
    assert (tmp_path / "model" / "weights.safetensors").read_bytes() == weights
    (notes := tmp_path / "model" / "logs" / "notes.txt").write_text("mine")
    run(cases, "earn", config={"seed": 1}, overwrite=True)
    assert notes.exists() and len(list(notes.parent.iterdir())) == 2
    assert (tmp_path / "model" / "weights.safetensors").read_bytes() != weights


@pytest.mark.parametrize(
    ("preset", "options", "message"),
    [
        ("ecifa", {"supervision": "weak"}, "only with supervision boxes"),
        ("ecifa", {"config": {"ablation": {"sources": ["User"]}}}, "source 'User'; there are user"),
        ("default", {"config": {"encoder": "tunde"}}, "tunde: cannot read the encoder's tuning"),
        ("earn", {"config": {"settings": {"widht": 8}}}, "settings.widht: unknown"),
        ("earn", {"config": {"settings": {"width": 0}}}, "settings.width"),
        ("earn", {"config": {"loss_weights": {"langauge": 0}}}, "langauge: unknown.*language"),
    ],
)
def test_bad_options_are_named(run, cases, preset, options, message):
    with pytest.raises(InputError, match=message):
        run(cases, preset, **options)


@pytest.mark.parametrize("preset", ["default", "earn"])
def test_boxes_drawn_on_a_photo_of_another_shape_are_not_trained_on(run, cases, preset):
    turned = cases[0].model_copy(update={"id": "turned", "width": 500, "height": 750})
    done = run([turned, *cases[3:]], preset, supervision="boxes")
    assert [case.id for case in done.skipped] == ["turned"] and done.cases == len(cases[3:])
    assert "is shown 600 x 400, but the case says 500 x 750" in done.skipped[0].error


def test_box_supervision_needs_targets(run, cases):
    with pytest.raises(InputError, match=r"nothing to train on.*no target"):
        run([cases[0].model_copy(update={"targets": None, "target_boxes": []})], "ecifa")


def test_a_photo_is_on_one_side_of_the_validation_split_whatever_else_there_is():
    many = [Case(id=str(n), expression="cup", photo_id=f"coco:{n // 2}") for n in range(1000)]
    learning, held_out = hold_out(many, 0.2)
    assert 150 < len(held_out) < 250 and not {c.photo_id for c in learning} & {c.photo_id for c in held_out}
    assert hold_out(many[:100], 0.2)[1] == [case for case in held_out if int(case.id) < 100]
    assert hold_out(many, 0) == (many, []) and hold_out(held_out, 0.2) == (held_out, [])


def test_the_command_trains_and_names_the_cases_that_it_skips(kbground, kb, coffee, tmp_path):
    shutil.copy(coffee, tmp_path / "good.jpg")
    (tmp_path / "cut.jpg").write_bytes(coffee.read_bytes()[:5000])
    candidates = [
        {"box": [170, 17, 241, 283], "category": "cup"},
        {"box": [76, 72, 405, 316], "category": "plate"},
    ]
    lines = [
        json.dumps({"id": name, "image": f"{name}.jpg", "expression": "the cup", "candidates": candidates})
        for name in ("good", "cut")
    ]
    (tmp_path / "cases.jsonl").write_text("\n".join([*lines, "{broken"]))
    options = ["--preset", "earn", "--epochs", 2, "--set", "settings.width=8", "--kb", kb.location, "--json"]
    done = kbground("train", tmp_path / "cases.jsonl", "--out", tmp_path / "model", *options)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout).items() >= {"cases": 1, "skipped": 2, "steps": 2}.items()
    assert "cut.jpg: the image is truncated" in done.stderr and "Warning" not in done.stderr
    files = {path.name for path in (tmp_path / "model").iterdir()}
    assert files == {"model.json", "weights.safetensors", "training.json", "logs"}
