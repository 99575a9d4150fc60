"""Large models. Each is measured in a new process, which this file also is."""

import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from common import heading, ms, race, row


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
    """The two sizes take turns.

    A virtual machine's host may take back pages that lie free for a few seconds. The larger size
    then pays to have them backed again, so its time depends on what ran just before.
    """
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


if __name__ == "__main__":
    work = {each.__name__: each for each in (random_tree, window_chain, single_calls)}[sys.argv[1]]
    work(100)
    print(
        work(int(sys.argv[2])),
        re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0],
    )
