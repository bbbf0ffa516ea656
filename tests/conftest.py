import os
import secrets
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _keep_off_the_users_knowledge_base(tmp_path_factory):
    """The feature cache stays shared: it is keyed by content, and exporting the models again is slow."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KBGROUND_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("KBGROUND_KB", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The development data beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the development data in ../shared")
    return folder


@pytest.fixture(scope="session")
def coffee():
    return ROOT / "examples" / "coffee.jpg"


@pytest.fixture(scope="session")
def kbground():
    """Run the installed command as a user would."""

    def run(*arguments, env=None, **options):
        command = [Path(sys.executable).with_name("kbground"), *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | (env or {}), **options
        )

    return run


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    """A real Neo4j on a free port, with its login in the environment."""
    from neo4j_server import Server, free_port, missing_programs

    if missing := missing_programs():
        pytest.skip(f"needs {' and '.join(missing)} to start Neo4j")
    server = Server(tmp_path_factory.mktemp("neo4j"), free_port(), memory=512)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEO4J_USERNAME", "neo4j")
        patch.setenv("NEO4J_PASSWORD", secrets.token_hex(12))
        patch.delenv("NEO4J_DATABASE", raising=False)
        try:
            server.start(os.environ["NEO4J_PASSWORD"])
            yield server
        finally:
            server.stop(kill=True)


@pytest.fixture
def neo4j_kb(neo4j_server):
    """The address of that Neo4j, emptied. Mark the test `neo4j`."""
    from kbground.kg.neo4j.connection import Connection

    with closing(Connection(neo4j_server.address)) as connection, connection.session() as session:
        session.run("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS").consume()
    return neo4j_server.address


@pytest.fixture(params=["embedded", pytest.param("neo4j", marks=pytest.mark.neo4j)])
def any_kb(request, tmp_path_factory):
    """An empty knowledge base of each kind in turn, as `--kb` takes it."""
    if request.param == "neo4j":
        return request.getfixturevalue("neo4j_kb")
    return str(tmp_path_factory.mktemp("kb"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from kbground.retrieval.runtime import choose_device

        if choose_device() == "cpu":
            pytest.skip("needs a CUDA device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI only GPU tests may skip."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
