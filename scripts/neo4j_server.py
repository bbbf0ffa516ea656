"""Start and stop a real Neo4j on 127.0.0.1, without Docker. Needs Java 17 or 21, and Maven the first time.

export NEO4J_PASSWORD=...
python scripts/neo4j_server.py start
python scripts/neo4j_server.py stop
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil
from filelock import FileLock

from kbground.kg.errors import InputError, KbgroundError
from kbground.kg.paths import data_dir

VERSION = "5.26.30"
_SERVER_CLASS = "org.neo4j.server.CommunityEntryPoint"
_START_SECONDS = 240
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>kbground</groupId><artifactId>neo4j-jars</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{VERSION}</version>
  </dependency></dependencies>
</project>
"""
_SETTINGS = """server.default_listen_address=127.0.0.1
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.http.enabled=false
server.memory.pagecache.size={memory}m
db.tx_log.rotation.retention_policy=keep_none
db.tx_log.preallocate=false
dbms.security.allow_csv_import_from_file_urls=false
dbms.usage_report.enabled=false
client.allow_telemetry=false
server.bolt.telemetry.enabled=false
"""


def missing_programs() -> list[str]:
    return [name for name in ("java", "mvn") if not shutil.which(name)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _run(command: list[str | Path], purpose: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise KbgroundError(f"could not {purpose}:\n{(done.stdout + done.stderr)[-2000:]}")


def _classpath() -> str:
    """The jars are under the GPL, so they are fetched into the user's cache and never into the repository."""
    jars = platformdirs.user_cache_path("kbground-neo4j", appauthor=False, ensure_exists=True) / VERSION
    with FileLock(jars.parent / "fetch.lock"):
        if not jars.is_dir():
            print(f"Fetching Neo4j {VERSION} with Maven into {jars}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
                pom = Path(scratch, "pom.xml")
                pom.write_text(_POM, encoding="utf-8")
                _run(
                    [shutil.which("mvn") or "mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies"],
                    "fetch Neo4j",
                )
                Path(scratch, "target", "dependency").rename(jars)
    return str(jars / "*")


class Server:
    """A Neo4j whose data, settings and logs are all under `home`."""

    def __init__(self, home: Path, port: int = 7687, memory: int = 1024) -> None:
        self.home = home.absolute()
        self.port = port
        self.memory = memory
        self.address = f"neo4j://127.0.0.1:{port}"
        self._pid_file = self.home / "pid"

    def process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            # The number may have gone to another program since the server ended.
            if f"--home-dir={self.home}" in process.cmdline():
                return process
        return None

    def start(self, password: str) -> None:
        """Return once the server takes connections. The password counts only for a new `home`."""
        if self.process():
            raise InputError(f"the Neo4j in {self.home} is already running")
        if missing := missing_programs():
            raise InputError(f"install {' and '.join(missing)} first")
        if self._listening():
            raise InputError(f"port {self.port} is taken; choose another with --port")
        (self.home / "conf").mkdir(parents=True, exist_ok=True)
        settings = _SETTINGS.format(port=self.port, memory=self.memory)
        (self.home / "conf" / "neo4j.conf").write_text(settings, encoding="utf-8")
        if not (self.home / "data" / "dbms" / "auth.ini").exists():
            self._set_password(password)
        java = ["java", f"-Xmx{self.memory}m", "-XX:+UseParallelGC", "-cp", _classpath(), _SERVER_CLASS]
        log = self.home / "console.log"
        with log.open("wb") as output:
            server = psutil.Popen(
                [*java, f"--home-dir={self.home}", f"--config-dir={self.home / 'conf'}"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._pid_file.write_text(str(server.pid))
        deadline = time.monotonic() + _START_SECONDS
        while not self._listening():
            if server.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                raise KbgroundError(f"Neo4j did not start; see {log} and {self.home / 'logs'}")
            time.sleep(0.1)

    def stop(self, kill: bool = False) -> None:
        if process := self.process():
            process.kill() if kill else process.terminate()
            while self.process() or self._listening():
                time.sleep(0.1)
        self._pid_file.unlink(missing_ok=True)

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _set_password(self, password: str) -> None:
        if len(password) < 8:
            raise InputError("set NEO4J_PASSWORD to a password of 8 characters or more")
        quoted = password.replace("\\", "\\\\").replace('"', '\\"')
        with tempfile.TemporaryDirectory() as private:
            # In a file of arguments the password stays out of the list of processes.
            arguments = Path(private, "arguments")
            arguments.write_text(f'org.neo4j.cli.AdminTool dbms set-initial-password -- "{quoted}"', "utf-8")
            folders = {"NEO4J_HOME": str(self.home), "NEO4J_CONF": str(self.home / "conf")}
            java = ["java", "-XX:TieredStopAtLevel=1", "-cp", _classpath(), f"@{arguments}"]
            if subprocess.run(java, env=os.environ | folders, capture_output=True, check=False).returncode:
                raise KbgroundError("could not set Neo4j's password; Neo4j 5.26 needs Java 17 or 21")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("--home", type=Path, default=data_dir() / "neo4j", help="folder of the data and logs")
    parser.add_argument("--port", type=int, default=7687)
    parser.add_argument(
        "--memory", type=int, default=1024, help="MB of heap, and as much again of page cache"
    )
    options = parser.parse_args()
    server = Server(options.home, options.port, options.memory)
    try:
        if options.action == "start":
            server.start(os.environ.get("NEO4J_PASSWORD", ""))
            print(server.address)
        else:
            server.stop()
    except KbgroundError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
