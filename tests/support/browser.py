"""Someone who uses the explorer's page, through Playwright."""

import re

import numpy as np
import pytest

SHARES = """(states) => states.map((state) => {
  const width = (part) => state.querySelector(part).width.baseVal.value;
  return width(".bar") / width(".track");
})"""
CELLS = """(rows) => rows.map((row) =>
  [...row.querySelectorAll(".key span, th:not(.key), td")].map((cell) => cell.textContent))"""


class User:
    def __init__(self, page):
        self.page = page

    def waited(self):
        self.page.locator('.explorer[aria-busy="false"]').wait_for()
        return self

    def variable(self, name):
        return self.page.locator(f'[data-name="{name}"]')

    def click(self, name, text):
        self.variable(name).get_by_text(text, exact=True).first.click()
        self.waited()

    def press(self, title):
        self.page.get_by_role("button", name=title, exact=True).click()
        self.waited()

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.waited()

    def reads(self, selector):
        return self.page.locator(selector).inner_text()

    def rows(self):
        return self.page.locator(".explorer aside tr:visible").evaluate_all(CELLS)

    def find(self, name):
        self.page.get_by_role("combobox").fill(name)
        self.keys("Enter")

    def spot(self, locator):
        """The middle of it, on the screen."""
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click_at(self, spot):
        self.page.mouse.click(*spot)
        self.waited()

    def findings(self):
        return self.page.locator(".chip:not(.retracted)").all_text_contents()

    def marked(self, mark):
        return self.page.locator(f".variable.{mark}").evaluate_all(
            "all => all.map(v => v.dataset.name)"
        )

    def saves(self, title):
        self.page.get_by_text("Save", exact=True).click()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=title).click()
        return download.value

    def assert_shows(self, posterior):
        expected = np.concatenate([np.asarray(table) for table in posterior.marginals().values()])
        np.testing.assert_allclose(
            self.page.locator(".state").evaluate_all(SHARES), expected, atol=1e-3
        )
        log_z = re.match(r"log Z = (\S+)", self.reads(".log-z").replace("\N{MINUS SIGN}", "-"))
        assert float(log_z[1]) == pytest.approx(posterior.log_z(), abs=1e-6)
