"""A model that kbground 0.1.0 trained must open in every later version. Never write the folder again."""

from pathlib import Path

import pytest

from kbground.grounding import Grounder
from kbground.grounding.cases import Box, Case
from kbground.grounding.training import train
from kbground.kg import Concept, Fact, open_store

FOLDER = Path(__file__).with_name("released_model")
FACTS = {"spoon": "A spoon is used for stirring.", "cup": "A cup holds hot drinks.", "dog": "A dog barks."}
BOXES = [Box([10 + 100 * at, 50, 90 + 100 * at, 150], name) for at, name in enumerate([*FACTS, "cup"])]
# The score that 0.1.0 gave to each box.
SCORES = {
    "something to drink tea from": [0.007, 0.54, 0.0, 0.449],
    "the mug next to the animal": [0.0, 0.425, 0.0, 0.565],
    "what I mix with": [0.983, 0.001, 0.013, 0.001],
    "a thing for the kitchen": [0.998, 0.0, 0.0, 0.0],
    "the cups": [0.0, 0.505, 0.0, 0.492],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = open_store(tmp_path_factory.mktemp("released") / "kb", create=True)
    facts = [Fact(sentence=sentence, concept=name) for name, sentence in FACTS.items()]
    store.add(facts, [Concept(name=name, visible=True) for name in FACTS])
    return store


def scores(grounder, phrase):
    return grounder.inspect(grounder.look(None, BOXES, size=(400, 200)), phrase).scores.tolist()


def test_it_gives_the_scores_that_it_gave(store):
    grounder = Grounder.load(store, FOLDER, "cpu")
    for phrase, then in SCORES.items():
        assert scores(grounder, phrase) == pytest.approx(then, abs=0.02)


def test_it_is_fine_tuned_with_its_own_encoder(store, tmp_path):
    case = Case(id="1", expression="the barker", candidates=BOXES, targets=[2], width=400, height=200)
    config = {"epochs": 1, "learning_rate": 1e-6, "settings": {"practice": 0}}
    done = train([case], tmp_path, start_from=FOLDER, config=config, kb=store, device="cpu")
    assert done.model.format == 2 and not done.model.tuned_encoder
    phrase, then = next(iter(SCORES.items()))
    assert scores(Grounder.load(store, tmp_path, "cpu"), phrase) == pytest.approx(then, abs=0.02)
