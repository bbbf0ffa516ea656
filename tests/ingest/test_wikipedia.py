import bz2
import json
import re
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.ingest import ingest_wikipedia
from kbground.ingest.batches import Skipped
from kbground.ingest.wikipedia.prose import standalone_sentences, tidy
from kbground.ingest.wikipedia.wikitext import plain_text
from kbground.kg.errors import InputError

MARKUP = re.compile(r"[][{}<>|\ufffd]|''|==|&\w+;|\(\W*\)")
PIECES = "{{ }} [[ ]] | <ref> </ref> <b '' ( ) == &amp; . It A is zorb"
ARTICLES = {
    "Mouse": "A mouse is a small rodent with a long tail and whiskers. Cats hunt mice, which gnaw seeds.",
    "Computer mouse": "A computer mouse is an input device that moves the cursor when it slides on a desk.",
    "Cattle": "Cattle are large farm animals that graze on grass and give milk and beef.",
    "Orange": "Orange is a color between red and yellow.",
    "Orange (fruit)": "An orange is a round, sweet citrus fruit with a peel, squeezed for juice.",
    "Television (band)": "Television was a rock band from New York.",
    "Keyboard": "Keyboard may refer to:\nA thing to type on is one of them.",
    "List of spoons": "This is a list of spoons.",
}


def sentences(title, text):
    return [sentence.text for sentence in standalone_sentences(title, tidy(text), Skipped())]


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        (
            "Spoon",
            "A spoon is a tool. It stirs tea. Its bowl is oval.",
            "A spoon is a tool.|A spoon stirs tea.|A spoon's bowl is oval.",
        ),
        ("Bat", "Bats are mammals. They fly at night.", "Bats are mammals.|Bats fly at night."),
        ("Spoon", "A ladle is larger. It serves soup.", "A ladle is larger. It serves soup."),
        (
            "Spoon",
            "A spoon is a tool. It is said that kings had one.",
            "A spoon is a tool.|It is said that kings had one.",
        ),
        (
            "Ann Lee",
            "Ann B. Lee (born 1950) is a cook. She lives here.",
            "Ann B. Lee (born 1950) is a cook.|Ann Lee lives here.",
        ),
        ("Jaws", "Jaws was made by Tom. He was young.", "Jaws was made by Tom. He was young."),
        (
            "Pear",
            "A pear (; ) is a&nbsp;fruit.<br>\nHistory.\nIt was small.\nA is called a pip.",
            "A pear is a fruit.",
        ),
        (
            "Pi",
            "Pi equals formula_1 here.\nDr. Who is tall.\nReferences\nSmith wrote a book.\n",
            "Dr. Who is tall.",
        ),
    ],
)
def test_sentences_are_clean_and_stand_alone(title, text, expected):
    assert sentences(title, text) == expected.split("|")


def test_wikitext_loses_its_markup_and_keeps_its_words():
    wikitext = (
        "{{Infobox|a={{b}}\n|c=d}}\n[[File:A.jpg|thumb|A [[photo]] of it.]]\n"
        "A '''zorb''' ({{IPA|z}}) is a [[Ball (toy)|ball]]<ref name=a>{{cite|x}}</ref>"
        " about {{convert|3|to|4|m|ft}} wide."
        "{{cn}} Zorbs<!-- no --> roll\ndown [[hill]]s. Zorbs weigh {{val|9}} at most.\n"
        "{| class=x\n| A cell is here.\n|}\n* A list item is here.\n"
        "== Use ==\nPeople ride in zorbs.\n== References ==\nSmith wrote a book.\n[[Category:Toys]]"
    )
    assert sentences("Zorb", plain_text(wikitext, 1000)) == [
        "A zorb is a ball about 3 to 4 m wide.",
        "Zorbs roll down hills.",
        "People ride in zorbs.",
    ]


@given(st.lists(st.sampled_from(PIECES.split() + [" ", "\n"] * 5)))
def test_no_wikitext_leaves_markup(pieces):
    for sentence in sentences("Zorb", plain_text(f"A zorb is {''.join(pieces)} round.", 1000)):
        assert not MARKUP.search(sentence)


def test_a_section_of_unclosed_markup_is_passed_over():
    assert plain_text("{{a|" * 100_000 + "\n== Next ==\nA zorb is round.", 1000) == "A zorb is round."


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_articles_land_on_the_right_thing(write, store, stored, kind):
    records = [
        {"id": "1", "title": title, "text": text, "url": f"u/{title}"} for title, text in ARTICLES.items()
    ]
    path = write(f"a.{kind}", "\n".join(map(json.dumps, records)))
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    report = ingest_wikipedia(path, kb=store)
    assert {fact["url"]: fact["concept"] for fact in stored()} == {
        "u/Mouse": "mouse (animal)",
        "u/Computer mouse": "mouse (computer)",
        "u/Cattle": "cow",
        "u/Orange": "orange (other sense)",
        "u/Orange (fruit)": "orange",
        "u/Television (band)": "television (band)",
    }
    assert report.skipped == {"disambiguation page": 1, "list or page that is no article": 1}
    assert report.visible == 4


def test_later_sentences_are_trusted_less_and_then_left_out(write, store, stored):
    text = " ".join(f"Zorb number {number:02} is round." for number in range(40))
    ingest_wikipedia(
        write("a.jsonl", json.dumps({"title": "Zorb", "text": text})), kb=store, max_sentences=30
    )
    trust = [fact["weight"] for fact in stored()]
    assert len(trust) == 30
    assert trust == sorted(trust, reverse=True)
    assert trust[-1] < trust[0] < 1


def xml_dump(*pages):
    body = "".join(
        f"<page><title>{title}</title><ns>{4 * (':' in title)}</ns>"
        + "".join(
            f'<redirect title="{target}"/>' for target in re.findall(r"REDIRECT \[\[([^]#]+)", texts[-1])
        )
        + "".join(f"<revision><text>{escape(text)}</text></revision>" for text in texts)
        + "</page>"
        for title, *texts in pages
    )
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/"><siteinfo>'
        f"<base>https://wiki.invalid/wiki/Main_Page</base></siteinfo>{body}</mediawiki>"
    ).encode()


def test_a_multistream_dump_gives_facts_and_aliases(write, store, stored):
    dump = xml_dump(
        ("Moo beast", "#REDIRECT [[Cattle]]"),
        ("Cattle", "An old revision is here.", ARTICLES["Cattle"]),
        ("Hamster ball", "#REDIRECT [[Big zorb]]"),
        ("Zorb accidents", "#REDIRECT [[Big zorb#Safety]]"),
        ("Spoon", "#REDIRECT [[Big zorb]]"),
        ("Big zorb", "A big zorb is round."),
        ("Ada", "Ada is many things.\n{{disambiguation}}"),
        ("Project:Help", "This page is no article."),
    )
    ingest_wikipedia(write("a.xml.bz2", bz2.compress(dump[:300]) + bz2.compress(dump[300:])), kb=store)
    assert [(fact["sentence"], fact["url"]) for fact in stored()] == [
        ("A big zorb is round.", "https://wiki.invalid/wiki/Big_zorb"),
        (ARTICLES["Cattle"], "https://wiki.invalid/wiki/Cattle"),
    ]
    found = store.lookup(["moo beast", "hamster ball", "zorb accidents", "spoon"])
    assert [[concept.name for concept in concepts] for concepts in found.values()] == [
        ["cow"],
        ["big zorb"],
        [],
        [],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xml_dump(("A", "Text."))[:-30], "cut short"),
        (bz2.compress(xml_dump(("A", "Text.")))[:-30], "cut short"),
        (b"PAR1 and no more", "cut short"),
        (b'{"title": "A", "text": "B"}\n{"title": "C", "te', "line 2"),
        (b"<html></html>", "not a MediaWiki dump"),
        (b'{"sentence": "A."}\n', "holds no articles"),
        (b"", "holds no articles"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused(write, store, content, message):
    with pytest.raises(InputError, match=message):
        ingest_wikipedia(write("file", content), kb=store)


def test_a_real_dump_is_clean(shared_data, store, stored):
    ingest_wikipedia(shared_data / "knowledge/wikipedia/dump-sample.xml.bz2", kb=store)
    facts = stored()
    assert len(facts) > 3000
    assert [fact["sentence"] for fact in facts if MARKUP.search(fact["sentence"])] == []
    assert not {"alien", "ada"} & {fact["concept"] for fact in facts}
    assert store.lookup(["AccessibleComputing"])["AccessibleComputing"][0].name == "computer accessibility"
