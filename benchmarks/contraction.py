"""log Z of wide models: beside cotengra on BLAS, with neither side's planning, and from scratch."""

from functools import partial

import cotengra
import numpy as np
from common import DATA, check_close, heading, ms, race, row, spread, timed, turn
from loopy import as_graph, grid
from threadpoolctl import threadpool_limits

import factorgraph as fg

UAI = ["DBN_11", "Grids_11", "ObjectDetection_11"]


def peer_ways(graph, order):
    """Functions that give log Z: on our order and on its own greedy path, each improved by it."""
    symbol = {name: cotengra.get_symbol(i) for i, name in enumerate(graph.variables)}
    sizes = {symbol[name]: len(each.states) for name, each in graph.variables.items()}
    inputs = [tuple(symbol[name] for name in factor.scope) for factor in graph.factors]
    shifts = [np.log(np.exp(factor.log_table).mean()) for factor in graph.factors]
    arrays = [np.exp(f.log_table - shift) for f, shift in zip(graph.factors, shifts, strict=True)]
    greedy = cotengra.RandomGreedyOptimizer(max_repeats=16, parallel=False, seed=0)
    edges = [symbol[name] for name in order]
    trees = [
        cotengra.ContractionTree.from_path(inputs, (), sizes, edge_path=edges, autocomplete=True),
        greedy.search(inputs, (), sizes),
    ]
    trees += [tree.subtree_reconfigure(minimize="combo", maxiter=100) for tree in trees]
    least = min(tree.combo_cost() for tree in trees)

    def log_z(contract, threads, _):
        with threadpool_limits(threads):
            return np.log(contract(*arrays)) + sum(shifts)

    promising = [tree.get_contractor() for tree in trees if tree.combo_cost() < 2 * least]
    return [partial(log_z, contract, threads) for contract in promising for threads in (1, 2)]


def compare_on(name, graph):
    plan = fg.plan(graph, query="log_z")

    def ours(_):
        return plan.infer().log_z()

    peer = min(peer_ways(graph, plan.order), key=lambda way: timed(way, None)[0])
    check_close(ours(None), peer(None), 1e-8, name)
    row(name, *race(turn(ours), turn(peer), rounds=5).cells())


def from_scratch(name, path, expected):
    seconds = []
    for _ in range(3):
        posterior = fg.infer(fg.read(path))
        elapsed, log_z = timed(posterior.log_z)
        check_close(log_z, expected, 1e-6, name)
        seconds.append(elapsed)
    row(name, posterior.engine, spread(seconds, ms))


def contraction():
    heading("log Z, the plan or path given", "model", "factorgraph", "cotengra", "ratio")
    for name in UAI:
        compare_on(name, fg.read(DATA / "uai2014" / f"{name}.uai.gz"))
    compare_on("24 x 24 grid", as_graph(*grid(24, 2)))
    heading("log Z with default settings, planning included", "model", "engine", "time")
    from_scratch("1aie", DATA / "anytime" / "logZ" / "1aie.uai.gz", 6.544080)
