import csv
import json

import networkx as nx
import pytest
from PIL import Image


@pytest.fixture
def run(kbground, kitchen_folder):
    return lambda *arguments, **options: kbground(*arguments, "--kb", kitchen_folder, **options)


def test_copy_then_stats(kbground, kitchen_folder, any_kb):
    assert "Copied 11 new facts" in kbground("copy", kitchen_folder, any_kb).stdout
    stats = json.loads(kbground("stats", "--json", env={"KBGROUND_KB": any_kb}).stdout)
    assert (stats["facts"], stats["concepts"]) == (11, 15)


def test_facts(run):
    first = json.loads(run("facts", "Spoons", "--json").stdout)[0]
    lines = [line.split() for line in run("facts", "spoon").stdout.splitlines()]
    assert [*first["sentence"].split(), first["source"], first["id"]] in lines


def test_path(run):
    assert run("path", "spoon", "knife").stdout.startswith("spoon -IsA-> utensil <-IsA- knife\n")
    assert json.loads(run("path", "spoon", "knife", "--json").stdout)["concepts"] == [
        "spoon",
        "utensil",
        "knife",
    ]


def test_cypher_keeps_text_as_text(run):
    query = "MATCH (f:Fact {source: $s}) RETURN f.sentence AS text, $n AS n"
    arguments = ("-p", "s=odd", "-p", "n=-1")
    table = run("cypher", "-", *arguments, input=query).stdout
    assert "[bold]naïve 日本" in table and "\x1b" not in table
    _, row = csv.reader(run("cypher", query, *arguments, "--csv").stdout.splitlines())
    assert row[0].startswith("'=1+1") and row[1] == "-1"


def test_the_row_cap_is_told_apart_from_the_json(run):
    done = run("cypher", "UNWIND [1, 2] AS n RETURN n", "--limit", 1, "--json")
    assert json.loads(done.stdout) == [{"n": 1}] and "--limit" in done.stderr


def test_export(run, tmp_path):
    run("export", "spoon", "-o", tmp_path / "spoon.graphml", "-o", tmp_path / "spoon.PNG", check=True)
    assert "stir" in nx.read_graphml(tmp_path / "spoon.graphml")["spoon"]
    assert Image.open(tmp_path / "spoon.PNG").format == "PNG"


@pytest.mark.parametrize(
    "arguments",
    [("facts", "zebra"), ("cypher", "MATCH (n) DELETE n"), ("export", "spoon", "-o", "spoon.doc")],
)
def test_bad_input_gets_one_line(run, arguments):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
