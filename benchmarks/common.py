"""Timing and printing that the benchmarks share."""

import contextlib
import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ROUNDS = 7


def median_seconds(function, arguments, budget=1.0):
    """The median time of `function(argument)` after a warm-up: of 3 calls, or more in budget."""
    function(arguments[-1])
    times = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 200):
        argument = arguments[len(times) % len(arguments)]
        start = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Race(NamedTuple):
    """The seconds of each round, in which we and the peer each had one turn."""

    ours: list[float]
    theirs: list[float]

    @property
    def ratios(self):
        return [theirs / ours for ours, theirs in zip(*self, strict=True)]

    def cells(self):
        """Both median times, and the median ratio with its range."""
        return *(ms(statistics.median(seconds)) for seconds in self), spread(self.ratios, times)


def race(our_turn, their_turn, rounds=ROUNDS):
    """Take turns, so that a slow spell of the machine falls on both. A turn returns its seconds."""
    seconds = [(our_turn(), their_turn()) for _ in range(rounds)]
    return Race(*map(list, zip(*seconds, strict=True)))


def turn(function, arguments=(None,), budget=0.1):
    return partial(median_seconds, function, arguments, budget)


@contextlib.contextmanager
def turns_of(command, **environment):
    """A process that answers each line with the seconds of one turn; the first is a warm-up."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:

        def take_turn():
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        take_turn()
        yield take_turn


def geometric_mean(races):
    """Over the races, in each round; then the median of those, with their range."""
    by_round = zip(*(each.ratios for each in races), strict=True)
    return spread(list(map(statistics.geometric_mean, by_round)), times)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def check_close(ours, theirs, tolerance, what):
    gap = np.abs(np.asarray(ours) - np.asarray(theirs)).max()
    if not gap <= tolerance:
        raise SystemExit(f"{what}: the answers differ by {gap:.2g}")


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def spread(values, show):
    return f"{show(statistics.median(values))} ({show(min(values))} to {show(max(values))})"


def times(ratio):
    if ratio < 1:
        return f"{ratio:.2f}x"
    return f"{ratio:.1f}x" if ratio < 100 else f"{ratio:.0f}x"
