"""The memory of plan and query together, against the prediction. Each runs in a new process."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from common import heading, row
from growth import MIB, chain, pairwise, resident

import factorgraph as fg
from factorgraph import models
from factorgraph.inference.refusals import planner_of


def tree(count):
    children = np.arange(1, count)
    return pairwise(count, np.column_stack([(children - 1) // 3, children]))


def triples(count):
    graph = fg.FactorGraph()
    graph.add_variables(range(count), 2)
    tables = np.random.default_rng(0).random((count - 2, 2, 2, 2))
    graph.add_factors(np.arange(count - 2)[:, None] + np.arange(3), tables)
    return graph


def strip(rows):
    return lambda count: models.ising((rows, count // rows), 0.3, 0.1)


CASES = [
    ("a chain", chain, "chain", 500_000),
    ("a tree", tree, "tree", 500_000),
    ("a ladder", strip(2), "loopy", 100_000),
    ("a chain", chain, "shafer-shenoy", 100_000),
    ("a tree", tree, "hugin", 100_000),
    ("a ladder", strip(2), "shafer-shenoy", 100_000),
    ("a ladder", strip(2), "hugin", 100_000),
    ("overlapping triples", triples, "shafer-shenoy", 100_000),
    ("a strip 6 wide", strip(6), "shafer-shenoy", 60_000),
    ("a strip 6 wide", strip(6), "hugin", 60_000),
]


def measure(build, engine, count):
    fg.infer(build(60), engine=engine).marginals()
    graph = build(count)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    posterior = fg.infer(graph, engine=engine)
    posterior.marginals()
    predicted = posterior.plan.peak_bytes + planner_of(posterior.plan).own.plan_bytes
    print(predicted / MIB, resident("VmHWM") - before)


def plan_memory():
    heading("Plan and marginals", "graph", "variables", "engine", "predicted", "measured")
    for number, (title, _, engine, count) in enumerate(CASES):
        sizes = subprocess.check_output([sys.executable, __file__, str(number)]).split()
        row(title, f"{count:,}", engine, *(f"{float(size):.0f} MiB" for size in sizes))


if __name__ == "__main__":
    measure(*CASES[int(sys.argv[1])][1:])
