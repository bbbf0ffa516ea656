import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from kbground.kg import Concept, Fact, bare_name, concept_name


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Wine_Glasses", "wine glass"),
        ("/c/en/wine_glass/n/wn/artifact", "wine glass"),
        ("wine_glass.n.01", "wine glass"),
        ("plant#n#2", "plant"),
        ("\ufeff  T-Shirts\t", "t shirt"),
        ("Mice_(computer)", "mouse (computer)"),
        ("chef’s knives", "chef's knife"),
        ("buses", "bus"),
        ("lenses", "lens"),
        ("berries", "berry"),
        ("shoes", "shoe"),
        ("tomatoes", "tomato"),
        ("skis", "ski"),
        ("ＣＵＰ", "cup"),
        (" _ ", ""),
    ],
)
def test_spellings(spelling, name):
    assert concept_name(spelling) == name


@pytest.mark.parametrize(
    "name",
    [
        *("glass", "glasses", "bus", "scissors", "jeans", "lens", "series", "news", "species", "cactus"),
        *("paris", "building", "saw", "zapatos", "straße", "ножницы", "はさみ", "c++", "united states"),
    ],
)
def test_names_that_stay(name):
    assert concept_name(name) == name


_PIECES = st.sampled_from(
    ["/c/en/", ".n.01", "#n#1", "(", ")", " ", "_", "glasses", "mice", "s", "İ", "\u0301"]
)


@given(st.lists(_PIECES | st.text(max_size=4), max_size=8).map("".join))
def test_a_name_is_its_own_normal_form(text):
    name = concept_name(text)
    assert concept_name(name) == name == name.strip()
    assert concept_name(bare_name(name)) == bare_name(name)


def test_ordinary_names_load_no_dictionary():
    script = """
import sys
from kbground.kg import concept_name
for name in ("Wine_Glasses", "spoon", "scissors", "bus", "skis", "mouse (computer)"):
    concept_name(name)
assert not {"simplemma", "pyarrow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_facts_id_depends_on_its_source_concept_and_sentence():
    fact = Fact(sentence="A cup holds tea.", concept="cup")
    assert fact.id == Fact(sentence=" A cup  holds tea.\n", concept="Cups", weight=0.5).id
    others = [{"source": "web"}, {"concept": None}, {"sentence": "A cup holds milk."}]
    assert len({fact.id, *(fact.model_copy(update=change).id for change in others)}) == 4


@pytest.mark.parametrize(
    "fields", [{"sentence": " "}, {"weight": 0}, {"weight": float("nan")}, {"source": ""}]
)
def test_bad_facts(fields):
    with pytest.raises(ValidationError):
        Fact(**{"sentence": "A cup holds tea."} | fields)


def test_a_bare_word_is_an_alias_of_its_sense():
    assert Concept(name="Bat (animal)", aliases=["Flying_Foxes", "bat (animal)"]).aliases == (
        "bat",
        "flying fox",
    )
