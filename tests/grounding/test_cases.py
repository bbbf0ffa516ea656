import numpy as np
import pytest

from kbground.grounding.cases import Box, Case, check_phrase, parse_boxes, read_boxes
from kbground.kg.errors import InputError, LimitError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_boxes_file(tmp_path, encoding):
    path = tmp_path / "boxes.json"
    text = (
        '[{"xyxy": [1, 2, 3.5, 4], "Label": " café ", "score": 1},\r\n {"xyxy": [0, 0, 1, 1], "label": ""}]'
    )
    path.write_text(text, encoding)
    assert read_boxes(path) == [Box((1, 2, 3.5, 4), "café"), Box((0, 0, 1, 1))]


def test_a_label_may_be_called_category_as_in_a_file_of_cases():
    assert parse_boxes('[{"xyxy": [1, 2, 3, 4], "category": "cup"}]') == [Box((1, 2, 3, 4), "cup")]
    assert parse_boxes('[{"xyxy": [1, 2, 3, 4], "category": 47}]') == [Box((1, 2, 3, 4))]


def test_boxes_from_python():
    box = Box((1, 2, 3, 4))
    assert parse_boxes([box, {"xyxy": np.arange(1, 5)}, (1, 2, 3, 4)]) == [box] * 3
    assert parse_boxes(np.array([[1, 2, 3, 4]])) == [box]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"xyxy": [1, 2, 3, 4]}', "expected a JSON list"),
        ("[]", "empty"),
        ('[{"xyxy": [1, 2, 3, 4]}, {"box": [1, 2, 3, 4]}]', 'box 1: needs "xyxy"'),
        ('[{"xyxy": [1, 2, 3]}]', "four numbers"),
        ('[{"xyxy": [5, 2, 3, 4]}]', "x1 < x2"),
        ('[{"xyxy": [1, 2, NaN, 4]}]', r"xyxy\[2\]"),
        ('[{"xyxy": [1, 2, "x", 4]}]', r"xyxy\[2\]"),
        ('[{"xyxy": [1, 2, 3, 4], "label": 3}]', "label"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_boxes(text, message):
    with pytest.raises(InputError, match=f"^boxes: .*{message}[^\n]*$"):
        parse_boxes(text)


def test_limits():
    assert len(parse_boxes([(0, 0, 1, 1)] * 1000)) == len(check_phrase("a" * 1000))
    with pytest.raises(LimitError):
        parse_boxes([(0, 0, 1, 1)] * 1001)
    with pytest.raises(LimitError):
        check_phrase("a" * 1001)


@pytest.mark.parametrize("phrase", ["", " \n", "\u200b", "cup \udc80", None])
def test_bad_phrases(phrase):
    with pytest.raises(InputError):
        check_phrase(phrase)


def test_unlabelled_absent_and_labelled_cases_differ():
    def case(targets):
        return Case(id="a", expression="cup", candidates=[Box((1, 2, 3, 4))], targets=targets)

    assert [case(targets).absent for targets in (None, [], [0])] == [False, True, False]
    assert case([0]).target_boxes == [(1, 2, 3, 4)]
