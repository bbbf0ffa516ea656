import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.ingest import ingest_conceptnet
from kbground.ingest.batches import Skipped
from kbground.ingest.conceptnet import dump
from kbground.ingest.wording import sentence_for
from kbground.kg.errors import InputError


@pytest.mark.parametrize(
    ("triple", "sentence"),
    [
        ("spoon UsedFor stir", "A spoon is used for stirring."),
        ("scissors UsedFor cut_paper", "Scissors are used for cutting paper."),
        ("umbrella UsedFor protection", "An umbrella is used for protection."),
        ("ferret AtLocation pet_store", "A ferret can be found in a pet store."),
        ("lamp AtLocation desk", "A lamp can be found on a desk."),
        ("ear PartOf corn", "An ear is part of corn."),
        ("cars HasA wheels", "Cars have wheels."),
        ("water IsA liquid", "Water is a kind of liquid."),
        ("boat ReceivesAction tie_to_dock", "A boat can be tied to dock."),
        ("eat_apples Causes you_feel_full", "Eating apples can mean that you feel full."),
        ("penguin NotCapableOf fly", "A penguin cannot fly."),
        ("cat NotDesires get_wet", "A cat does not want to get wet."),
        ("snakes NotHasA legs", "Snakes do not have legs."),
        ("whale NotIsA fish", "A whale is not a kind of fish."),
        ("pittsburgh PartOf pennsylvania", "Pittsburgh is part of Pennsylvania."),
    ],
)
def test_a_triple_becomes_a_sentence(triple, sentence):
    assert sentence_for(*(term.replace("_", " ") for term in triple.split())) == sentence


def plainly(lines):
    rows = []
    for line in lines:
        _, relation, start, end, details = line.split("\t")
        if start.startswith("/c/en/") and end.startswith("/c/en/"):
            rows.append((relation[3:], start[6:], end[6:], json.loads(details)["weight"]))
    return rows


def quickly(path):
    tables = dump.read_assertions(path, "en", Skipped())
    return [tuple(row.values())[:4] for table in tables for row in table.to_pylist()]


terms = st.tuples(st.sampled_from(["en", "enm", "ja"]), st.text('aé猫_"/', min_size=1)).map(
    "/c/%s/%s".__mod__
)


@given(
    st.lists(st.tuples(terms, terms, st.floats(0.1, 9)), min_size=1), st.sampled_from(["\n", "\r\n", "\n\n"])
)
def test_the_block_reader_agrees_with_a_plain_loop(tmp_path_factory, assertion, rows, line_end):
    lines = [assertion(start, "dbpedia/genus", end, weight=weight) for start, end, weight in rows]
    path = tmp_path_factory.getbasetemp() / "assertions.csv"
    path.write_bytes(line_end.join(line.strip() for line in lines).encode("utf-8-sig"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dump, "_BLOCK", 1000)
        assert quickly(path) == plainly(lines)


def test_it_agrees_on_the_real_dump_too(shared_data):
    path = shared_data / "knowledge/conceptnet/assertions-native-sample.csv"
    assert quickly(path) == plainly(path.read_text(encoding="utf-8").splitlines())


def test_what_is_kept_and_what_is_counted(write, assertion, store, stored):
    lines = [
        assertion("Wine_Glasses/n/wn/artifact", "MadeOf", "glass/n", license="cc:by-sa/4.0"),
        assertion("spoon", "ExternalURL", "http://example.invalid/spoon"),
        assertion("spoon", "Synonym", "/c/enm/spone"),
        assertion("spoons", "FormOf", "spoon"),
        assertion("spoon/n", "IsA", "spoon"),
        assertion("spoon", "IsA", "tool").replace("{", "{{"),
        "stray line\n",
    ]
    path = write("dump.csv.gz", gzip.compress("".join(lines).encode()))
    report = ingest_conceptnet(path, kb=store)
    [fact] = stored()
    assert [fact[key] for key in ("concept", "relation", "source", "license")] == [
        "wine glass",
        "MadeOf",
        "conceptnet",
        "CC BY-SA 4.0",
    ]
    assert store.lookup(["wine glass"])["wine glass"][0].visible
    assert report.skipped == {
        "another language, or a link": 2,
        "malformed row": 2,
        "about a word, not a thing": 1,
        "relates a term to itself": 1,
    }
    assert ingest_conceptnet(path, kb=store, all_relations=True).added == 1


def test_terms_land_on_the_right_thing(write, assertion, store, filed):
    triples = ["sofa AtLocation den", "mouse UsedFor click", "mouse IsA rodent", "mouse AtLocation paris"]
    triples += [
        "train MannerOf teach",
        "train/v Synonym coach",
        "train/n HasA caboose",
        "mouse AtLocation desk",
    ]
    ingest_conceptnet(write("a.csv", "".join(assertion(*triple.split()) for triple in triples)), kb=store)
    assert filed() == {
        "A sofa can be found in a den.": "couch",
        "A mouse is used for clicking.": "mouse (computer)",
        "A mouse can be found on a desk.": "mouse (computer)",
        "A mouse is a kind of rodent.": "mouse (animal)",
        "A mouse can be found in Paris.": "mouse",
        "To train is one way to teach.": "train (verb)",
        "Train is another word for coach.": "train (verb)",
        "A train has a caboose.": "train",
    }


def test_trust_follows_relation_and_weight(write, assertion, store, stored):
    lines = [assertion("spoon", "UsedFor", "a", weight=50), assertion("spoon", "UsedFor", "b")]
    lines += [assertion("spoon", "RelatedTo", "c"), assertion("spoon", "RelatedTo", "d", weight=1e-9)]
    ingest_conceptnet(write("a.csv", "".join(lines)), kb=store)
    trust = {fact["object"]: fact["weight"] for fact in stored()}
    assert 1 > trust["a"] > trust["b"] > trust["c"] > trust["d"] > 0


def test_another_language_keeps_off_english_things(write, assertion, store, filed):
    lines = assertion("/c/fr/car", "IsA", "/c/fr/véhicule") + assertion("car", "IsA", "vehicle")
    ingest_conceptnet(write("a.csv", lines), kb=store, language="fr")
    assert filed() == {"Car is véhicule.": "car (fr)"}


@pytest.mark.parametrize("content", ["", "concept,sentence\nx,y\n", "x" * 9_000_000], ids=len)
def test_another_kind_of_file_is_refused(write, store, content):
    with pytest.raises(InputError, match="not a ConceptNet dump"):
        ingest_conceptnet(write("a.csv", content), kb=store)


def test_a_plain_dump_that_stops_within_a_row_is_reported(write, assertion, store):
    with pytest.raises(InputError, match="cut short"):
        ingest_conceptnet(write("a.csv", (assertion("a", "IsA", "b") * 2)[:-9]), kb=store)
