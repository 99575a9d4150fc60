"""How far the dense kernels are from what one core could do at best.

The least time is the longer of two: that of the arithmetic at its peak, and that of the bytes
which must come from or go to main memory, at the speed of a plain copy.
"""

import statistics
import warnings

import numba
import numpy as np
from common import DATA, ROUNDS, heading, ms, row, spread, timed, times
from loopy import as_graph, grid
from networks import load

import factorgraph as fg
from factorgraph.inference.refusals import planner_of
from factorgraph.kernels.simd import WIDTH, fused, splat, total

_TURNS = 2_000_000
_COPIED = np.ones((2, 2**25))  # far more than the caches hold


@numba.njit
def _multiply_and_add(x):
    """Ten sums that don't wait for one another."""
    s, step = splat(x), splat(1.0)
    a, b, c, d, e = s, s + step, s - step, s + s, s * s
    f, g, h, i, j = a + e, b + e, c + e, d + e, e + e
    for _ in range(_TURNS):
        a, b, c, d, e = (
            fused(a, s, s),
            fused(b, s, s),
            fused(c, s, s),
            fused(d, s, s),
            fused(e, s, s),
        )
        f, g, h, i, j = (
            fused(f, s, s),
            fused(g, s, s),
            fused(h, s, s),
            fused(i, s, s),
            fused(j, s, s),
        )
    return total(a + b + c + d + e + f + g + h + i + j)


def peaks():
    """Multiply-adds and bytes in a second."""
    arithmetic = 10 * WIDTH * _TURNS / timed(_multiply_and_add, 0.5)[0]
    return arithmetic, _COPIED.nbytes / timed(np.copyto, *_COPIED)[0]


def tables(plan, ask, whole):
    """A multiply-add for each cell of each step; tables over 16 MB go to memory and back."""
    schedule = planner_of(plan).own.lead.compiled.schedule
    steps = slice(None if whole else schedule.upward)
    cells = schedule.cells[schedule.given :][steps]
    return ask, schedule.scope_cells[schedule.space[steps]].sum(), 16 * cells[cells > 2**21].sum()


def log_z(graph):
    plan = fg.plan(graph, query="log_z", threads=1)
    return tables(plan, lambda: plan.infer().log_z(), whole=False)


def marginals(name):
    graph, _, (case,) = load(name, 1)
    plan = fg.plan(graph, observed=list(case), threads=1)
    return tables(plan, lambda: plan.infer(case).marginals(), whole=True)


def chain(query, length, size):
    """Forward-backward moves five arrays of this size, and Viterbi three. A maximum is no FMA."""
    rng = np.random.default_rng(0)
    passes = fg.infer_chain(
        rng.normal(size=(length, size)), rng.normal(size=(size, size)), threads=1
    )
    arrays = 5 if query == "marginals" else 3
    return getattr(passes, query), 2 * length * size**2, 8 * arrays * length * size


def loopy(side, states):
    """A sweep reads the tables, and reads and writes the messages to variables."""
    pairs, unary, logs = grid(side, states)
    graph = as_graph(pairs, unary, logs)
    plan = fg.plan(graph, engine="loopy", max_sweeps=50, tolerance=0, threads=1)
    moved = logs.nbytes + 32 * len(pairs) * states
    return lambda: plan.infer().log_z(), 50 * 2 * logs.size, 50 * moved


WORK = {
    "tiles: ObjectDetection_11": lambda: log_z(fg.read(DATA / "uai2014/ObjectDetection_11.uai.gz")),
    "blocks: a 24 x 24 grid": lambda: log_z(as_graph(*grid(24, 2))),
    "mid-sized steps: diabetes": lambda: marginals("diabetes"),
    "small steps: munin2": lambda: marginals("munin2"),
    **{
        f"{title}, {size} states": lambda given=(query, length, size): chain(*given)
        for title, query in [("forward-backward", "marginals"), ("Viterbi", "map")]
        for length, size in [(1_000_000, 4), (100_000, 26), (10_000, 128)]
    },
    "loopy, 2 states": lambda: loopy(300, 2),
    "loopy, 16 states": lambda: loopy(100, 16),
}


def limits():
    peaks()
    arithmetic, memory = np.median([peaks() for _ in range(ROUNDS)], axis=0)
    title = f"One core: {arithmetic / 1e9:.0f}e9 multiply-adds or {memory / 1e9:.0f} GB a second"
    heading(title, "kernel", "time", "arithmetic alone", "memory alone", "distance")
    for name, prepare in WORK.items():
        ask, products, moved = prepare()
        with warnings.catch_warnings(action="ignore", category=fg.FactorGraphWarning):
            seconds = [timed(ask)[0] for _ in range(4 if products > 1e9 else 1 + ROUNDS)][1:]
        least = products / arithmetic, moved / memory
        distance = spread([each / max(least) for each in seconds], times)
        shown = (ms(each) if each else "in cache" for each in least)
        row(name, ms(statistics.median(seconds)), *shown, distance)
