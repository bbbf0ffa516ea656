import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.grounding.parser import Role, parse

SLOTS = ("subject", "colour", "size", "location", "relation", "object", "attribute")


def slots(phrase):
    parsed = parse(phrase)
    return {slot: ",".join(getattr(parsed, slot)) for slot in SLOTS if getattr(parsed, slot)}


def test_all_seven_slots():
    values = ("mug", "red", "small", "left", "next to", "laptop", "shiny")
    expected = dict(zip(SLOTS, values, strict=True))
    assert slots("small red shiny mug on the left next to a laptop") == expected
    assert slots("Small, RED shiny mug\ton the left  next to a laptop.") == expected


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("top right wine glass", {"subject": "wine,glass", "location": "top,right"}),
        ("the orange", {"subject": "orange"}),
        ("orange cat", {"subject": "cat", "colour": "orange"}),
        ("a slice of cake", {"subject": "cake"}),
        ("the taller of the two vases", {"subject": "vases", "size": "taller"}),
        ("leftmost of the four pots", {"subject": "pots", "location": "left"}),
        ("second from the left of the toys", {"subject": "toys"}),
        ("man in red", {"subject": "man", "colour": "red"}),
        ("woman blue jeans", {"subject": "woman", "relation": "with", "object": "jeans"}),
        ("girl in a white top", {"subject": "girl", "relation": "in", "object": "top"}),
        ("book on the top shelf", {"subject": "book", "relation": "on", "object": "shelf"}),
        ("cup to the left of the red plate", {"subject": "cup", "relation": "left of", "object": "plate"}),
        ("cup on the left of the picture", {"subject": "cup", "location": "left"}),
        ("cat right next to the dog", {"subject": "cat", "relation": "next to", "object": "dog"}),
        ("the chair closest to the camera", {"subject": "chair", "location": "front"}),
        ("donut at 9 o'clock", {"subject": "donut", "location": "left"}),
        ("show me the red can", {"subject": "can", "colour": "red"}),
        ("the soda can on the left", {"subject": "soda,can", "location": "left"}),
        ("a dog taller than the cat", {"subject": "dog", "relation": "taller than", "object": "cat"}),
    ],
)
def test_slots(phrase, expected):
    assert slots(phrase) == expected


@pytest.mark.parametrize(
    ("phrase", "ordinal"),
    [
        ("second from the left", (2, "left")),
        ("3rd bus from right", (3, "right")),
        ("bottom row, second from the top", (2, "top")),
        ("last one on the right", (-1, "right")),
        ("first zebra", (1, None)),
        ("left zebra", None),
    ],
)
def test_ordinals(phrase, ordinal):
    assert parse(phrase).ordinal == ordinal


def test_comparisons_know_what_they_describe():
    assert parse("the bigger one").comparisons == (("big", False, 0),)
    assert parse("cup nearest to the tallest vase").comparisons == (("near", True, 0), ("tall", True, 1))


@pytest.mark.parametrize(
    ("phrase", "negated", "expected"),
    [
        ("the fruit that is not yellow", ["yellow"], {"subject": "fruit"}),
        ("cat not near cups or plates", ["near", "cups", "plates"], {"subject": "cat"}),
        ("man without a hat on the left", ["without", "hat"], {"subject": "man", "location": "left"}),
        ("the red car that isn't on the left", ["on", "the", "left"], {"subject": "car", "colour": "red"}),
        ("boy not wearing a cap, in blue", ["wearing", "cap"], {"subject": "boy", "colour": "blue"}),
    ],
)
def test_negated_words_stay_out_of_the_slots(phrase, negated, expected):
    assert [word.text for word in parse(phrase).words if word.negated] == negated
    assert slots(phrase) == expected


def test_nested_relations():
    chain = parse("the cup on the wooden table next to the window").chain
    assert chain == (("on", "table", "wooden table", 0, False), ("next to", "window", "window", 1, False))
    assert [relation.anchor for relation in parse("man in a hat next to the door").chain] == [0, 0]


@pytest.mark.parametrize(
    ("phrase", "purpose", "objects"),
    [
        ("something to cut bread with", "to cut bread with", ()),
        ("the thing cooks stir with", "cooks stir with", ()),
        ("Which object is a form of transport?", "is a form of transport", ()),
        ("what keeps food cold?", "keeps food cold", ()),
        ("Which object in this image can we sit on?", "can we sit on", ()),
        ("the thing for drinking tea, beside the plate", "for drinking tea", ("plate",)),
    ],
)
def test_a_use_is_not_a_relation(phrase, purpose, objects):
    parsed = parse(phrase)
    assert parsed.generic
    assert (parsed.purpose, parsed.object) == (purpose, objects)


VOCABULARY = (
    "the a red big cup man hat left top of on in to from next not without and , that is for can second "
    "wearing sitting striped slice one his closest camera at 3 than taller İ ß ' s - _ show me image"
)


@given(st.text(max_size=40) | st.lists(st.sampled_from(VOCABULARY.split()), max_size=25).map(" ".join))
def test_any_text_parses_consistently(phrase):
    parsed, end = parse(phrase), 0
    for word in parsed.words:
        assert end <= word.start < word.end <= len(phrase)
        assert not phrase.isascii() or phrase[word.start : word.end].lower() == word.text
        assert word.entity <= len(parsed.chain)
        assert word.role is not Role.OBJECT or word.entity > 0
        end = word.end
    assert all(relation.anchor <= index for index, relation in enumerate(parsed.chain))
