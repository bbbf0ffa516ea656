from html.parser import HTMLParser

import pytest

from kbground.grounding.cases import BadCase, Box, Case
from kbground.grounding.evaluation_gallery import CARDS_OF_A_KIND, gallery
from kbground.grounding.evaluation_metrics import (
    FactOutcome,
    Outcome,
    calibration_error,
    confidence_interval,
    same_fact,
    summarise,
)


def outcome(photo, hit, found=True, absent=False, text="cup", image=None, **fields):
    boxes, targets = [Box((1, 2, 30, 40), text)], [] if absent else [0]
    case = Case(
        id=text, expression=text, image=image, candidates=boxes, targets=targets, kind=photo, fact=text
    )
    evidence = [{"sentence": text, "source": text, "weight": 1}]
    match = {"xyxy": [1, 2, 30, 40], "label": text, "score": 0.8, "cues": {}, "evidence": evidence}
    return Outcome(case, photo, {"found": found, "matches": [match]}, hit=hit, **fields)


def test_the_interval_is_wilsons_for_independent_cases():
    assert confidence_interval([[True]] * 81 + [[False]] * 182) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert confidence_interval([[True]] * 10) == pytest.approx((0.7225, 1), abs=1e-4)


def test_repeating_a_photos_case_does_not_narrow_the_interval():
    once = [[True]] * 6 + [[False]] * 4
    assert confidence_interval([photo * 20 for photo in once]) == pytest.approx(confidence_interval(once))


def test_calibration_error():
    assert calibration_error([0.75] * 4, [True, True, True, False]) == pytest.approx(0)
    assert calibration_error([1.0, 0.95, 0.2, 0.2], [True, False, True, False]) == pytest.approx(1.55 / 4)


def test_same_fact():
    long = "A flask keeps its contents hotter or cooler than the surroundings"
    assert same_fact("flask has/have a lid.", "A flask has a lid")
    assert same_fact(long, f"{long}, e.g. tea.")
    assert not same_fact("cup is used for drink", "cup is used for drink coffee")


def test_summary():
    report = summarise(
        [
            outcome("a", True, found=False, chance=0.5, fact=FactOutcome("wikipedia", cited=True)),
            outcome("a", True, chance=0.5, fact=FactOutcome(None)),
            outcome("a", False),
            Outcome(BadCase(id="lost", error="why"), "b", error="why"),
            outcome("a", False, found=False, absent=True),
            outcome("c", True, seen=True),
        ]
    )
    assert (report["accuracy"], report["cases"], report["errors"]) == (0.5, 4, 1)
    assert report["accuracy_per_photo"] == pytest.approx(1 / 3)
    assert (report["chance"], report["proposal_recall"]) == (0.25, 0.5)
    assert report["refusals"] == {"absent_cases": 1, "absent_refused": 1, "others_refused": 0.25}
    assert (report["seen"]["photos"], report["seen"]["full_split"]["accuracy"]) == (1, 0.6)
    assert (report["facts"]["in_top_3_evidence"], report["facts"]["in_knowledge_base"]) == (0.5, 0.5)
    assert (report["by"]["kind"]["a"]["cases"], set(report["by"]["fact_source"])) == (
        3,
        {"wikipedia", "unknown"},
    )


def test_the_gallery_keeps_text_as_text_and_embeds_a_photo_once(coffee):
    text = '<blink id="x">&'
    outcomes = [outcome(text, index % 9 > 0, text=text, image=coffee) for index in range(180)]
    setting = dict.fromkeys(["boxes", "labels", "hit", "preset", "supervision"], text)
    extras = {"setting": setting | {"sources": [text], "ablation": {}}, "unlabelled": 0, "known_phrases": 0}
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(gallery(text, summarise(outcomes) | extras, outcomes))
    assert (tags.count("blink"), tags.count("image"), tags.count("article")) == (0, 1, 20 + CARDS_OF_A_KIND)
