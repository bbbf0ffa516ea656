import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kbground.ingest import download as downloads
from kbground.ingest.download import download
from kbground.kg.errors import InputError, UnavailableError


class Handler(BaseHTTPRequestHandler):
    """Serves `server.content`. Each step of `server.plan` is a number of bytes to stop after, or a status."""

    def do_GET(self):
        server = self.server
        step = server.plan.pop(0) if server.plan else None
        if isinstance(step, str):
            self.send_error(int(step))
            return
        tag = f'"{hash(server.content)}"'
        resumes = server.ranges and self.headers["If-Range"] == tag
        start = int(self.headers["Range"][6:-1]) if resumes else 0
        server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start:][:step])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("KBGROUND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(downloads, "FIRST_WAIT", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.plan, server.starts, server.ranges = bytes(range(250)) * 4, [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}/assertions.csv.gz"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("ranges", "starts"), [(True, [0, 300, 500]), (False, [0, 0, 0])])
def test_a_dropped_download_goes_on_and_is_then_cached(server, ranges, starts):
    server.plan, server.ranges = [300, "503", 200], ranges
    assert download(server.url).read_bytes() == server.content
    download(server.url)
    assert server.starts == starts


@pytest.mark.parametrize("replaced", [False, True])
def test_a_later_run_resumes_unless_the_file_has_changed(server, replaced):
    server.plan = [300, *["503"] * downloads.ATTEMPTS]
    with pytest.raises(UnavailableError, match="HTTP 503"):
        download(server.url)
    if replaced:
        server.content = server.content[::-1]
    assert download(server.url).read_bytes() == server.content
    assert server.starts == [0, 0 if replaced else 300]


def test_a_missing_file_is_not_asked_for_again(server):
    server.plan = ["404"]
    with pytest.raises(UnavailableError, match="HTTP 404"):
        download(server.url)


def test_an_address_without_its_scheme_is_refused_at_once(server):
    with pytest.raises(InputError, match="https://"):
        download(server.url.removeprefix("http://"))


def test_conceptnet_with_no_path_downloads_the_dump(server, assertion, kbground, store, filed):
    server.content = gzip.compress(assertion("spoon", "UsedFor", "stir").encode())
    result = kbground("ingest", "conceptnet", "--url", server.url, "--kb", store.location)
    assert "Downloading assertions.csv.gz" in result.stderr
    assert filed() == {"A spoon is used for stirring.": "spoon"}
