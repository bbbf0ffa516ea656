import io
import json
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files as files_of

import numpy as np
import pytest
from everyday import row_of, scenes_of
from hard_phrases import outcomes
from PIL import Image

from kbground.grounding import Ablation, Grounder, geometry
from kbground.grounding.model_folder import SHIPPED
from kbground.kg import Concept, Fact, open_store
from kbground.kg.errors import InputError
from kbground.kg.starter import starter_facts, starter_vocabulary

SPOON, CUP, SAUCER = [322, 65, 425, 328], [170, 17, 411, 300], [76, 72, 481, 388]
STIR = "something to stir with"


def overlaps(match, box, least=0.6):
    return geometry.iou(match.xyxy, box)[0, 0] > least


@pytest.fixture(scope="module")
def grounder():
    return Grounder.load()


@pytest.fixture(scope="module")
def scene(grounder, coffee):
    return grounder.look(coffee)


@pytest.fixture
def own(grounder, tmp_path):
    """A grounder on a knowledge base of its own, with the starter facts."""
    store = open_store(tmp_path / "kb", create=True)
    store.add(starter_facts(), starter_vocabulary())
    return Grounder(store, None, grounder.tools, None)


def test_finds_the_spoon_and_says_why(grounder, scene):
    result = grounder.ground(scene, STIR)
    best = result.matches[0]
    assert result.found and best.label == "spoon" and overlaps(best, SPOON) and best.score > 0.5
    assert "stir" in best.evidence[0].sentence and best.evidence[0].path == ["spoon", "UsedFor", "stir"]
    assert best.candidate is None and sum(best.cues.model_dump().values()) == pytest.approx(1, abs=0.01)
    assert [match.score for match in result.matches] == sorted(
        (m.score for m in result.matches), reverse=True
    )


@pytest.mark.parametrize("phrase", ["the animal that barks", "a giraffe"])
def test_what_is_not_there_is_refused_with_the_nearest_guesses(grounder, scene, phrase):
    result = grounder.ground(scene, phrase)
    assert not result.found and len(result.matches) == 3 and result.matches[0].score < 0.5


def test_most_requests_for_vehicles_and_tools_are_refused_at_the_coffee_table(grounder, scene):
    files = files_of("kbground.kg") / "starter_facts"
    texts = ((files / name).read_text(encoding="utf-8") for name in ("vehicles.toml", "tools.toml"))
    elsewhere = {name for text in texts for name in tomllib.loads(text)}
    asked = (request for other in scenes_of("plain") for request in other["phrases"].items())
    refused = [not grounder.ground(scene, phrase).found for phrase, right in asked if {*right} <= elsewhere]
    assert len(refused) > 50 and np.mean(refused) > 0.8


def test_the_answer_follows_a_made_up_fact_and_moves_with_it(own, coffee):
    scene, phrase = own.look(coffee), "the thing I inherited from my gran"
    for concept, box in (("spoon", SPOON), ("saucer", SAUCER), ("cup", CUP)):
        fact = Fact(sentence=f"The {concept} was left to me in my grandmother's will.", concept=concept)
        own.store.forget(source="user")
        own.store.add([fact])
        result = own.ground(scene, phrase)
        assert result.found and overlaps(result.matches[0], box)
        assert result.matches[0].evidence[0].sentence == fact.sentence


def test_one_fact_teaches_a_new_concept(own, coffee):
    assert not own.store.lookup(["coffee foam"])["coffee foam"]
    fact = Fact(sentence="Coffee foam is what Zorbian fortune tellers read.", concept="coffee foam")
    own.store.add([fact], [Concept(name="coffee foam", visible=True)])
    best = own.ground(coffee, "what a Zorbian would use to predict the future").matches[0]
    assert best.label == "coffee foam" and best.evidence[0].sentence == fact.sentence
    assert geometry.containment(best.xyxy, CUP)[0, 0] > 0.9


def test_a_kind_inherits_the_facts_of_its_parent(own):
    own.store.add([Fact(sentence="Every cup in this house was won at a raffle.", concept="cup")])
    boxes = [{"xyxy": [0, 0, 40, 40], "label": "book"}, {"xyxy": [50, 0, 90, 40], "label": "Mugs"}]
    best = own.ground(own.look(None, boxes, size=(100, 50)), "the prize from the lottery").matches[0]
    assert (best.candidate, best.label, best.evidence[0].path[:3]) == (1, "Mugs", ["mug", "IsA", "cup"])


@pytest.mark.parametrize("labels", [[None] * 3, ["cup", "spoon", "saucer"], ["cup", None, "zzyzx"]])
def test_the_users_boxes_come_back_as_given(grounder, coffee, labels):
    boxes = [{"xyxy": box, "label": label} for box, label in zip([CUP, SPOON, SAUCER], labels, strict=True)]
    best = grounder.ground(grounder.look(coffee, boxes), STIR).matches[0]
    assert (best.candidate, list(best.xyxy), best.label) == (1, SPOON, "spoon")


def test_a_single_box_and_very_many(grounder, coffee):
    assert grounder.ground(grounder.look(coffee, [SPOON]), STIR).matches[0].candidate == 0
    specks = [[x, y, x + 12, y + 12] for x in range(0, 240, 6) for y in range(0, 144, 6)]
    assert grounder.ground(grounder.look(coffee, [*specks, SPOON]), STIR).matches[0].candidate == len(specks)


def test_a_box_outside_the_photo_is_named(grounder, coffee):
    with pytest.raises(InputError, match=r"box 1.*outside the 600 x 400 photo"):
        grounder.look(coffee, [SPOON, [700, 0, 800, 50]])


def test_boxes_in_fractions_are_refused_even_if_one_juts_out(grounder, coffee):
    with pytest.raises(InputError, match="look like fractions"):
        grounder.look(coffee, [[0.5, 0.1, 0.8, 0.8], [0.2, 0.1, 1.002, 0.9]])


def saved(image, format, **options):
    image.save(data := io.BytesIO(), format, **options)
    return data.getvalue()


def test_a_rotated_copy_gives_the_same_box(grounder, coffee):
    upright, exif = Image.open(coffee), Image.Exif()
    exif[0x0112] = 6
    rotated = saved(upright.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)
    assert grounder.ground(rotated, STIR) == grounder.ground(coffee, STIR)


@pytest.mark.parametrize(
    ("mode", "format", "scale"),
    [
        ("RGBA", "PNG", 1),
        ("P", "GIF", 1),
        ("L", "JPEG", 1),
        ("CMYK", "JPEG", 1),
        ("RGB", "WEBP", 1),
        ("RGB", "JPEG", 14),
    ],
)
def test_photos_as_people_save_them(grounder, coffee, mode, format, scale):
    photo = saved(Image.open(coffee).resize((600 * scale, 400 * scale)).convert(mode), format)
    assert overlaps(grounder.ground(photo, STIR).matches[0], np.multiply(SPOON, scale), 0.5)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_a_blank_sliver_holds_nothing(grounder, size):
    assert not grounder.ground(Image.new("RGB", size), STIR).found


@pytest.mark.parametrize("phrase", ["?", "勺子", "🥄", "x" * 1000, "the " * 250, "\x1b[2J", "left " * 200])
def test_odd_phrases_get_an_answer(grounder, scene, phrase):
    assert all(0 <= match.score <= 1 for match in grounder.ground(scene, phrase).matches)


def test_with_nothing_visible_it_says_what_to_ingest(grounder, coffee, tmp_path):
    empty = Grounder(open_store(tmp_path), None, grounder.tools, None)
    with pytest.raises(InputError, match="ingest starter"):
        empty.look(coffee)
    boxes = [{"xyxy": CUP, "label": "cup"}, {"xyxy": SPOON, "label": "spoon"}]
    best = empty.ground(empty.look(coffee, boxes), "the spoon").matches[0]
    assert (best.candidate, best.evidence) == (1, [])
    assert empty.ground(empty.look(coffee, boxes), STIR, every=True).matches[0].evidence == []


def test_threads_share_one_grounder(grounder, scene):
    phrases = [STIR, "what holds the drink", "the dish under the cup", "a dog"] * 4
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda phrase: grounder.ground(scene, phrase), phrases))
    assert together == [grounder.ground(scene, phrase) for phrase in phrases]


def test_ablations_take_their_part_out(grounder, coffee):
    def best(**switches):
        return (
            Grounder(grounder.store, None, grounder.tools, Ablation(**switches))
            .ground(coffee, STIR)
            .matches[0]
        )

    assert best(facts=False).evidence == best(sources=("elsewhere",)).evidence == []
    assert best(gnn=False, hops=1, pooling="nearest", filter="hard").score != best().score


def test_each_hard_kind_of_phrase_is_mostly_right(grounder):
    right = {kind: sum(answers.values()) for kind, answers in outcomes(grounder).items()}
    assert min(right.values()) >= 10, right


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.json", '{"format": 99}', "newer kbground"),
        ("model.json", "{", "damaged"),
        ("weights.safetensors", "junk", "damaged"),
        ("encoder.safetensors", "junk", "encoder.safetensors: damaged"),
    ],
)
def test_a_bad_model_is_named(grounder, scene, tmp_path, file, content, message):
    shutil.copytree(SHIPPED, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        Grounder(grounder.store, tmp_path, grounder.tools, None).ground(scene, STIR)


@pytest.mark.neo4j
def test_both_stores_give_the_same_result(own, neo4j_kb, coffee):
    with open_store(neo4j_kb) as store:
        store.add(starter_facts(), starter_vocabulary())
        assert Grounder(store, None, own.tools, None).ground(coffee, STIR) == own.ground(coffee, STIR)


def test_a_warm_request_is_light_and_needs_no_torch_or_network(grounder, scene, coffee):
    grounder.ground(scene, STIR)
    script = """if True:
        import json, socket, sys, numpy, psutil
        socket.socket.connect = None
        from kbground.grounding import Grounder
        grounder = Grounder.load(device="cpu")
        grounder.ground(numpy.random.randint(0, 256, (480, 640, 3), "uint8"), "a spoon")
        print(json.dumps(["torch" in sys.modules, psutil.Process().memory_info().rss]))
    """
    runs = [
        subprocess.run(
            [sys.executable, "-c", script.replace("socket.socket.connect = None", line)],
            capture_output=True,
            text=True,
            check=True,
        )
        for line in ("pass", "socket.socket.connect = None")
    ]
    imported_torch, memory = json.loads(runs[1].stdout)
    assert not imported_torch and memory < 2.5e9


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu(coffee):
    on_cpu, on_gpu = (Grounder.load(device=name).ground(coffee, STIR).matches[0] for name in ("cpu", "cuda"))
    assert on_gpu.label == on_cpu.label and overlaps(on_gpu, on_cpu.xyxy, 0.7)


@pytest.mark.parametrize(
    ("phrase", "wanted"),
    [
        ("things to drink from", {"cup", "wine glass"}),
        ("things to cut with", {"knife", "scissors"}),
        ("fruit", {"apple", "lemon"}),
    ],
)
def test_all_gives_every_kind_that_the_graph_lists(grounder, phrase, wanted):
    labels = ["cup", "wine glass", "knife", "scissors", "apple", "lemon", "dog", "plate"]
    result = grounder.ground(row_of(grounder, labels), phrase, every=True)
    assert {match.label for match in result.matches} == wanted


@pytest.mark.parametrize("label", ["apple", "carrot", "cake"])
def test_a_member_of_the_group_is_found_however_untypical(grounder, label):
    result = grounder.ground(row_of(grounder, [label, "cup", "knife"]), "food")
    assert result.found and result.matches[0].label == label


def test_small_words_decide_the_role(grounder):
    scene = row_of(grounder, ["plate", "pizza", "fork", "chair", "lamp"])
    wanted = {"something to eat": "pizza", "something to eat with": "fork", "something to eat from": "plate"}
    assert {phrase: grounder.ground(scene, phrase).matches[0].label for phrase in wanted} == wanted


def test_what_one_cuts_on_is_not_the_tool(grounder):
    scene = row_of(grounder, ["knife", "cutting board", "scissors"])
    assert grounder.ground(scene, "something to cut on").matches[0].label == "cutting board"


def test_a_bare_command_gets_the_tool_and_not_what_it_names(grounder):
    scene = row_of(grounder, ["cake", "knife", "camera", "kettle", "mug", "dress"])
    wanted = {"cut the cake": "knife", "snap a photo": "camera", "boil some water": "kettle"}
    assert {phrase: grounder.ground(scene, phrase).matches[0].label for phrase in wanted} == wanted


def test_where_any_cup_will_do_the_others_do_not_lower_its_score(grounder):
    boxes = [
        {"xyxy": [50 * at, 0, 50 * at + 40, 40], "label": label}
        for at, label in enumerate(["cup"] * 3 + ["dog"])
    ]
    scene = grounder.look(None, boxes, size=(200, 50))
    any_cup, one_cup = (
        grounder.ground(scene, phrase).matches[0].score for phrase in ("a cup", "the chipped cup")
    )
    assert any_cup > 0.75 > one_cup


def test_a_users_own_use_counts_like_the_graphs(own):
    own.store.add([Fact(sentence="Here we always stir with the pen.", concept="pen")])
    boxes = [{"xyxy": [0, 0, 40, 40], "label": "pen"}, {"xyxy": [50, 0, 90, 40], "label": "fork"}]
    assert own.ground(own.look(None, boxes, size=(100, 50)), STIR).matches[0].label == "pen"
