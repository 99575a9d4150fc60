"""Large models and start-up. Each is measured in a new process, which this file also is."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import heading, ms, race, row, spread

FIRST_ANSWER = """
import factorgraph as fg
g = fg.FactorGraph()
g.add_variables(list("abcd"), 2)
g.add_factors([list(pair) for pair in ["ab", "bc", "ca", "cd"]], [[1, 2], [3, 0]])
fg.infer(g, {"d": 0}).marginals()
"""


def random_tree(count):
    import numpy as np

    import factorgraph as fg

    rng, names = np.random.default_rng(0), np.arange(count)
    pairs = np.column_stack([rng.integers(names[1:]), names[1:]])
    unary, tables = rng.normal(size=(count, 4)), rng.normal(size=(count - 1, 4, 4))
    start, graph = time.perf_counter(), fg.FactorGraph()
    graph.add_variables(names, 4)
    graph.add_log_factors(names[:, None], unary)
    graph.add_log_factors(pairs, tables)
    del unary, tables
    fg.infer(graph).marginal_array()
    return time.perf_counter() - start


def window_chain(count):
    import numpy as np

    import factorgraph as fg
    from factorgraph.models import linear_chain_window

    rng = np.random.default_rng(0)
    inputs, scorers = rng.normal(size=(count, 8)), {d: rng.normal(size=(8, 4)) for d in (-1, 0, 1)}
    start = time.perf_counter()
    fg.infer(linear_chain_window(inputs, rng.normal(size=(4, 4)), offsets=scorers)).marginal_array()
    return time.perf_counter() - start


def single_calls(count):
    import factorgraph as fg

    graph = fg.FactorGraph()
    graph.add_variables(range(count + 1), 2)
    start = time.perf_counter()
    for i in range(count):
        graph.add_factor([i, i + 1], [[2, 1], [1, 2]])
    return time.perf_counter() - start


def scale():
    """The two sizes take turns."""
    columns = "100,000", "1,000,000", "ratio", "peak memory of the processes"
    heading("Building, planning and all marginals", "model", *columns)
    for work in ("random_tree", "window_chain"):
        peaks = {}

        def run(count, work=work, peaks=peaks):
            seconds, peaks[count] = in_a_process(work, count)
            return seconds

        result = race(partial(run, 10**5), partial(run, 10**6), rounds=5)
        row(work.replace("_", " "), *result.cells(), " and ".join(peaks.values()))
    seconds, peaks = zip(*(in_a_process("single_calls", 10**5) for _ in range(3)), strict=True)
    row("single calls", ms(statistics.median(seconds)), "", "", peaks[0])


def in_a_process(work, count):
    seconds, kilobytes = subprocess.check_output(
        [sys.executable, __file__, work, str(count)]
    ).split()
    return float(seconds), f"{int(kilobytes) / 1024:.0f} MiB"


def process_seconds(code, cache, compiles=""):
    environment = {"NUMBA_CACHE_DIR": cache, "FACTORGRAPH_ALWAYS_COMPILE": compiles}
    command, start = [sys.executable, "-c", code], time.perf_counter()
    subprocess.check_output(command, env=os.environ | environment | {"MPLBACKEND": "Agg"})
    return time.perf_counter() - start


def startup():
    columns = "empty cache", "made to compile", "warm cache"
    heading("A new process, Python's own start included", "work", *columns)
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    for work, code in {
        "import": "import factorgraph",
        "marginals on a cycle": FIRST_ANSWER,
        "the README's first model, with its picture": readme.split("```python")[1].split("```")[0],
    }.items():
        empty = []
        for _ in range(5):
            with tempfile.TemporaryDirectory() as cache:
                empty.append(process_seconds(code, cache))
        with tempfile.TemporaryDirectory() as cache:
            compiling = process_seconds(code, cache, compiles="1")
            warm = [process_seconds(code, cache) for _ in range(5)]
        row(work, spread(empty, ms), ms(compiling), spread(warm, ms))


if __name__ == "__main__":
    work = {each.__name__: each for each in (random_tree, window_chain, single_calls)}[sys.argv[1]]
    work(100)
    print(
        work(int(sys.argv[2])),
        re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0],
    )
