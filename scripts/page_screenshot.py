"""Take the documentation's picture of the web page from a running `kbground serve`. Needs chromium on PATH.

python scripts/page_screenshot.py [URL]
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "page.png"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 820}, reduced_motion="reduce")
    page.goto(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000")
    page.get_by_role("button", name="Try an example").click()
    page.locator(".verdict").wait_for()
    page.locator("#counts").click()  # Takes the focus ring and the pointer off the form and the boxes.
    picture = Image.open(io.BytesIO(page.locator("body").screenshot())).convert("RGB")
    left, top, width, height = page.locator("#photo").bounding_box().values()

# 256 colours keep the file small. Dithering suits the photo, but would speckle the flat panels.
small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
photo = picture.crop((left, top, left + width, top + height)).quantize(palette=small)
small.paste(photo, (round(left), round(top)))
small.save(PICTURE, optimize=True)
