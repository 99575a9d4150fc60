import threading

import pytest

from factorgraph import models
from factorgraph.viz.explorer.server import Server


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
