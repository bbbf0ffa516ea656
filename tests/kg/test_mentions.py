import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.kg import Concept, Fact, fact_table
from kbground.kg.mentions import MentionFinder

NAMES = [
    "wine",
    "glass",
    "glasses",
    "wine glass",
    "knife",
    "mouse (animal)",
    "mouse (computer)",
    "can",
    "t shirt",
]
FINDER = MentionFinder([*(Concept(name=name) for name in NAMES), Concept(name="couch", aliases=["sofa"])])


@pytest.mark.parametrize(
    ("sentence", "names"),
    [
        ("Two WINE GLASSES, and wine.", ["wine", "wine glass"]),
        ("Knives fell behind the sofas.", ["couch", "knife"]),
        ("She wears glasses and a T-shirt.", ["glasses", "t shirt"]),
        ("The mouse's tail", ["mouse (animal)", "mouse (computer)"]),
        ("Swine can swim.", []),
        ("Tin cans", ["can"]),
        ("", []),
    ],
)
def test_mentions(sentence, names):
    assert FINDER.find([sentence]) == [names]


def test_a_name_does_not_run_across_sentences():
    assert FINDER.find(["red wine", "glass"]) == [["wine"], ["glass"]]


def test_a_facts_own_concept_is_no_mention_in_any_sense():
    facts = fact_table([Fact(sentence="A mouse hides in a couch.", concept="mouse (animal)")])
    assert FINDER.annotate(facts)["mentions"].to_pylist() == [["couch"]]
    assert len(FINDER.annotate(fact_table([]))) == 0


def _phrases(longest):
    return st.lists(st.sampled_from(["red", "tea", "cup", "pot"]), min_size=1, max_size=longest).map(" ".join)


@given(st.sets(_phrases(3), max_size=8), st.lists(_phrases(9), max_size=5))
def test_agrees_with_trying_every_span(names, sentences):
    def plainly(words):
        spans = [(a, b) for b in range(len(words) + 1) for a in range(b) if " ".join(words[a:b]) in names]
        outer = [
            (a, b) for a, b in spans if not any(c <= a and b <= d and (c, d) != (a, b) for c, d in spans)
        ]
        return sorted({" ".join(words[a:b]) for a, b in outer})

    found = MentionFinder(Concept(name=name) for name in names).find(sentences)
    assert found == [plainly(sentence.split()) for sentence in sentences]
