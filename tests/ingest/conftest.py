import json

import pytest

from kbground.kg import open_store


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "kb", create=True) as opened:
        yield opened


@pytest.fixture
def stored(store):
    """Every stored fact as a dict, sorted by sentence."""
    return lambda: sorted(
        (row for table in store.scan() for row in table.to_pylist()), key=lambda row: row["sentence"]
    )


@pytest.fixture
def filed(stored):
    """The concept of each stored sentence."""
    return lambda: {row["sentence"]: row["concept"] for row in stored()}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def assertion():
    """A line of ConceptNet's dump. Terms are English unless they are whole URIs."""

    def line(start, relation, end, **details):
        start, end = (term if term.startswith(("/c/", "http")) else f"/c/en/{term}" for term in (start, end))
        details = json.dumps({"license": "cc:by/4.0", "weight": 1.0} | details)
        return f"/a/[/r/{relation}/,{start}/,{end}/]\t/r/{relation}\t{start}\t{end}\t{details}\n"

    return line
