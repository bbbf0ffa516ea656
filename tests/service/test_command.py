import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx


def test_it_serves_on_loopback_and_stops_cleanly(small_engine, photo):
    command = [
        Path(sys.executable).with_name("kbground"),
        "serve",
        "--port",
        "0",
        "--kb",
        small_engine.store.location,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            started = next(line for line in server.stderr if line.startswith(("Serving", "error")))
            [url] = re.findall(r"http://127\.0\.0\.1:\d+", started)
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                assert client.post("/v1/ground", files=photo, data={"phrase": "the cup"}).json()["matches"]
                assert client.post("/v1/search", json={"query": "tea"}).json()[0]["concept"] == "spoon"
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()


def test_it_will_not_face_the_network_without_a_token(kbground):
    done = kbground("serve", "--host", "0.0.0.0", env={"KBGROUND_API_TOKEN": ""}, timeout=60)
    assert done.returncode == 2 and "KBGROUND_API_TOKEN" in done.stderr


def test_a_taken_port_gets_one_line(kbground):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = kbground("serve", "--port", taken.getsockname()[1], timeout=60)
    assert done.returncode == 2 and "already in use" in done.stderr and done.stderr.count("\n") == 1
