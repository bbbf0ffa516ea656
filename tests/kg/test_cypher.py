import re
import socket
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbground.kg import Fact, open_store
from kbground.kg.copying import copy_store
from kbground.kg.cypher.guard import Query, checked
from kbground.kg.cypher.run import run_cypher
from kbground.kg.errors import InputError, KbgroundError, LimitError

PAGE = Path(__file__).parents[2] / "docs" / "knowledge-graph.md"
DOCUMENTED = re.findall(r"```cypher\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
# The first row that each gives on the kitchen graph.
FIRST_ROWS = [
    ["A spoon is used for stirring soup.", "notes"],
    ["spoon"],
    ["spoon", "A spoon is used for stirring soup."],
    ["bowl", "A bowl holds soup and a teaspoon."],
    ["IsA", "utensil"],
    ["tool"],
    ["mouse (animal)", 1],
    ["knife", 2],
    ["ladle"],
    ["notes", 7, 0.9, 1.0],
]


def test_the_documented_queries(kitchen):
    first_rows = [list(run_cypher(kitchen, query).rows[0].values()) for query in DOCUMENTED]
    assert first_rows == FIRST_ROWS


@pytest.mark.neo4j
def test_both_stores_give_the_same_columns_and_values(kitchen_folder, neo4j_kb):
    query = """
        MATCH p = (c:Concept {name: $name})-[r:RELATED {relation: 'IsA'}]->(o), (f:Fact) // a comment
        WHERE f.id = r.fact_id AND f.weight > $least AND f.source IN $sources
        RETURN c, r, f, p, type(r), toString(1) AS `a text`, count(*), sum(2), collect(o.name), f.url;
    """
    parameters = {"name": "spoon", "least": 0.5, "sources": ["notes"], "unused": 1}
    with open_store(kitchen_folder) as folder, open_store(neo4j_kb) as server:
        copy_store(folder, server)
        ours, theirs = (run_cypher(store, query, parameters) for store in (folder, server))
    assert ours == theirs
    assert ours.rows[0]["c"] == {"name": "spoon", "visible": True, "aliases": ["teaspoon"]}


def test_queries_follow_the_store(store):
    query = "MATCH (f:Fact) WHERE f.sentence = $text RETURN count(f) AS n"
    text = "x' OR 1=1 DELETE f //"
    assert run_cypher(store, query, {"text": text}).rows == [{"n": 0}]
    store.add([Fact(sentence=text), Fact(sentence="Another.")])
    assert run_cypher(store, query, {"text": text}).rows == [{"n": 1}]


def test_the_row_cap(kitchen):
    result = run_cypher(kitchen, "UNWIND range(1, 5000) AS n RETURN n", limit=2)
    assert (result.rows, result.truncated) == ([{"n": 1}, {"n": 2}], True)


def test_the_deadline(kitchen):
    nodes = ", ".join(f"({name}:Concept)" for name in "abcdefghi")
    total = " + ".join(f"size({name}.name)" for name in "abcdefghi")
    with pytest.raises(LimitError, match="stopped after"):
        run_cypher(kitchen, f"MATCH {nodes} RETURN max({total}) AS n", timeout=0.3)


def test_the_memory_cap(kitchen_folder, monkeypatch):
    monkeypatch.setattr("kbground.kg.cypher.on_ladybug.MAX_MEMORY_BYTES", 100 << 20)
    with pytest.raises(LimitError, match="memory"):
        run_cypher(open_store(kitchen_folder), "RETURN range(1, 50000000) AS n")


@pytest.mark.parametrize(
    "query", ["MATCH (c RETURN c", "RETURN nothing", "RETURN 1 / 0 AS n", "RETURN $missing"]
)
def test_a_faulty_query_gets_one_line(kitchen, query):
    with pytest.raises(InputError) as error:
        run_cypher(kitchen, query)
    assert "\n" not in str(error.value)


REFUSED = [
    "CREATE (:Concept {name: 'x'})",
    "MATCH (f:Fact) detach/**/delete f",
    "MATCH (c:Concept) SET c.visible = true",
    "MATCH (c:Concept) REMOVE c.visible",
    "MATCH (c) CALL { MERGE (:Concept {name: 'x'}) } RETURN c",
    "DROP TABLE Fact",
    "SHOW USERS",
    "USE system MATCH (n) RETURN n",
    "LOAD CSV FROM 'URL' AS row RETURN row",
    "LOAD FROM 'FILE' RETURN *",
    "WITH 1 AS n // comment\rLOAD FROM 'FILE' RETURN *",
    "WITH 1 AS n WHERE n = 1LOAD CSV FROM 'URL' AS row RETURN row",
    r"WITH 'a\u0027 AS a LOAD CSV FROM \u0027URL' AS row RETURN row",
    "COPY (MATCH (f:Fact) RETURN f.id) TO 'FILE'",
    "RETURN 1; EXPORT DATABASE 'FILE'",
    "CALL read_csv_serial('FILE') RETURN *",
    "CALL dbms.listConfig()",
    "RETURN apoc.cypher.runFirstColumnSingle('RETURN 1', {})",
    "RETURN `apoc.version`()",
    "RETURN 'unclosed",
    "RETURN " + "(" * 100 + "1" + ")" * 100,
    "RETURN 1" + " + 1" * 10_000,
    " // only a comment",
]


def test_writes_files_and_the_network_are_refused(kitchen, tmp_path):
    before, file = kitchen.stats(), tmp_path / "private.csv"
    file.write_text("private\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/rows.csv"
        for query in REFUSED:
            query = query.replace("FILE", str(file)).replace("URL", url)
            for refuser in (checked, lambda text: run_cypher(kitchen, text)):
                with pytest.raises(InputError):
                    refuser(query)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (kitchen.stats(), file.read_text()) == (before, "private\n")


def test_the_engines_refuse_writes_too(kitchen, monkeypatch):
    monkeypatch.setattr("kbground.kg.cypher.run.checked", lambda text: Query(text, [], set()))
    with pytest.raises(KbgroundError, match=r"(?i)read"):
        run_cypher(kitchen, "MATCH (f:Fact) DETACH DELETE f")


@pytest.mark.parametrize(
    "query",
    [
        "MATCH (f:Fact) WHERE f.sentence CONTAINS 'create; or delete // it' RETURN f.id /* SET */",
        "WITH {set: 1} AS m RETURN m.set AS `load`, $use, 1e-3, date.truncate('day', date());",
    ],
)
def test_keywords_that_are_only_text_pass(query):
    assert checked(query).columns


@given(st.text())
def test_any_text_in_a_string_stays_there(text):
    literal = text.replace("\\", "\\\\").replace("'", "\\'")
    with pytest.raises(InputError):
        checked(f"WITH '{literal}' AS a DELETE a")
    if not re.search(r"\\[uU]|\0", text):
        assert checked(f"RETURN '{literal} DELETE' AS a").columns == ["a"]


@given(st.lists(st.sampled_from([*"'\"`\\/*(){}$.,;1 \n", "RETURN ", "AS ", "CALL", "x"])).map("".join))
def test_checking_never_crashes_and_is_stable(query):
    with suppress(InputError):
        text = checked(f"RETURN {query}").text
        assert checked(text).text == text
