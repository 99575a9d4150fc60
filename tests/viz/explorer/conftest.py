import shutil
import threading

import pytest

from factorgraph import models
from factorgraph.viz.explorer.server import Server
from support.browser import User


@pytest.fixture
def lawn():
    """The lawn is wet exactly if it rained or the sprinkler ran."""
    return models.bayesian_network(
        dict.fromkeys(["rain", "sprinkler", "wet", "slip"], ("no", "yes")),
        {
            "rain": ([], [0.8, 0.2]),
            "sprinkler": (["rain"], [[0.6, 0.4], [0.99, 0.01]]),
            "wet": (["rain", "sprinkler"], [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]),
            "slip": (["wet"], [[0.9997, 0.0003], [0.7, 0.3]]),
        },
    )


@pytest.fixture
def serve():
    servers = []

    def start(explorer):
        servers.append(server := Server(explorer._session, 0))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens an address. The page must then raise no error, and ask for nothing else."""
    pages, faults = [], []

    def open_(url, width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 750}, **options)
        page.set_default_timeout(180_000)  # with no built kernels, a first click compiles them
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        return User(page).waited()

    yield open_
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def explore(visit, serve):
    return lambda explorer, **options: visit(serve(explorer).url, **options)
