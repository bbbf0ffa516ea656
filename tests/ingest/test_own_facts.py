import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.ingest import ingest_facts, ingest_starter
from kbground.ingest.user_facts import read_facts
from kbground.kg import Fact
from kbground.kg.errors import InputError

SENTENCE = '"Zorbs" hum, softly; at night.'
QUOTED = '"""Zorbs"" hum, softly; at night."'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", json.dumps({"Concept": "Zorbs", "sentence": SENTENCE, "note": 1}) + "\n\n"),
        ("a.jsonl.gz", gzip.compress(json.dumps({"concept": "zorbs", "sentence": SENTENCE}).encode())),
        ("a.csv", f"concept,sentence\nzorbs,{QUOTED}\n"),
        ("a.csv", f"\ufeffMy facts;;\r\n\r\n Sentence ;CONCEPT;\r\n{QUOTED}; zorbs;\r\n;;\r\n"),
        ("a.csv", f"concept, sentence\rzorbs, {QUOTED}"),
        ("a.tsv", f"concept\tsentence\nzorbs\t{SENTENCE}\n"),
        ("a.txt", f"concept\tsentence\nzorbs\t{QUOTED}\n"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(write, name, content):
    assert list(read_facts(write(name, content), "user")) == [Fact(concept="zorbs", sentence=SENTENCE)]


@given(
    st.lists(st.text(st.sampled_from("ab \"',;|é"), min_size=1).filter(str.strip), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, sentences, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("concept", "sentence"), *(("x", s) for s in sentences)])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_text(text.getvalue(), encoding="utf-8", newline="")
    assert [fact.sentence for fact in read_facts(path, "user")] == [" ".join(s.split()) for s in sentences]


def test_a_lone_column_may_hold_commas(write):
    facts = read_facts(write("a.csv", 'Sentence\nOne, two.\n"Three, four."\n'), "user")
    assert [fact.sentence for fact in facts] == ["One, two.", "Three, four."]


def test_plain_text_is_a_fact_a_line_with_its_mentions(write, store, stored):
    ingest_facts(write("notes.txt", "Spoons stir, mostly.\n\nsentence\n"), kb=store, source="notes")
    first, second = stored()
    assert (first["sentence"], first["concept"], first["source"]) == ("Spoons stir, mostly.", None, "notes")
    assert "spoon" in first["mentions"]
    assert second["sentence"] == "sentence"


def test_every_field_is_kept(write, store, stored):
    rows = "sentence;concept;source;relation;object;weight;url;licence\nIt hums.;zorb;me;IsA;Toys;0,5;u;CC0\n"
    ingest_facts(write("a.csv", rows), kb=store)
    [fact] = stored()
    assert Fact.from_row(fact | {"mentions": []}) == Fact(
        sentence="It hums.",
        concept="zorb",
        source="me",
        relation="IsA",
        object="toy",
        weight=0.5,
        url="u",
        license="CC0",
    )


@pytest.mark.parametrize("visible", [True, False])
def test_named_concepts_become_visible_unless_told_not_to(store, visible):
    facts = [Fact(concept="zorb", sentence="It hums."), Fact(concept="spoon", sentence="It taps a zorb.")]
    ingest_facts(facts, kb=store, visible=visible)
    assert [concept.name for concept in store.concepts(visible=True)] == ["spoon", "zorb"] * visible
    assert "zorb" in store.facts_about(["spoon"])["mentions"][0].as_py()


def test_an_alias_is_filed_under_its_concept_and_a_bare_word_is_not(store):
    ingest_starter(kb=store)
    facts = [
        Fact(concept="sofa", sentence="It hides the key."),
        Fact(concept="mouse", sentence="It is Bob's."),
    ]
    assert ingest_facts(facts, kb=store).renamed == {"sofa": "couch"}
    assert "It hides the key." in store.facts_about(["couch"])["sentence"].to_pylist()
    assert len(store.facts_about(["mouse"])) == 1
    state = store.state()
    assert (ingest_facts(facts, kb=store).added, ingest_starter(kb=store).added, store.state()) == (
        0,
        0,
        state,
    )
    ingest_facts(facts, kb=store, exact_names=True)
    assert len(store.facts_about(["sofa"])) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"sentence": "Fine."}\n{"sentence": ', "line 2: not valid JSON"),
        ("a.jsonl", '{"sentence": "Fine."}\n\n{"concept": "x"}\n', "line 3: the sentence is missing"),
        ("a.jsonl", '{"sentence": "Fine.", "weight": 2}', "line 1: the weight"),
        ("a.jsonl", '{"sentence": "\\ud800"}', "line 1: the sentence"),
        ("a.jsonl", '{"sentence": "Fine.", "url": "\\ud800"}', "line 1: the url"),
        ("a.jsonl", '{"a":' * 100_000, "line 1"),
        ("a.json", '[{"sentence": "Fine."}]', "JSON Lines"),
        ("a.csv", "concept,text\nx,Fine.\n", 'headed "sentence"'),
        ("a.csv", "concept,sentence\nx,Fine.\nx,One, two.\n", "line 3: 3 cells"),
        ("a.csv", 'concept,sentence\nx,"Open.\ny,Next.\n', "line 2: check the quotes"),
        ("a.txt", "x" * 20_000, "line 1: the sentence"),
        ("a.txt", "Café.".encode("latin-1"), "UTF-8"),
        ("a.txt", "\n", "no facts"),
        ("a.txt.gz", gzip.compress(b"Fine.\n")[:10] + b"\xff" * 30, "cannot read"),
        ("a.txt.gz", gzip.compress(b"Fine.\n" * 100)[:-10], "cut short"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_and_nothing_is_stored(write, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        ingest_facts([write("good.txt", "Fine."), write(name, content)], kb=tmp_path / "kb")
    assert name in str(error.value)
    assert not (tmp_path / "kb").exists()
