"""What can be checked of the containers without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from kbground.app.cli import cli

ROOT = Path(__file__).parents[2]
PASSWORD = "only-for-this-test"


@pytest.fixture(scope="module")
def compose_config():
    for program in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(program[0])
            and not subprocess.run([*program, "version"], capture_output=True).returncode
        ):
            break
    else:
        pytest.skip("needs `docker compose` or `docker-compose`")

    def config(password):
        command = [*program, "--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
        env = os.environ | {"NEO4J_PASSWORD": password, "KBGROUND_API_TOKEN": ""}
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    return config


@pytest.fixture(scope="module")
def services(compose_config):
    done = compose_config(PASSWORD)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_there_is_no_built_in_secret(compose_config, services):
    done = compose_config("")
    assert done.returncode and "set NEO4J_PASSWORD" in done.stderr
    assert services["neo4j"]["environment"]["NEO4J_AUTH"] == f"neo4j/{PASSWORD}"
    assert services["service"]["environment"]["KBGROUND_API_TOKEN"] == ""


def test_ports_are_open_to_this_machine_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


def test_neo4j_keeps_its_data_and_is_waited_for(services):
    assert [volume["target"] for volume in services["neo4j"]["volumes"]] == ["/data"]
    assert services["neo4j"]["healthcheck"]["test"]
    for name in services.keys() - {"neo4j"}:
        assert services[name]["depends_on"]["neo4j"]["condition"] == "service_healthy"


def test_the_job_and_the_gpu_start_only_when_asked_for(services):
    assert {name for name, service in services.items() if not service.get("profiles")} == {"neo4j", "service"}


def test_build_targets_and_commands_exist(services):
    stages = re.findall(r"^FROM \S+ AS (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    for name in services.keys() - {"neo4j"}:
        assert services[name]["build"]["target"] in stages
        words = [*(services[name].get("entrypoint") or ["kbground"])[1:], *services[name]["command"]]
        command = get_command(cli)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(name, words)
