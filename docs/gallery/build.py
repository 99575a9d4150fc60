"""Rebuild the gallery's pictures by running the code in gallery.md: python docs/gallery/build.py"""

import contextlib
import io
import re
import shutil
import threading
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from playwright.sync_api import sync_playwright

from factorgraph import viz
from factorgraph.viz.explorer.server import Server

FOLDER = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"```python\n(.*?)```\s*(?:!\[[^]]*]\(gallery/([\w-]+\.png)\))?", re.DOTALL)
WIDEST = 1500  # pixels


def save(figure, path):
    dpi = min(130, WIDEST / figure.get_figwidth())
    figure.savefig(buffer := io.BytesIO(), dpi=dpi, bbox_inches="tight", pad_inches=0.05)
    write(buffer, path)


def write(buffer, path):
    """With a palette, which makes the file a third of the size."""
    with Image.open(buffer) as image:
        image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def photograph_the_explorer(network, path):
    with Server(viz.explore(network)._session, 0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 580}, device_scale_factor=1.3)
        page.goto(server.url)
        for name in ("late", "dim lights"):
            page.locator(f'[data-name="{name}"]').get_by_text("yes").click()
        page.locator('[data-name="flat battery"] .name').click()
        page.locator('[aria-busy="false"]').wait_for()
        write(io.BytesIO(page.screenshot()), path)
        server.shutdown()


def main():
    plt.switch_backend("agg")
    names = {}
    for code, picture in EXAMPLE.findall((FOLDER.parent / "gallery.md").read_text("utf-8")):
        with contextlib.chdir(FOLDER):  # animations save themselves
            exec(code, names)
        if picture:
            save(plt.gcf(), FOLDER / picture)
            print(picture)
        plt.close("all")
    photograph_the_explorer(names["network"], FOLDER / "explorer.png")


if __name__ == "__main__":
    main()
