"""munin2 on kernels compiled without AVX-512, beside ours with it. Each side runs this file."""

import sys
import tempfile

from common import heading, median_seconds, race, row, turns_of


def narrow():
    heading("All marginals, plan reused", "network", "as compiled here", "for AVX2", "slowdown")
    command = [sys.executable, __file__]
    avx2 = {"NUMBA_CPU_NAME": "x86-64-v3"}
    with (
        tempfile.TemporaryDirectory() as cache,
        turns_of(command) as wide,
        turns_of(command, NUMBA_CACHE_DIR=cache, **avx2) as short,
    ):
        row("munin2", *race(wide, short, rounds=21).cells())


if __name__ == "__main__":
    from networks import load

    import factorgraph as fg

    graph, _, cases = load("munin2", 20)
    plan = fg.plan(graph, observed=list(cases[0]))
    for _ in sys.stdin:
        print(median_seconds(lambda case: plan.infer(case).marginals(), cases, 0.1), flush=True)
