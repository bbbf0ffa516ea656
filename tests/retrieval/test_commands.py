import json
import subprocess
import sys
from pathlib import Path

import pytest

from kbground.kg import Fact, open_store
from kbground.kg.errors import InputError
from kbground.retrieval import FactRetriever
from kbground.retrieval.evaluation import GoldQuery, evaluate_retrieval, read_queries


def test_index_then_search_without_torch(kbground, store, facts):
    built = kbground("index", "--kb", store.location, "--json")
    assert json.loads(built.stdout)["facts"] == len(facts)
    FactRetriever.open(store).search("exports the models")
    arguments = (
        "search",
        "what keeps food cold",
        "-k",
        2,
        "--source",
        "manual",
        "--kb",
        store.location,
        "--json",
    )
    found = kbground(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    first, _ = json.loads(found.stdout)
    assert (first["sentence"], first["concept"], first["source"]) == (
        facts[0].sentence,
        "refrigerator",
        "manual",
    )
    imported = {line.split("|")[-1].strip() for line in found.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"gensim", "faiss", "scipy", "PIL", "kbground.grounding"}
    assert "torch" not in imported or FactRetriever.open(store)._encoder.device != "cpu"


def test_a_fact_stays_text_in_the_terminal(kbground, store):
    store.add([Fact(sentence="A florp \x1b[2J is [red]shiny[/red].")])
    shown = kbground("search", "florp", "-k", 1, "--kb", store.location).stdout
    assert "\x1b" not in shown
    assert "[red]shiny[/red]" in shown


def test_a_letter_that_the_terminal_lacks_is_escaped(kbground, store):
    shown = kbground("search", "筷子", "-k", 1, "--kb", store.location, env={"PYTHONIOENCODING": "cp1252"})
    assert (shown.returncode, "\\u7b77" in shown.stdout) == (0, True)


def test_search_says_why_it_found_nothing(kbground, store):
    result = kbground("search", "food", "--source", "Manual", "--kb", store.location, "--json")
    assert (result.returncode, result.stdout) == (0, "[]\n")
    assert "There are: manual, notes" in result.stderr
    result = kbground("search", "", "--kb", store.location)
    assert (result.returncode, result.stderr) == (2, "error: the query is empty\n")


def test_eval_retrieval(kbground, retriever, facts, tmp_path):
    second = retriever.search("rain")[1]
    cases = [
        {"query": "what keeps food cold", "fact": f" {facts[0].sentence}"},
        {"Query": "rain", "Fact": ["Not a fact.", second.id]},
        {"query": "rain", "fact": "Not a fact."},
    ]
    path = tmp_path / "queries.jsonl"
    path.write_text("\r\n\r\n".join(map(json.dumps, cases)), encoding="utf-8-sig")
    report = json.loads(kbground("eval-retrieval", path, "--kb", retriever.store.location, "--json").stdout)
    assert report["recall"] == pytest.approx({"1": 1 / 3, "10": 2 / 3, "50": 2 / 3})
    assert (report["mrr"], report["unanswerable"]) == (0.5, 1)
    with pytest.raises(InputError, match="none of the gold facts"):
        evaluate_retrieval(retriever, [GoldQuery("rain", frozenset({"Not a fact."}))])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no queries"),
        (b"\nquery,fact", "line 2: not valid JSON .* one whole object on each line"),
        (b'{"query": "rain", "fact": "x"},', "line 1: not valid JSON at column 31"),
        (b'[{"query": "rain", "fact": "x"}]', "line 1: expected one whole object"),
        (b'{"query": "rain"}', 'line 1: "fact" is missing'),
        (b'{"query": 3, "fact": "x"}', "line 1: a query is text"),
        (b'{"query": "rain", "fact": [1]}', "must be a sentence"),
        (b"\xff\xfe", "not UTF-8"),
        pytest.param(b"[" * 2_000_000, "longer than", id="huge"),
    ],
)
def test_a_bad_file_of_queries_is_explained(tmp_path, content, message):
    (tmp_path / "queries.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_queries(tmp_path / "queries.jsonl")


def test_the_question_answering_example(store):
    example = Path(__file__).parents[2] / "examples" / "answer_question.py"
    arguments = "Where would you chill groceries?", "oven", "refrigerator", "umbrella", "--kb", store.location
    shown = subprocess.run([sys.executable, example, *arguments], capture_output=True, text=True, check=True)
    assert shown.stdout == "refrigerator\nbecause: A refrigerator keeps food cold. (manual)\n"


def test_recall_on_openbookqa(shared_data, tmp_path):
    folder = shared_data / "knowledge" / "retrieval"
    store = open_store(tmp_path / "kb", create=True)
    store.add(Fact(sentence=line) for line in (folder / "openbookqa.facts.txt").read_text().splitlines())
    gold = read_queries(folder / "openbookqa.train.jsonl")[4::50]
    retriever = FactRetriever.open(store)
    default, paper = (evaluate_retrieval(retriever, gold, mode=mode) for mode in ("balanced", "word2vec"))
    assert default.recall[10] > max(0.75, paper.recall[10] + 0.1)
