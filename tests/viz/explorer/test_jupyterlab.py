"""The widget in a real JupyterLab, which runs on the loopback for the length of the test."""

import json
import os
import subprocess
import sys
import time

import pytest

import factorgraph as fg
from support import ROOT, needs_program
from support.browser import User
from support.scenes import window

pytestmark = [pytest.mark.heavy, needs_program("chromium")]

CELLS = [
    "from factorgraph import viz\n"
    "from support.scenes import window\n"
    "(explorer := viz.explore(window(4, split=True)))",
    "print('clicked', explorer.evidence)",
]


@pytest.fixture
def address(tmp_path):
    """Of a notebook, in a JupyterLab that reads no settings of the user's and fetches no news."""
    pytest.importorskip("jupyterlab")
    pytest.importorskip("anywidget")
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [blank | {"id": f"c{i}", "source": text} for i, text in enumerate(CELLS)],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    (tmp_path / "a.ipynb").write_text(json.dumps(notebook))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = os.environ | {name: str(tmp_path / name) for name in folders}
    flags = [
        *["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"],
        *["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"],
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [sys.executable, "-m", "jupyterlab", *flags]
    with subprocess.Popen(
        command, cwd=tmp_path, env=env | {"PYTHONPATH": str(ROOT / "tests")}
    ) as server:
        try:
            # It writes the page that opens it after the file that describes it.
            while not any((tmp_path / "JUPYTER_RUNTIME_DIR").glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            (described,) = (tmp_path / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
            about = json.loads(described.read_text())
            yield f"{about['url']}lab/tree/a.ipynb?token={about['token']}"
        finally:
            server.terminate()


def test_a_window_chain_is_clicked_in_a_notebook_and_a_later_cell_reads_that(browser, address):
    page, graph = browser.new_page(viewport={"width": 1400, "height": 1100}), window(4, split=True)
    page.set_default_timeout(180_000)
    page.goto(address)
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-Cell .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    user, label = User(page).waited(), graph.variables["y2"].states[1]
    spot = user.spot(user.variable("y2").locator(".state").nth(1))
    for expected in ([f"y2 = {label}"], [], [f"y2 = {label}"]):
        user.click_at(spot)
        assert user.findings() == expected
    user.assert_shows(fg.infer(graph, {"y2": label}))
    assert [row[0] for row in user.rows()] == ["term", "offset -1", "offset 0", "offset +1", "sum"]
    user.keys("ArrowRight", "Enter")  # JupyterLab would take these for its own.
    assert (len(user.findings()), page.locator(".jp-Cell").count()) == (2, 2)
    user.keys("Enter")
    user.press("How it is worked out")
    assert page.locator(".explorer h2:visible").inner_text() == "The marginal of y3"
    page.locator(".jp-Cell .cm-content").last.click()
    page.keyboard.press("Control+Enter")
    assert page.get_by_text("clicked {").inner_text().strip() == f"clicked {{'y2': {label!r}}}"
    page.close()
