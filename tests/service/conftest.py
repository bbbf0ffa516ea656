import io
import threading
from contextlib import contextmanager

import httpx
import pytest
from PIL import ExifTags, Image

from kbground.app.service.access import Access
from kbground.app.service.engine import Engine
from kbground.app.service.listening import listen, url_of
from kbground.app.service.server import create_app, create_server
from kbground.grounding import Grounder
from kbground.grounding.grounder import load_tools
from kbground.kg import Concept, Fact, open_store
from kbground.kg.starter import starter_facts, starter_vocabulary


@pytest.fixture(scope="package")
def engine_on():
    """Makes an engine for a store. All share the frozen models."""
    tools = load_tools()
    return lambda store: Engine(Grounder(store, None, tools, None), "fast")


@pytest.fixture(scope="package")
def engine(engine_on, tmp_path_factory):
    """On the starter facts. Do not change its store."""
    with open_store(tmp_path_factory.mktemp("starter")) as store:
        store.add(starter_facts(), starter_vocabulary())
        yield engine_on(store)


@pytest.fixture(scope="package")
def fill_small():
    def fill(store):
        sentences = {
            "spoon": "A spoon stirs tea.",
            "cup": "A cup holds coffee.",
            "saucer": "A saucer catches drips.",
        }
        store.add(
            [Fact(concept=name, sentence=sentence) for name, sentence in sentences.items()],
            [Concept(name=name, visible=True) for name in sentences],
        )
        return store

    return fill


@pytest.fixture
def small_engine(engine_on, fill_small, tmp_path_factory):
    """On three facts, in a store that a test may change."""
    with open_store(tmp_path_factory.mktemp("small")) as store:
        yield engine_on(fill_small(store))


@pytest.fixture(scope="package")
def serving():
    """Runs an engine behind a real server on a loopback port, and yields a client for it."""

    @contextmanager
    def serve(engine, token=None, names=()):
        server = create_server(create_app(engine, Access("127.0.0.1", token, names)))
        with listen("127.0.0.1", 0) as listener:
            thread = threading.Thread(target=server.run, args=([listener],))
            url = url_of(listener)
            thread.start()
            try:
                with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return serve


@pytest.fixture(scope="package")
def client(engine, serving):
    with serving(engine) as client:
        yield client


@pytest.fixture(scope="package")
def photo(coffee):
    """The `files` of a request."""
    return {"photo": ("coffee.jpg", coffee.read_bytes())}


@pytest.fixture(scope="package")
def phone_photos(coffee, tmp_path_factory):
    """The coffee photo as phones save it. Shown upright, each looks the same as the original."""
    from pillow_heif import from_pillow

    folder, upright = tmp_path_factory.mktemp("phone"), Image.open(coffee)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    large = upright.resize((3 * upright.width, 3 * upright.height), Image.Resampling.BICUBIC)
    large.transpose(Image.Transpose.ROTATE_90).save(folder / "rotated.jpg", exif=exif, quality=95)
    heic = io.BytesIO()
    from_pillow(upright).save(heic, quality=80, enc_params={"preset": "ultrafast"})
    (folder / "phone.heic").write_bytes(heic.getvalue())
    return folder
