"""Chains with one table, cut into windows that run side by side.

Each step along a chain waits for the one before, and a few states fill only part of a vector. So
we cut the positions into windows, and give each a lane. A window that begins or ends within a
sequence lacks the message that arrives there. It guesses one, a margin further out, since most
chains soon forget their start (Maleki, Musuvathi and Mytkowicz, 2014, "Parallelizing dynamic
programming through rank convergence"). A small trial shows how wide the margins should be.

No answer rests on that. At each seam, what a window found in its margin must be what its
neighbour found in its core. If not, both run again with wider margins. Where that costs too much,
or the numbers are extreme, the queries here return None, and the chain must be walked in order.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from factorgraph.chain_arrays.scratch import borrowed
from factorgraph.kernels.chain.sequences import Sequences
from factorgraph.kernels.simd import WIDTH
from factorgraph.kernels.windows.forward_backward import FLOOR, TILE, Sums, SumWork, sums
from factorgraph.kernels.windows.lanes import Table, Windows
from factorgraph.kernels.windows.viterbi import MaxWork, best_paths
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints
from factorgraph.util.parallel import SLICE, cores, in_threads
from factorgraph.util.progress import Progress

_MOST_STATES = 48  # more fill the vectors well enough by themselves
_MARGINS = (64, 256, 1024, 4096)
_CORE = 2048  # positions, unless the margins call for more
_FEWEST = 2 * WIDTH  # windows
NOWHERE = np.empty(0)
WORTH_THREADS = 1_000_000  # operations
_ROUNDING = 5e-14  # how far two sums may differ at a seam: less than a core's steps may round them

_Run = Callable[[IntMatrix, int], bool]
"""Runs some bundles, given the greatest length. Returns whether the numbers allowed it."""


def windowed(
    chain: Sequences, table: Table, maximise: bool, threads: int | None
) -> WindowedChains | None:
    """Windows for one query, if they are likely to pay."""
    if not 2 <= chain.size <= _MOST_STATES:
        return None
    for i, margin in enumerate(_MARGINS[:-1]):
        cuts = _cuts(chain.ptr, max(_CORE, 8 * margin))
        result = WindowedChains(chain, table, cuts, _MARGINS[i:], threads)
        if not result.has_seams:
            return result if len(cuts) > WIDTH else None
        if chain.ptr[-1] < _FEWEST * max(8 * margin, _CORE // 2):  # It is too short to gain.
            break
        if _forgets(chain, table, maximise, margin - margin // 4):
            return result
    return None


def _forgets(chain: Sequences, table: Table, maximise: bool, margin: int) -> bool:
    """Whether such margins do for a bundle of short windows in the longest sequence."""
    cuts = np.arange(WIDTH + 1) * margin
    q, length = np.diff(chain.ptr).argmax(), cuts[-1]
    start = min((chain.ptr[q] + chain.ptr[q + 1]) // 2, chain.ptr[-1] - length)
    sample = Sequences(chain.unary[start * chain.size :], cuts[[0, -1]], chain.size)
    trial = WindowedChains(sample, table, cuts, (margin,), 1)
    return (trial.viterbi() if maximise else trial.log_z()) is not None


class WindowedChains:
    """It answers one query. Each window gets the first of the `margins` that will do."""

    def __init__(
        self,
        chain: Sequences,
        table: Table,
        cuts: Ints,
        margins: tuple[int, ...],
        threads: int | None,
    ) -> None:
        self._chain, self._table, self._margins = chain, table, margins
        self._threads, self._length = threads or cores(), int(chain.ptr[-1])
        self._windows = Windows(cuts, *np.zeros((4, len(cuts) - 1, chain.size)))
        # How far each cut lies from the start and from the end of its sequence, if it is in one.
        self._behind = cuts - chain.ptr[chain.ptr.searchsorted(cuts, "right") - 1]
        self._ahead = chain.ptr[chain.ptr.searchsorted(cuts)] - cuts
        self.has_seams = bool(self._behind.any())

    def viterbi(self) -> Ints | None:
        """A best state at each position, if every sequence is possible."""
        chain, size, path = self._chain, self._chain.size, np.empty(self._length, np.int64)

        def run(bundles: IntMatrix, steps: int) -> bool:
            with _vectors(steps * size, size + 3, steps + 1, steps + 1) as work:
                return best_paths(chain, self._table, self._windows, bundles, MaxWork(*work), path)

        return path if self._solve(run, 0.0) else None

    def log_z(
        self, marginals: Floats = NOWHERE, counts: Floats = NOWHERE, weights: Floats = NOWHERE
    ) -> Floats | None:
        """By sequence. Fills `marginals` and adds to the table's `counts`, if they have room."""
        chain, size, forward = self._chain, self._chain.size, self._table.onward
        cuts, ptr = self._windows.cuts, chain.ptr
        floored = np.where(forward.logs > -np.inf, np.maximum(forward.linear, FLOOR), 0.0)
        table = self._table._replace(onward=forward._replace(linear=floored))
        pairs = np.empty((len(cuts) - 1, size**2 if len(counts) else 0))
        out = Sums(np.zeros(len(cuts) + len(ptr)), marginals, pairs, weights)

        def run(bundles: IntMatrix, steps: int) -> bool:
            rows = steps * size, (steps + 1) * size + 3, size + 3, TILE * size, size * (size + 3)
            with _vectors(*rows, steps + 1, steps) as work:
                return sums(chain, table, self._windows, bundles, SumWork(*work), out)

        if not self._solve(run, _ROUNDING):
            return None
        if len(counts):
            entries = forward.linear.reshape(size, -1)[:, :size]
            counts[: size**2] += entries.ravel() * pairs.sum(axis=0)
        firsts = cuts.searchsorted(ptr[:-1], "right") - 1 + np.arange(len(ptr) - 1)
        with np.errstate(over="ignore", invalid="ignore"):  # as steep scores are being levelled
            return np.add.reduceat(out.log_z, firsts)

    def _solve(self, run: _Run, tolerance: float) -> bool:
        """Run every window, until all seams hold. Returns False if it gives up."""
        pending = np.arange(len(self._windows.cuts) - 1)
        with Progress("inference", len(pending)) as progress:
            for i, margin in enumerate(self._margins):
                if i and 2 * margin * max(len(pending), _FEWEST) > self._length:
                    break
                if not self._run_all(run, pending, margin, progress):
                    break
                if not self.has_seams or not len(pending := self._beside_open_seams(tolerance)):
                    return True
        return False

    def _run_all(self, run: _Run, windows: Ints, margin: int, progress: Progress) -> bool:
        bundles = self._bundles(windows, margin)
        steps = int(bundles[0, -1])
        cost = steps * (self._chain.size + WIDTH) ** 2
        threads = self._threads if cost * len(bundles) >= WORTH_THREADS else 1
        reach = max(1, SLICE // cost) * threads
        for start in range(0, len(bundles), reach):
            some = bundles[start : start + reach]
            each = max(1, min(WORTH_THREADS // cost, -(-len(some) // threads)))
            shares = [some[i : i + each] for i in range(0, len(some), each)]
            if not all(in_threads(lambda share: run(share, steps), shares, threads)):
                return False
            progress.advance(min(len(some) * WIDTH, len(windows) - start * WIDTH))
        return True

    def _bundles(self, windows: Ints, margin: int) -> IntMatrix:
        """Windows of like length go together, and the shorter ones run on into their neighbours."""
        cuts = self._windows.cuts
        lows = cuts[windows] - np.minimum(self._behind[windows], margin)
        lengths = cuts[windows + 1] + np.minimum(self._ahead[windows + 1], margin) - lows
        order = (-lengths).argsort(kind="stable")
        lanes = order.take(np.arange(len(order) + -len(order) % WIDTH), mode="clip")
        lanes = lanes.reshape(-1, WIDTH)
        longest = lengths[lanes[:, :1]]
        return np.hstack([windows[lanes], np.minimum(lows[lanes], self._length - longest), longest])

    def _beside_open_seams(self, tolerance: float) -> Ints:
        """The windows that disagree with a neighbour."""
        _, before, last, first, after = self._windows
        agree = _agree(last[:-1], before[1:], tolerance) & _agree(after[:-1], first[1:], tolerance)
        is_open = self._behind > 0
        is_open[1:-1] &= ~agree
        return np.flatnonzero(is_open[:-1] | is_open[1:])


def _cuts(ptr: Ints, core: int) -> Ints:
    """Even cuts, for whole bundles. One that falls in a short sequence moves to its nearer end."""
    length = int(ptr[-1])
    count = _FEWEST * -(-length // (_FEWEST * core))
    cuts = np.arange(count) * length // count
    q = ptr.searchsorted(cuts, "right")
    start, end = ptr[q - 1], ptr[q]
    nearer = np.where(cuts - start <= end - cuts, start, end)
    return np.unique(np.append(np.where(end - start <= length // count, nearer, cuts), length))


def _agree(a: Floats, b: Floats, tolerance: float) -> Flags:
    """Row by row. Logs must be the same, and linear numbers within the tolerance of their size."""
    close = np.abs(a - b) <= tolerance * (a + FLOOR) if tolerance else a == b
    return np.asarray(close.all(axis=1))


def _vectors(*counts: int) -> AbstractContextManager[list[Floats]]:
    return borrowed(*(count * WIDTH for count in counts))
