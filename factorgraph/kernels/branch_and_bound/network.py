"""What is left to decide at a node of the search."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.jit import viewing
from factorgraph.util.arrays import Floats, Ints


class Network(NamedTuple):
    """A graph with a message on each edge.

    A message is added to its table and taken from its variable. That changes no assignment's score,
    so whatever the messages are, the peaks of all tables and variables add up to an upper bound.
    The tables themselves never hold the messages, and so keep their precision.

    The graph at the root of a search has neither messages nor adjacency. A reduced one has both.
    Its scopes are in rising order and have at least two variables, and its tables lie end to end,
    with one more entry in `starts` for the end of the last.
    """

    graph: FlatGraph
    message_starts: Ints = np.empty(0, np.int64)  # of each edge in `messages`
    messages: Floats = np.empty(0)


@viewing
def message_of(network: Network, edge: int) -> Floats:
    return network.messages[network.message_starts[edge] : network.message_starts[edge + 1]]


@viewing
def table_of(graph: FlatGraph, t: int) -> Floats:
    """A table of a graph whose tables lie end to end."""
    return graph.values[graph.starts[t] : graph.starts[t + 1]]
