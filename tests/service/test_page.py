import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from kbground.app.service.scenes import SceneCache
from kbground.grounding import geometry
from kbground.kg import Fact

pytestmark = pytest.mark.browser
expect.set_options(timeout=40_000)

STIR = "something to stir with"
SPOON = [322, 64, 424, 328]
CHOSEN_BOX = ".box[aria-pressed=true]"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a service's page. The test fails on a script error, a breach of policy or a request elsewhere."""
    page, faults, requested, origins = browser.new_page(reduced_motion="reduce"), [], [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda request: requested.append(request.url))

    def open_page(client, place="/"):
        origins.append(str(client.base_url.join("/")))
        page.goto(str(client.base_url.join(place)))
        return page

    yield open_page
    page.close()
    assert not faults
    assert not [url for url in requested if not url.startswith((*origins, "data:"))]


def ask(page, phrase, photo=None):
    if photo:
        page.locator("#file").set_input_files(photo)
    page.get_by_label("Find", exact=True).fill(phrase)
    page.keyboard.press("Enter")


def drawn_box(page):
    """Where the chosen box lies on the picture, in pixels of the 600 x 400 original."""
    box, picture = page.locator(CHOSEN_BOX).bounding_box(), page.locator("#photo").bounding_box()
    assert picture["width"] / picture["height"] == pytest.approx(1.5, abs=0.01)
    left, top = box["x"] - picture["x"], box["y"] - picture["y"]
    return np.array([left, top, left + box["width"], top + box["height"]]) * 600 / picture["width"]


def test_an_answer_shows_its_box_and_its_reasons(visit, client, engine, coffee):
    page = visit(client)
    ask(page, STIR, coffee)
    best, second, *_ = matches = engine.grounder.ground(coffee, STIR).matches
    expect(page.locator(".verdict h2")).to_contain_text("spoon")
    assert drawn_box(page) == pytest.approx(best.xyxy, abs=1)
    expect(page.locator(".reasons .sentence")).to_have_text([fact.sentence for fact in best.evidence])
    expect(page.locator(".reasons .source").first).to_have_text(best.evidence[0].source)
    expect(page.locator(".reasons .path").first.locator("*")).to_have_text(best.evidence[0].path)
    expect(page.locator(".cues b")).to_have_text(["subject", "location", "context"])
    expect(page.locator(".candidate .name")).to_have_text([match.label for match in matches])
    page.locator(".candidate").nth(1).press("Enter")
    expect(page.locator(".verdict")).to_contain_text("Runner-up")
    assert drawn_box(page) == pytest.approx(second.xyxy, abs=1)


@pytest.mark.parametrize("name", ["rotated.jpg", "phone.heic"])
def test_a_phone_photo_is_shown_upright_under_its_box(visit, client, engine, coffee, phone_photos, name):
    page = visit(client)
    ask(page, "the spoon", phone_photos / name)
    expect(page.locator(".verdict h2")).to_contain_text("spoon")
    scene = engine.grounder.look(phone_photos / name)
    found = np.array(engine.grounder.ground(scene, "the spoon").matches[0].xyxy) * 600 / scene.size[0]
    assert drawn_box(page) == pytest.approx(found, abs=1)
    assert geometry.iou([found], [SPOON])[0, 0] > 0.5
    page.locator("#boxes").evaluate("boxes => boxes.remove()")
    shown = Image.open(io.BytesIO(page.locator("#photo").screenshot()))
    small = [np.asarray(image.convert("L").resize((30, 20))).ravel() for image in (shown, Image.open(coffee))]
    assert np.corrcoef(small)[0, 1] > 0.9


def test_nothing_matches_is_a_state_of_its_own(visit, client, coffee):
    page = visit(client)
    ask(page, "the animal that barks", coffee)
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    expect(page.locator(f"{CHOSEN_BOX}, .verdict")).to_have_count(0)
    page.locator(".candidate").first.click()
    expect(page.locator(".verdict")).to_contain_text("Nearest guess")


@pytest.mark.parametrize(
    "gesture", ["DragEvent('drop', {dataTransfer})", "ClipboardEvent('paste', {clipboardData})"]
)
def test_a_photo_can_be_dropped_or_pasted(visit, client, coffee, gesture):
    page = visit(client)
    page.evaluate(
        f"""(encoded) => {{
            const dataTransfer = new DataTransfer(), clipboardData = dataTransfer;
            dataTransfer.items.add(new File([Uint8Array.fromBase64(encoded)], "mine.jpg"));
            dispatchEvent(new {gesture});
        }}""",
        base64.b64encode(coffee.read_bytes()).decode(),
    )
    expect(page.locator("#photo-name")).to_have_text("mine.jpg · 600 × 400")


def test_loading_and_errors_are_shown(visit, client, coffee):
    page, held = visit(client), []
    page.route("**/v1/photos", lambda route: held.append(route), times=1)
    page.locator("#file").set_input_files(coffee)
    expect(page.get_by_text("Looking at the photo")).to_be_visible()
    while not held:
        page.wait_for_timeout(10)
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.locator("#file").set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"notes"})
    expect(page.get_by_role("alert")).to_contain_text("not an image")


def test_a_photo_that_left_the_cache_is_sent_again(visit, client, engine, monkeypatch):
    page = visit(client)
    page.get_by_role("button", name="Try an example").click()
    expect(page.locator(".verdict h2")).to_contain_text("spoon")
    monkeypatch.setattr(engine, "scenes", SceneCache(engine.grounder, 1 << 26, engine.metrics))
    ask(page, "the animal that barks")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()


def test_search_then_walk_the_graph_by_keyboard(visit, client):
    page = visit(client)
    page.get_by_role("link", name="Search").press("Enter")
    page.get_by_label("Ask").fill("what keeps food cold")
    page.locator("#search-form").get_by_label("Concept").fill("refrigerator")
    page.keyboard.press("Enter")
    page.locator("#hits .fact .chip").first.press("Enter")
    expect(page.locator(".centre")).to_have_text("refrigerator")
    neighbour = page.locator(".branch .chip").first
    name = neighbour.inner_text()
    neighbour.press("Enter")
    expect(page.locator(".centre")).to_contain_text(name)
    page.go_back()
    expect(page.locator(".centre")).to_have_text("refrigerator")
    page.get_by_label("Path to").fill("dog")
    page.keyboard.press("Enter")
    expect(page.locator(".journey .chip").last).to_have_text("dog")


def test_every_cypher_example_gives_rows_and_a_write_is_refused(visit, client):
    page = visit(client, "/#cypher")
    assert page.locator("#examples button").count() > 3
    for example in page.locator("#examples button").all():
        example.click()
        expect(page.locator("#rows")).to_have_attribute("aria-busy", "false")
        assert page.locator("#rows td").count(), example.inner_text()
    page.get_by_label("Cypher query").fill("CREATE (:Concept {name: 'x'})")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("refused")


def test_markup_in_a_fact_is_shown_as_text(visit, serving, small_engine, coffee):
    sentence = "A spoon stirs <img src=x onerror=alert(1)> and <b class=injected>soup</b>."
    markup = {
        "source": "<i class=injected>",
        "relation": "<u class=injected>",
        "object": "<s class=injected>",
    }
    small_engine.store.add([Fact(concept="spoon", sentence=sentence, url="javascript:alert(1)", **markup)])
    with serving(small_engine) as client:
        page = visit(client)
        ask(page, "the spoon that stirs soup", coffee)
        page.locator(".candidate", has_text="spoon").first.click()
        expect(page.locator("#answer")).to_contain_text(sentence)
        for place, outcome in (("/#search?query=soup", "#hits"), ("/#graph?concept=spoon", "#graph")):
            expect(visit(client, place).locator(outcome)).to_contain_text(sentence)
        visit(client, "/#cypher").get_by_role("button", name="Run").click()
        expect(page.get_by_role("cell", name=sentence)).to_be_visible()
        expect(page.locator(".injected, img[src=x], [href^=javascript]")).to_have_count(0)


def test_nothing_overflows_at_phone_width(visit, client):
    page = visit(client)
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("button", name="Try an example").click()
    for place, content in [
        ("/#ground", ".verdict"),
        ("/#search?query=tea", "#hits .fact"),
        ("/#graph?concept=spoon&end=dog", ".branch"),
        ("/#cypher", ".schema"),
    ]:
        expect(visit(client, place).locator(content).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place


def test_the_page_asks_for_the_token(visit, serving, engine):
    with serving(engine, "a-token-only-for-tests") as client:
        page = visit(client, "/#search?query=tea")
        for token, outcome in (("wrong", "That token is wrong."), ("a-token-only-for-tests", "concepts")):
            page.get_by_label("Token", exact=True).fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(outcome).first).to_be_visible()
        expect(page.locator("#hits .fact").first).to_be_visible()


def test_the_api_docs_need_no_other_host(visit, client):
    expect(visit(client, "/docs").get_by_text("Ground Many")).to_be_visible()
