"""Elimination orders for the UAI 2014 models: the greedy heuristics alone, and with refinement."""

import statistics
import time
from typing import NamedTuple

from common import heading, ms, row, times
from reach import NAMES, load

from factorgraph.graph.evidence import as_evidence
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.pruning import pruned_by


class Found(NamedTuple):
    width: int
    cells: float
    seconds: float


def pruned_model(name):
    """Without the states that its evidence and its zeros rule out, as `fg.infer` plans it."""
    graph, evidence = load(name)
    frozen = frozen_graph(graph)
    return pruned_by(frozen, as_evidence(frozen, evidence)).arc_consistent()


def found_by(strategy, pruned):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        order = find_order(pruned, strategy)
        seconds.append(time.perf_counter() - start)
    buckets = Buckets(pruned, order)
    return Found(buckets.width, buckets.cells.sum(), statistics.median(seconds))


def orders():
    heading(
        "Orders: greedy alone, and refined",
        "model",
        "width, greedy",
        "width, refined",
        "cells, greedy",
        "cells, refined",
        "gain",
        "search, greedy",
        "search, refined",
    )
    gains = {}
    for name in NAMES:
        pruned = pruned_model(name)
        greedy = found_by(Strategy(refines=False), pruned)
        refined = found_by(Strategy(), pruned)
        gain = greedy.cells / refined.cells
        gains.setdefault(name.split("_")[0], []).append(gain)
        cells = f"{greedy.cells:.2e}", f"{refined.cells:.2e}", times(gain)
        row(name, greedy.width, refined.width, *cells, ms(greedy.seconds), ms(refined.seconds))

    heading("The gain in cells", "family", "models", "geometric mean", "least", "most")
    gains["all"] = [gain for family in gains.values() for gain in family]
    for family, each in gains.items():
        summary = statistics.geometric_mean(each), min(each), max(each)
        row(family, len(each), *(f"{gain:.2f}x" for gain in summary))
