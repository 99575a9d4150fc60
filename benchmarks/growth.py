"""Calls whose time or memory could outgrow their input. Each runs in a new process: this file."""

import gzip
import itertools
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import heading, ms, row

import factorgraph as fg
from factorgraph import models

MIB = 2**20
PAIR = [[2.0, 1.0], [1.0, 2.0]]
PATIENCE = 100  # seconds

# Each case builds its input for a size, and returns the call to measure.


def pairwise(count, pairs, table=PAIR):
    graph = fg.FactorGraph()
    graph.add_variables(range(count), len(table))
    graph.add_factors(pairs, table)
    return graph


def chain(count, table=PAIR):
    return pairwise(count, np.arange(count - 1)[:, None] + [0, 1], table)


def complete(count):
    graph = pairwise(count, np.column_stack(np.triu_indices(count, 1)))
    return lambda: fg.infer(graph).marginals()


def wide_grid(side):
    graph = models.ising((side, side), 0.3, 0.1)
    return lambda: fg.infer(graph).marginals()


def ladder(count, limit, query):
    graph = models.ising((2, count // 2), 0.3, 0.1)
    return lambda: getattr(fg.infer(graph, memory_limit=limit * MIB), query)()


def sparse_rows(count):
    rng = np.random.default_rng(0)
    rows = [dict.fromkeys(rng.integers(2000, size=3).tolist(), 1) for _ in range(count)]
    graph = chain(2000)
    return lambda: fg.plan(graph, memory_limit=64 * MIB).infer_batch(rows).log_z()


def grid(side):
    graph = models.ising((side, side), 0.3, 0.1)
    return lambda: fg.infer(graph, engine="elimination", order=list(graph.variables)).log_z()


def factor_marginals(count):
    graph = chain(count, np.random.default_rng(0).random((40, 40)))
    return lambda: [p.factor_marginal(f) for p in [fg.infer(graph)] for f in graph.factors]


def printed_conflict(count):
    graph = fg.FactorGraph()
    graph.add_variables(range(count), 2)
    fg.constraints.parity(graph, range(count), odd=True)
    try:
        fg.infer(graph, dict.fromkeys(range(count), 0)).marginals()
    except fg.ImpossibleEvidence as error:
        return error.__str__


def groups(count, removing):
    graph = fg.FactorGraph()
    graph.add_variables(range(count + 1), 2)
    added = [graph.add_factors([[i, i + 1]], PAIR) for i in range(count)]
    return partial(graph.remove_factor if removing else fg.infer(graph).expected_counts, added)


def one_pair(count):
    graph = pairwise(count, np.vstack([np.arange(count - 1)[:, None] + [0, 1], [[0, 1]] * count]))
    return fg.infer(graph).entropy


def sequences(count, query, *arguments):
    rng = np.random.default_rng(0)
    unary, lateral = rng.normal(size=(20 * count, 10)), rng.normal(size=(10, 10))
    return lambda: getattr(fg.infer_chain(unary, lateral, [20] * count), query)(*arguments)


def tagger(count, query, *arguments):
    rng = np.random.default_rng(0)
    X = list(rng.normal(size=(count, 20, 10)))
    crf = models.WindowCRF().fit(X[:10], [x.argmax(axis=1).tolist() for x in X[:10]])
    return lambda: getattr(crf, query)(X, *arguments)


def samples(count):
    return partial(fg.infer(chain(30)).sample, count)


def idle_file(count):
    def read():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "idle.net.gz")
            path.write_bytes(packed)
            fg.read(path)

    packed = gzip.compress(b"net {" + b"x=1;" * count + b"}")
    return read


CASES = [  # a title; the case; a size that loads its kernels; its size and other arguments
    ("a complete graph of 1,000 variables", complete, 120, 1000),
    ("the same of 2,000", complete, 120, 2000),
    ("a 1,000 x 1,000 grid", wide_grid, 150, 1000),
    ("a ladder of 100,000 within 128 MiB: marginals", ladder, 100, 10**5, 128, "marginals"),
    ("the same: entropy", ladder, 100, 10**5, 128, "entropy"),
    ("the same within 256 MiB: entropy", ladder, 100, 10**5, 256, "entropy"),
    ("the same within 64 MiB: marginals", ladder, 100, 10**5, 64, "marginals"),
    ("20,000 sparse rows on 2,000 variables within 64 MiB", sparse_rows, 10, 20_000),
    ("log Z of a 24 x 24 grid by elimination", grid, 18, 24),
    ("every factor_marginal of a 40-state chain of 2,500", factor_marginals, 5, 2500),
    ("the same of 2,700", factor_marginals, 5, 2700),
    ("printing the conflict of 1,000 observed bits", printed_conflict, 20, 1000),
    *(
        (f"{title} {count:,} {what}", case, 5, count, *more)
        for title, what, case, *more in [
            ("expected_counts of", "groups", groups, False),
            ("remove_factor of", "groups", groups, True),
            ("entropy with", "factors on one pair", one_pair),
        ]
        for count in (2000, 8000)
    ),
    ("2,000 sequences of 20: map()", sequences, 5, 2000, "map"),
    ("the same: top_k(1)", sequences, 5, 2000, "top_k", 1),
    ("the same: sample(1)", sequences, 5, 2000, "sample", 1),
    ("the same: WindowCRF.predict", tagger, 10, 2000, "predict"),
    ("the same: predict_top_k(1)", tagger, 10, 2000, "predict_top_k", 1),
    ("a million samples of 30 variables", samples, 5, 10**6),
    ("a .net.gz of two million idle attributes", idle_file, 5, 2 * 10**6),
]


def outcome(call):
    try:
        call()
    except (fg.TooExpensive, fg.FormatError):
        return "refused"
    return "answered"


def resident(field):
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(case, small, size, *arguments):
    """Python hears Ctrl-C just when it would hear any signal, so a timer stands in for it."""
    outcome(case(small, *arguments))
    call = case(size, *arguments)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    result = outcome(call)
    signal.setitimer(signal.ITIMER_REAL, 0)
    heard.append(time.perf_counter())
    deaf = max(later - earlier for earlier, later in itertools.pairwise(heard))
    print(result, heard[-1] - heard[0], resident("VmHWM") - before, deaf)


def growth():
    heading("Median (range) of 3", "work", "outcome", "time", "added memory", "deaf to Ctrl-C")
    for number, (title, *_) in enumerate(CASES):
        command = [sys.executable, __file__, str(number)]
        try:
            runs = [subprocess.check_output(command, timeout=PATIENCE).split() for _ in range(3)]
        except subprocess.TimeoutExpired:
            row(title, "stopped", f"over {PATIENCE} s", "", "")
            continue
        seconds, memory, deaf = ([float(run[i]) for run in runs] for i in (1, 2, 3))
        spread = f"{ms(statistics.median(seconds))} ({ms(min(seconds))} to {ms(max(seconds))})"
        row(title, runs[0][0].decode(), spread, f"{max(memory):.0f} MiB", ms(max(deaf)))


if __name__ == "__main__":
    measure(*CASES[int(sys.argv[1])][1:])
