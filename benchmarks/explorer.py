"""How long a user of `factorgraph explore` waits, in Chromium. There is no peer to compare with."""

import shutil
import subprocess
import sys
import time

from common import DATA, heading, ms, row, spread
from playwright.sync_api import sync_playwright

ROUNDS, CLICKS = 5, 10

# From the click until the frame after the one that has the new bars.
CLICK = """async (state) => {
  const root = state.closest(".explorer");
  const frame = () => new Promise(requestAnimationFrame);
  const start = performance.now();
  state.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  while (root.getAttribute("aria-busy") === "true") await frame();
  await frame();
  return (performance.now() - start) / 1000;
}"""
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def visit(browser, name):
    """Seconds from the command's start to the picture, and for each click."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    command = [sys.executable, "-m", "factorgraph", "explore", "--no-browser"]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, DATA / "bnlearn" / f"{name}.bif.gz"], stdout=subprocess.PIPE
    ) as server:
        try:
            page.goto(server.stdout.readline().split()[-1].decode())
            page.locator('.explorer[aria-busy="false"] .variable').first.wait_for()
            page.evaluate(PAINTED)
            first = time.perf_counter() - start
            clicks = []
            variables = page.locator(".variable")
            for i in range(CLICKS):
                variable = variables.nth(i * variables.count() // CLICKS)
                page.get_by_role("combobox").fill(variable.get_attribute("data-name"))
                page.keyboard.press("Enter")
                page.wait_for_timeout(200)
                clicks.append(variable.locator(".state.best").evaluate(CLICK))
            if page.locator(".chip").count() != CLICKS:
                raise SystemExit("a click observed nothing")
        finally:
            server.terminate()
            page.close()
    return first, clicks


def explorer():
    heading("The explorer", "network", "first picture", "from a click to new bars")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in ("alarm", "munin2"):
            visit(browser, name)  # a warm-up
            firsts, clicks = zip(*(visit(browser, name) for _ in range(ROUNDS)), strict=True)
            row(name, spread(firsts, ms), spread([each for some in clicks for each in some], ms))
