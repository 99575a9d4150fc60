"""Fifty flooding sweeps on grids with full pairwise tables, beside PGMax."""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import check_close, heading, race, row, turn, turns_of

import factorgraph as fg

HERE = Path(__file__).resolve().parent


def peer_python():
    """PGMax needs an old JAX, so it gets an environment of its own, made on first use."""
    if "PGMAX_PYTHON" in os.environ:
        return os.environ["PGMAX_PYTHON"]
    python = HERE.parent / ".venv-pgmax" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    pins = ["pgmax==0.6.1", "jax==0.4.30", "jaxlib==0.4.30"]
    subprocess.run([python, "-m", "pip", "install", "-q", *pins], check=True)
    return python


def grid(side, states):
    rng, cells = np.random.default_rng(0), np.arange(side * side).reshape(side, side)
    neighbours = [(cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:])]
    pairs = np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in neighbours])
    return (
        pairs,
        rng.normal(size=(side * side, states)),
        0.5 * rng.normal(size=(len(pairs), states, states)),
    )


def as_graph(pairs, unary, tables):
    graph, names = fg.FactorGraph(), np.arange(len(unary))
    graph.add_variables(names, unary.shape[1])
    graph.add_log_factors(names[:, None], unary)
    graph.add_log_factors(pairs, tables)
    return graph


def compare_on(side, states):
    pairs, unary, tables = grid(side, states)
    graph = as_graph(pairs, unary, tables)
    plan = fg.plan(graph, engine="loopy", max_sweeps=50, tolerance=0, damping=0.5)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "problem.npz"), pairs=pairs, unary=unary, tables=tables)
        with turns_of([peer_python(), HERE / "pgmax_peer.py", folder]) as their_turn:
            result = race(turn(lambda _: plan.infer().marginal_array()), their_turn, rounds=5)
        marginals = np.load(Path(folder, "marginals.npy"))
    check_close(plan.infer().marginal_array(), marginals, 1e-3, "loopy")
    row(f"{side} x {side}, {states} states", *result.cells())


def loopy():
    heading("50 loopy sweeps", "grid", "factorgraph", "PGMax", "ratio")
    with warnings.catch_warnings(action="ignore", category=fg.FactorGraphWarning):
        compare_on(300, 2)
        compare_on(100, 16)
