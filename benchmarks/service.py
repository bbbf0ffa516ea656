"""The HTTP service: what it adds to a Python call, and how it holds up under load. Starts its own server.

python benchmarks/service.py overhead [DATA]
python benchmarks/service.py load [DATA] [--clients 16] [--seconds 300]
"""

import argparse
import io
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import psutil
from PIL import Image

from kbground.grounding import Grounder
from kbground.grounding.datasets import Case, read_cases
from kbground.kg.explore import concept_facts
from kbground.retrieval import FactRetriever

PHOTOS, PHRASES, PAIRS = 10, 12, 60
CACHE_ENTRIES = 80
MIX = {"ground, known photo": 73, "search": 15, "facts": 10, "ground, new photo": 2}
CONCEPTS = ("spoon", "dog", "umbrella", "laptop", "bicycle")


class Job(NamedTuple):
    """A request, and the Python call that must give the same answer."""

    send: Callable[[httpx.Client], httpx.Response]
    direct: Callable[[], Any]


@contextmanager
def server() -> Iterator[tuple[Callable[[], httpx.Client], psutil.Process]]:
    command = [Path(sys.executable).with_name("kbground"), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            started = next(line for line in process.stderr if line.startswith(("Serving", "error")))
            url = re.search(r"http://\S+", started) or sys.exit(started)
            ThreadPoolExecutor(1).submit(sys.stderr.writelines, process.stderr)
            yield (
                partial(httpx.Client, base_url=url[0], timeout=120, trust_env=False),
                psutil.Process(process.pid),
            )
        finally:
            process.terminate()
            process.wait()


class Jobs:
    def __init__(self, data: Path) -> None:
        self.grounder = Grounder.load()
        self.retriever = FactRetriever(self.grounder.store)
        cases = [case for case in read_cases(data / "grounding/needs.train.jsonl") if isinstance(case, Case)]
        paths = list(dict.fromkeys(case.image for case in cases if isinstance(case.image, Path)))
        self.photos = [path.read_bytes() for path in paths[:PHOTOS]]
        self.phrases = [case.expression for case in cases[:PHRASES]]

    def ground(self, photo: bytes, *, new: bool = False, photo_id: str | None = None) -> list[Job]:
        def send(client: httpx.Client, phrase: str) -> httpx.Response:
            if photo_id:
                return client.post("/v1/ground", data={"photo_id": photo_id, "phrase": phrase})
            files = {"photo": unseen(photo) if new else photo}
            return client.post("/v1/ground", files=files, data={"phrase": phrase})

        # Features that another process cached can differ from fresh ones in the last bit.
        scene = self.grounder.look(unseen(photo) if new else photo)
        return [Job(partial(send, phrase=p), partial(self.grounder.ground, scene, p)) for p in self.phrases]

    def search(self) -> list[Job]:
        return [
            Job(
                partial(httpx.Client.post, url="/v1/search", json={"query": p}),
                partial(self.retriever.search, p),
            )
            for p in self.phrases
        ]

    def facts(self) -> list[Job]:
        direct = partial(concept_facts, self.grounder.store, limit=100)
        return [
            Job(partial(httpx.Client.get, url=f"/v1/facts?concept={c}"), partial(direct, c)) for c in CONCEPTS
        ]


def unseen(photo: bytes) -> bytes:
    """Bytes after a JPEG's end change no pixel, but make it a photo that no cache has seen."""
    return photo + os.urandom(16)


def milliseconds(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    value = call()
    return 1000 * (time.perf_counter() - start), value


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def as_json(value: Any) -> Any:
    return [*map(as_json, value)] if isinstance(value, list) else value.model_dump(mode="json")


def phone_sized(photo: bytes) -> bytes:
    """Twelve megapixels, with grain enough to make the file as large as a phone's."""
    pixels = np.asarray(Image.open(io.BytesIO(photo)).convert("RGB").resize((4000, 3000))) // 8 * 7
    file = io.BytesIO()
    grain = np.random.default_rng(0).integers(20, size=pixels.shape, dtype=np.uint8)
    Image.fromarray(pixels + grain).save(file, "JPEG", quality=92)
    return file.getvalue()


def overhead(jobs: Jobs, client: httpx.Client, process: psutil.Process) -> None:
    small, large = jobs.photos[0], phone_sized(jobs.photos[0])
    photo_id = client.post("/v1/photos", files={"photo": large}).json()["photo_id"]
    kinds = {
        "ground, by photo_id": jobs.ground(large, photo_id=photo_id),
        f"ground, {len(small) / 1e3:.0f} kB photo sent again": jobs.ground(small),
        f"ground, {len(large) / 1e6:.1f} MB photo sent again": jobs.ground(large),
        "search": jobs.search(),
        "facts": jobs.facts(),
    }
    print(f"{f'ms, {PAIRS} pairs':32}{'Python':>10}{'HTTP':>10}{'added':>10}{'CPU added':>10}")
    for kind, some in kinds.items():
        some[0].direct(), some[0].send(client)
        pairs, server_before = [], cpu_seconds(process)
        for job in islice(cycle(some), PAIRS):
            start = time.process_time()
            direct, expected = milliseconds(job.direct)
            middle = time.process_time()
            served, reply = milliseconds(partial(job.send, client))
            pairs.append((direct, served, served - direct, middle - start, time.process_time() - middle))
            assert reply.json() == as_json(expected), kind
        # Unlike the clock, this holds on a busy machine. It counts the client's work too.
        direct_cpu, client_cpu = np.sum(pairs, axis=0)[3:]
        cpu_added = 1000 * (cpu_seconds(process) - server_before + client_cpu - direct_cpu) / PAIRS
        print(f"{kind:32}" + "".join(f"{ms:10.1f}" for ms in (*np.median(pairs, axis=0)[:3], cpu_added)))


def load(
    jobs: Jobs, connect: Callable[[], httpx.Client], process: psutil.Process, clients: int, seconds: int
) -> None:
    """A closed loop: each client sends its next request when it has checked the last reply."""
    kinds = {
        "ground, known photo": [job for photo in jobs.photos for job in jobs.ground(photo)],
        "ground, new photo": [job for photo in jobs.photos for job in jobs.ground(photo, new=True)[:3]],
        "search": jobs.search(),
        "facts": jobs.facts(),
    }
    checked = {kind: [(job.send, as_json(job.direct())) for job in some] for kind, some in kinds.items()}
    times: dict[str, list[float]] = {kind: [] for kind in (*MIX, "health check")}
    outcomes: list[str] = []
    memory: dict[int, list[int]] = defaultdict(list)

    def keep_asking(client: httpx.Client, seed: int) -> None:
        chance = random.Random(seed)
        while time.monotonic() < start + seconds:
            [kind] = chance.choices(list(MIX), list(MIX.values()))
            send, expected = chance.choice(checked[kind])
            took, reply = milliseconds(partial(send, client))
            times[kind].append(took)
            right = "right" if reply.json() == expected else "wrong"
            if right == "wrong":
                print(f"{kind}: expected {expected}\nbut got {reply.json()}", file=sys.stderr)
            outcomes.append(right if reply.is_success else f"status {reply.status_code}")

    watcher, *askers = (connect() for _ in range(clients + 1))
    # Start with a full cache, so that any growth is a leak. Other boxes make another entry cheaply.
    for number, photo in enumerate(islice(cycle(jobs.photos), CACHE_ENTRIES), 1):
        fields = {"phrase": "cup", "boxes": f"[[0, 0, {number}, 100]]"}
        watcher.post("/v1/ground", files={"photo": photo}, data=fields).raise_for_status()
    for send, _ in checked["ground, known photo"][::PHRASES]:
        send(watcher)
    start, cpu_before = time.monotonic(), cpu_seconds(process)
    with ThreadPoolExecutor(clients) as pool:
        asking = pool.map(keep_asking, askers, range(clients))
        while (elapsed := time.monotonic() - start) < seconds:
            times["health check"].append(milliseconds(lambda: watcher.get("/healthz").raise_for_status())[0])
            memory[int(10 * elapsed / seconds)].append(process.memory_info().rss)
            time.sleep(0.25)
        list(asking)
    elapsed = time.monotonic() - start
    cores = (cpu_seconds(process) - cpu_before) / elapsed
    print(
        f"{clients} clients, {elapsed:.0f} s: {len(outcomes) / elapsed:.1f} replies/s, {cores:.2f} cores used"
    )
    print(f"replies: {dict(Counter(outcomes))}")
    for kind, taken in times.items():
        p50, p99, most = np.percentile(taken or [0], [50, 99, 100])
        print(f"{kind:22}{len(taken):7,}   p50 {p50:7.1f} ms   p99 {p99:7.1f} ms   max {most:7.1f} ms")
    print("the server's peak MB in each tenth of the run:", *(max(sizes) >> 20 for sizes in memory.values()))
    if set(outcomes) != {"right"}:
        sys.exit("some replies were not right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["overhead", "load"])
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(KBGROUND_HOME=home, KBGROUND_KB="", KBGROUND_API_TOKEN="")
        jobs = Jobs(options.data)
        with server() as (connect, process):
            if options.job == "overhead":
                overhead(jobs, connect(), process)
            else:
                load(jobs, connect, process, options.clients, options.seconds)


if __name__ == "__main__":
    main()
