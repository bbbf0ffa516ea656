"""Wall seconds and peak memory of every kbground command, in a new process, on a small and a large input.

python benchmarks/commands.py LARGE-KB [DATA] [--only search ingest ...] [--sizes small]

LARGE-KB is a folder, as `benchmarks/ingestion.py --kb` makes. Its search index and Cypher file are built if
it lacks them, and its facts are left alone. Building those is timed on 100,000 facts, to keep the run short.
"""

import argparse
import gzip
import http.client
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from kbground.kg.paths import cache_dir, data_dir

EXAMPLE = Path(__file__).parent.parent / "examples/coffee.jpg"
SENTENCES = 100_000
SIZES = ("small", "large")


class Row(NamedTuple):
    """`{name}` is a property of `Inputs`, and `{0}` and so on are a size's values, which follow its label."""

    title: str
    command: str
    small: tuple[str, ...]
    large: tuple[str, ...]
    before: tuple[str, ...] = ()
    """Commands that are run first, and not timed."""
    empty_cache: bool = False


KBS = ("starter facts", "{starter}"), ("{large_size} facts", "{large}")
COPIES = ("starter facts", "{starter_copy}"), ("{large_size} facts", "{large_copy}")
UNINDEXED = ("starter facts", "starter"), (f"{SENTENCES:,} facts", "facts {sentences}")
CASES = ("10 cases", "{few_cases}"), ("300 cases", "{many_cases}")
SEARCH = "search 'what keeps food cold' --kb {0}"
GROUND = "ground {1} 'something to stir with' --kb {0}"
CYPHER = """cypher "MATCH (f:Fact)-[:ABOUT]->(:Concept {{name: 'spoon'}}) RETURN f.sentence" --kb """
ADD, FORGET, INDEX = "ingest facts {one_fact} --kb {0}", "forget {fact_id} --kb {0}", "index --kb {0}"
WARM_UP = GROUND.replace("{1}", "{example}")
EVAL = "eval {0} --candidates detected"
PHOTOS = (
    ("starter facts, 0.2 MP", "{starter}", "{photo}"),
    ("{large_size} facts, 48 MP", "{large}", "{huge_photo}"),
)

ROWS = [
    Row("ground, new photo", GROUND, *PHOTOS, (WARM_UP,)),
    Row("ground, known photo", GROUND, *PHOTOS, (GROUND,)),
    Row("search", SEARCH, *KBS, (SEARCH,)),
    Row("index, nothing cached", "index --kb {new}", *UNINDEXED, ("ingest {0} --kb {new}",), True),
    Row("index, after adding a fact", INDEX, *COPIES, (INDEX, ADD)),
    Row("index, after forgetting a fact", INDEX, *COPIES, (INDEX, FORGET)),
    Row(
        "eval-retrieval",
        "eval-retrieval {1} --kb {0}",
        ("starter facts, 10 queries", "{starter}", "{few_queries}"),
        ("{large_size} facts, 200 queries", "{large}", "{many_queries}"),
        (SEARCH,),
    ),
    Row("forget", FORGET, *COPIES),
    Row("ingest starter", "ingest starter --kb {0}", ("into a new folder", "{new}"), COPIES[1]),
    Row("ingest facts, adding one", ADD, *COPIES),
    Row(
        "ingest facts",
        "ingest facts {0} --kb {new}",
        ("1 row", "{one_fact}"),
        (f"{SENTENCES:,} rows", "{sentences}"),
    ),
    *(
        Row(
            f"ingest {source}",
            f"ingest {source} {{0}} --kb {{new}} --json",
            ("{added}", small),
            ("{added}", large),
        )
        for source, small, large in [
            ("conceptnet", "{conceptnet}/assertions-native-sample.csv", "{conceptnet}/assertions-en.csv.gz"),
            ("webchild", "{webchild}/webchild_partof_physical.sample.txt", "{webchild}"),
            ("wikipedia", "{wikipedia}/dump-sample.xml.bz2", "{wikipedia}/simple-articles.jsonl.gz"),
            ("kbref", "{data}/kbref-layout", "{large_kbref}"),
        ]
    ),
    Row("facts", "facts spoon --kb {0}", *KBS),
    Row("path", "path spoon giraffe --kb {0}", *KBS),
    Row("stats", "stats --kb {0}", *KBS),
    Row("cypher", CYPHER + "{0}", *KBS, (CYPHER + "{0}",)),
    Row("cypher, first after a change", CYPHER + "{new}", *UNINDEXED, ("ingest {0} --kb {new}",)),
    Row("export, two steps", "export person --depth 2 -o {new}.png --kb {0}", *KBS),
    Row("copy", "copy {0} {new}", *KBS),
    Row("features", "features {0}", ("2 photos", "{few_photos}"), ("60 photos", "{many_photos}"), (), True),
    Row("predict, known photos", "predict {0} --candidates detected --out {new}", *CASES, (EVAL,)),
    Row("eval, known photos", EVAL, *CASES, (EVAL,)),
    Row("train, one epoch", "train {0} --epochs 1 --out {new}", *CASES, ("features {0}",)),
    Row("serve, until it answers", "serve --port 0 --kb {0}", *KBS, (SEARCH, WARM_UP)),
]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Peak resident memory. It is no less than that of the measuring process."""
    output: str


def measure(arguments: Sequence[object], **environment: str) -> Usage:
    """Run the command to its end; `serve` is stopped once it has answered."""
    command = [str(Path(sys.executable).with_name("kbground")), *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        with subprocess.Popen(
            command, stdout=output, stderr=subprocess.PIPE, text=True, env=os.environ | environment
        ) as job:
            messages, answered = "", None
            for line in job.stderr or ():
                messages += line
                if address := re.match(r"Serving .* at http://(\S+)", line):
                    try:
                        client = http.client.HTTPConnection(address[1].rstrip("/"))
                        client.request("GET", "/healthz")
                        client.getresponse().read()
                        answered = time.perf_counter()
                    finally:
                        job.terminate()
            _, status, used = os.wait4(job.pid, 0)
        seconds = (answered or time.perf_counter()) - started
        # `ground` exits with 1 if nothing fits.
        if not answered and os.waitstatus_to_exitcode(status) not in (0, int(arguments[0] == "ground")):
            sys.exit(f"{shlex.join(command)} failed:\n{messages}")
        output.seek(0)
        megabytes = used.ru_maxrss * (1e-6 if sys.platform == "darwin" else 1.024e-3)
        return Usage(seconds, used.ru_utime + used.ru_stime, megabytes, output.read())


class Inputs:
    """The inputs of one measurement, each made on first use in a scratch folder."""

    def __init__(self, large: Path, data: Path, scratch: Path) -> None:
        self.large, self.data, self.scratch = large, data.absolute(), scratch
        self.example, self.starter, self.new = EXAMPLE, data_dir() / "kb", scratch / "new"
        self.conceptnet, self.webchild, self.wikipedia = (
            self.data / "knowledge" / source for source in ("conceptnet", "webchild", "wikipedia")
        )

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)

    def _json(self, *arguments: object) -> Any:
        return json.loads(measure([*arguments, "--json"]).output)

    def _lines(self, name: str, records: Sequence[object]) -> Path:
        path = self.scratch / f"{name}.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        return path

    def _copy(self, kb: Path) -> Path:
        measure(["index", "--kb", kb])
        return shutil.copytree(kb, self.scratch / "copy", ignore=shutil.ignore_patterns("cypher"))

    def _photo(self, width: int, height: int) -> Path:
        """Noise makes it new to the cache. Another process draws it, to keep this one small."""
        program = (
            "import os, sys; from PIL import Image; photo = Image.open(sys.argv[1]);"
            "photo.paste(Image.frombytes('RGB', (8, 8), os.urandom(192)));"
            f"photo.resize(({width}, {height})).save(sys.argv[2])"
        )
        subprocess.run(
            [sys.executable, "-c", program, EXAMPLE, path := self.scratch / "photo.jpg"], check=True
        )
        return path

    def _cases(self, name: str, count: int) -> Path:
        with (self.data / f"grounding/{name}.train.jsonl").open(encoding="utf-8") as lines:
            cases = [json.loads(line) for line in islice(lines, count)]
        # A scene has no phrase, and `features` reads none.
        photos = self.data / "grounding"
        return self._lines(
            name, [{"expression": "it"} | c | {"image": str(photos / c["image"])} for c in cases]
        )

    def _queries(self, count: int) -> Path:
        """Real questions. Their answers do not affect the time."""
        with (self.data / "knowledge/retrieval/openbookqa.train.jsonl").open(encoding="utf-8") as lines:
            return self._lines(
                "queries", [json.loads(line) | {"fact": self.fact_id} for line in islice(lines, count)]
            )

    @cached_property
    def sentences(self) -> Path:
        facts: dict[str, str] = {}
        with gzip.open(self.wikipedia / "simple-articles.jsonl.gz") as lines:
            for article in map(json.loads, lines):
                facts |= dict.fromkeys(
                    re.findall(r"[A-Z][^.\n]{20,200}\.", article["text"])[:20], article["title"]
                )
                if len(facts) >= SENTENCES:
                    break
        return self._lines(
            "facts", [{"sentence": s, "concept": c} for s, c in islice(facts.items(), SENTENCES)]
        )

    @cached_property
    def large_kbref(self) -> Path:
        """The sample's facts again under further categories, up to the release's 1,805."""
        (folder := self.scratch / "kbref").mkdir()
        for name in ("Wikipedia.json", "ConceptNet.json", "WebChild.json"):
            texts = json.loads((self.data / "kbref-layout" / name).read_bytes())
            copies = ((f"kind{copy} {key}", text) for copy in range(1805) for key, text in texts.items())
            (folder / name).write_text(json.dumps(dict(islice(copies, 1805))), encoding="utf-8")
        return folder

    starter_copy = cached_property(lambda self: self._copy(self.starter))
    large_copy = cached_property(lambda self: self._copy(self.large))
    large_size = cached_property(lambda self: f"{self._json('stats', '--kb', self.large)['facts']:,}")
    fact_id = cached_property(lambda self: self._json("facts", "spoon", "--kb", self.starter)[0]["id"])
    one_fact = cached_property(
        lambda self: self._lines("fact", [{"concept": "tamper", "sentence": "It presses coffee."}])
    )
    photo = cached_property(lambda self: self._photo(600, 400))
    huge_photo = cached_property(lambda self: self._photo(8000, 6000))
    few_cases = cached_property(lambda self: self._cases("needs", 10))
    many_cases = cached_property(lambda self: self._cases("needs", 300))
    few_photos = cached_property(lambda self: self._cases("scenes", 2))
    many_photos = cached_property(lambda self: self._cases("scenes", 60))
    few_queries = cached_property(lambda self: self._queries(10))
    many_queries = cached_property(lambda self: self._queries(200))


def cells(row: Row, size: str, inputs: Inputs) -> str:
    label, *values = getattr(row, size)

    def arguments(command: str) -> list[str]:
        filled = re.sub(r"\{(\d)\}", lambda place: values[int(place[1])], command)
        return [word.format_map(inputs) for word in shlex.split(filled)]

    for command in row.before:
        measure(arguments(command))
    cache = {}
    if row.empty_cache:
        (inputs.scratch / "models").symlink_to(cache_dir().absolute() / "models")
        cache = {"KBGROUND_CACHE": str(inputs.scratch)}
    timed = arguments(row.command)
    os.sync()  # Else the command shares the disk with the writing of its inputs.
    used = measure(timed, **cache)
    label = f"{json.loads(used.output)['added']:,} facts" if label == "{added}" else label.format_map(inputs)
    return f"{label} | {used.seconds:.1f} | {used.megabytes:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kb", type=Path, help="a large knowledge base that holds the starter facts")
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", default=[""], metavar="TITLE", help="rows whose title starts so")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    options = parser.parse_args()
    rows = [row for row in ROWS if row.title.startswith(tuple(options.only))]
    print("| command |" + "".join(f" {size} input | s | MB |" for size in options.sizes))
    print("| --- |" + " --- | ---: | ---: |" * len(options.sizes))
    with tempfile.TemporaryDirectory() as home:
        os.environ["KBGROUND_HOME"] = home
        os.environ.pop("KBGROUND_KB", None)
        # Making the default knowledge base and preparing the models are not timed.
        measure(["ground", EXAMPLE, "something to stir with"])
        for row in rows:
            measured = []
            for size in options.sizes:
                with tempfile.TemporaryDirectory() as scratch:
                    measured.append(cells(row, size, Inputs(options.kb, options.data, Path(scratch))))
            print(f"| {' | '.join([row.title, *measured])} |", flush=True)


if __name__ == "__main__":
    main()
