"""How a case is declared, checked and timed."""

import gc
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
from common import Race, check_close, race, timed

from factorgraph.kernels.compilation.loader import Kernel

CASES = {}
TURN = 0.02  # seconds, or one call if that is longer


class Work(NamedTuple):
    """Our call, and that of a peer or a floor. Given a `tolerance`, their answers must agree.

    A peer that `times_itself` returns its seconds before its answer.
    """

    ours: Callable
    beside: str = "floor: our kernels"
    theirs: Callable | None = None
    tolerance: float | None = None
    times_itself: bool = False


def case(title, *inputs):
    """Declare a function that prepares the `Work` for each input."""

    def declare(prepare):
        area = getattr(prepare, "func", prepare).__module__.removeprefix("sweep.")
        for each in inputs:
            shown = f"{each:,}" if isinstance(each, int) else each
            CASES[f"{area}: {title}, {shown}"] = partial(prepare, each)
        return prepare

    return declare


def measure(name, work):
    """The first calls are a warm-up, and their answers are compared."""
    gc.freeze()  # Otherwise a case pays for collections that go through all earlier inputs.
    ours = partial(timed, work.ours)
    seconds, answer = ours()
    rounds = 5 if seconds < 0.05 else 3
    if work.theirs is None:
        pairs = [np.median(repeated(partial(clocked, work.ours)), axis=0) for _ in range(rounds)]
        return Race(*np.transpose(pairs).tolist())
    theirs = work.theirs if work.times_itself else partial(timed, work.theirs)
    seconds, expected = theirs()
    if work.tolerance is not None:
        check_close(answer, expected, work.tolerance, name)
    return race(partial(turn, ours), partial(turn, theirs), rounds if seconds < 0.05 else 3)


def turn(call):
    return statistics.median(repeated(lambda: call()[0]))


def repeated(call):
    results, end = [], time.perf_counter() + TURN
    while not results or time.perf_counter() < end:
        results.append(call())
    return results


def clocked(function):
    """The seconds of a call, and those in which some thread is in a kernel, or 1 microsecond."""
    spans, call = [], Kernel.__call__

    def noting(*arguments):
        start = time.perf_counter()
        result = call(*arguments)
        spans.append((start, time.perf_counter()))
        return result

    with mock.patch.object(Kernel, "__call__", noting):
        seconds, _ = timed(function)
    inside = reached = 0.0
    for start, end in sorted(spans):
        inside += max(end - max(start, reached), 0.0)
        reached = max(reached, end)
    return seconds, max(inside, 1e-6)
