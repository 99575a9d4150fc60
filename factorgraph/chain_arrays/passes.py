"""Drives the chain kernels: in slices, on two threads, and again on logs where it must."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise

import numpy as np

from factorgraph.chain_arrays.windows import NOWHERE, WORTH_THREADS, WindowedChains, windowed
from factorgraph.kernels.chain.forward_backward import run_pass, state_size
from factorgraph.kernels.chain.sequences import Pass, Sequences, Steps
from factorgraph.kernels.chain.smoothing import TILE, combine, combine_linear
from factorgraph.kernels.chain.viterbi import trace_back
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM
from factorgraph.kernels.table_transfer import exponentiate, normalise
from factorgraph.kernels.windows.lanes import Table
from factorgraph.util.arrays import Flags, Floats, Ints, aligned
from factorgraph.util.parallel import SLICE, in_threads
from factorgraph.util.progress import Progress

NONE = np.empty(0, np.int64)
_PARTS = 4


class Transitions:
    """Log tables (tables, C, C), prepared for each direction when it is first needed."""

    def __init__(self, tables: Floats) -> None:
        self._tables = tables
        self.count, self.size = tables.shape[:2]

    @cached_property
    def forward(self) -> Steps:
        return _steps(self._tables)

    @cached_property
    def backward(self) -> Steps:
        return _steps(self._tables.transpose(0, 2, 1))


def _steps(tables: Floats) -> Steps:
    count, size = tables.shape[:2]
    pitch = size
    if count <= 8:  # few enough to align the rows; an odd number of lines spreads them in the cache
        pitch = 8 * (-(-size // 8) | (size > 32))
    logs = aligned(count * size * pitch)
    linear = aligned(count * size * pitch)
    peaks = np.empty(count)
    rows = logs.reshape(count, size, pitch)
    rows[:, :, :size], rows[:, :, size:] = tables, -np.inf
    normalise(np.arange(count + 1) * size * pitch, logs, peaks, np.empty(count))
    exponentiate(logs, linear)
    return Steps(logs, linear, peaks, NONE, pitch)


def position_cost(size: int) -> int:
    """The operations at one position with this many states."""
    return size**2 + 8 * size + 100


def scratch_rows(length: int) -> int:
    """How many rows of states the threads of a query hold besides its messages."""
    return 4 * TILE * min(length, _PARTS)


class ChainPasses:
    """Queries on sequences laid end to end. `which` names each step's table; see `Steps`."""

    def __init__(
        self,
        unary: Floats,
        ptr: Ints,
        transitions: Transitions,
        which: Ints = NONE,
        threads: int | None = None,
    ) -> None:
        self._transitions, self._which, self.size = transitions, which, transitions.size
        self.chain = Sequences(unary.ravel(), ptr, self.size)
        self.length = int(ptr[-1])
        self._cost = position_cost(self.size)
        self._large = self.length * self._cost >= WORTH_THREADS
        self._threads = threads if self._large else 1

    def with_unary(self, unary: Floats) -> ChainPasses:
        return ChainPasses(unary, self.chain.ptr, self._transitions, self._which, self._threads)

    def steps(self, way: int) -> Steps:
        steps = self._transitions.forward if way > 0 else self._transitions.backward
        return steps._replace(which=self._which)

    def sequence(self, k: int) -> int:
        return int(self.chain.ptr.searchsorted(k, "right")) - 1

    def _windows(self, maximise: bool = False) -> WindowedChains | None:
        """If all steps have one table, and there are enough of them."""
        if self._large and self._transitions.count == 1:
            return windowed(
                self.chain, Table(self.steps(1), self.steps(-1)), maximise, self._threads
            )
        return None

    def _rows(self, count: int) -> Floats:
        """Scratch for this many rows of whole vectors."""
        return aligned(count * (-(-self.size // 8) * 8))

    def _run(self, passes: list[Pass], mode: int, in_logs: Flags) -> list[Floats]:
        """Advance all passes together, a slice at a time. Returns each one's log Z by sequence."""
        reach = max(1, SLICE // self._cost // (8 if mode == LOG_SUM else 1))
        steps = [self.steps(each.way) for each in passes]
        states = [aligned(state_size(self.size)) for _ in passes]
        log_z = [np.zeros(len(in_logs)) for _ in passes]
        longest = max(abs(each.end - each.start) for each in passes)

        def advance(task: tuple[int, int]) -> None:
            i, done = task
            way, start, end, out, keep_arriving = passes[i]
            stop = min(done + reach, abs(end - start))
            part = Pass(way, start + way * done, start + way * stop, out, keep_arriving)
            q = self.sequence(part.start)
            run_pass(self.chain, steps[i], mode, part, q, states[i], log_z[i], in_logs)

        with Progress("inference", longest) as progress:
            for done in range(0, longest, reach):
                in_threads(advance, [(i, done) for i in range(len(passes))], self._threads)
                progress.advance(reach)
        return log_z

    def _sum(self, passes: list[Pass]) -> tuple[Floats, Flags]:
        in_logs = np.zeros(len(self.chain.ptr) - 1, bool)
        log_z = self._run(passes, SUM, in_logs)[0]
        if in_logs.any():
            log_z[in_logs] = self._run(passes, LOG_SUM, in_logs)[0][in_logs]
        return log_z, in_logs

    def log_z(self) -> Floats:
        """One for each sequence."""
        # A single pass has less to gain, and so must be longer to pay for the cutting.
        windows = self._windows() if self.length * self._cost >= 4 * WORTH_THREADS else None
        if windows and (log_z := windows.log_z()) is not None:
            return log_z
        return self._sum([Pass(1, 0, self.length, NOWHERE)])[0]

    def messages(self, arriving: bool = False) -> tuple[Floats, Floats, Floats, Flags]:
        """Log Z, the forward a_k (or m), the backward m, and which sequences have them as logs."""
        forward, backward = np.empty(self.length * self.size), np.empty(self.length * self.size)
        log_z, in_logs = self._sum(
            [
                Pass(1, 0, self.length, forward, arriving),
                Pass(-1, self.length - 1, -1, backward, True),
            ]
        )
        return log_z, forward, backward, in_logs

    def marginals(
        self,
        counts: Floats = NOWHERE,
        targets: Ints = NONE,
        weights: Floats = NOWHERE,
        room: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Log Z and the (positions, C) marginals, which are zeros in an impossible sequence.

        Each step's pairwise marginal is added to the flat `counts` at `targets[step]`, unless that
        is -1; with no `targets`, at 0. `weights` multiply each sequence's marginals and counts.
        The marginals may be put in `room`, if that is given.
        """
        target = targets[0] if len(targets) else 0
        if (targets == target).all() and (windows := self._windows()):
            marginals = np.empty(self.length * self.size) if room is None else room
            log_z = windows.log_z(marginals, counts[target:] if target >= 0 else NOWHERE, weights)
            if log_z is not None:
                return log_z, marginals.reshape(self.length, self.size)
            del marginals
        return self._marginals_in_order(counts, targets, weights)

    def _marginals_in_order(
        self, counts: Floats, targets: Ints, weights: Floats
    ) -> tuple[Floats, Floats]:
        log_z, forward, backward, in_logs = self.messages()
        steps = self.steps(1)
        spans = self._spans()
        private = len(spans) > 1 and 0 < len(counts) * len(spans) <= SLICE // 100

        is_plain = not (len(counts) or len(weights) or in_logs.any())

        def finish(span: tuple[int, int]) -> Floats:
            out = np.zeros(len(counts)) if private else counts
            if is_plain:
                combine_linear(self.size, *span, forward, backward, self._rows(TILE))
                return out
            combine(
                self.chain,
                steps,
                self.sequence(span[0]),
                *span,
                forward,
                backward,
                in_logs,
                targets,
                out,
                weights,
                self._rows(4 * TILE).reshape(4, -1),
            )
            return out

        parts = in_threads(finish, spans, self._threads if private or not len(counts) else 1)
        if private:
            for part in parts:
                counts += part
        return log_z, forward.reshape(self.length, self.size)

    def _spans(self) -> list[tuple[int, int]]:
        count = max(_PARTS if self._large else 1, self.length * self._cost // SLICE)
        edges = [self.length * i // count for i in range(count + 1)]
        return [(start, end) for start, end in pairwise(edges) if start < end]

    def filtered(self) -> tuple[Floats, Flags]:
        """The forward a_k, and which sequences have them as logs."""
        forward = np.empty(self.length * self.size)
        return forward, self._sum([Pass(1, 0, self.length, forward)])[1]

    def best_scores(self, way: int = 1) -> Floats:
        """Max-product's a_k in one direction."""
        best = np.empty(self.length * self.size)
        start, end = (0, self.length) if way > 0 else (self.length - 1, -1)
        self._run([Pass(way, start, end, best)], MAX, np.zeros(len(self.chain.ptr) - 1, bool))
        return best

    def viterbi(self) -> tuple[Flags, Ints]:
        """Which sequences are possible, and a best state at each of their positions."""
        if (windows := self._windows(maximise=True)) and (path := windows.viterbi()) is not None:
            return np.ones(len(self.chain.ptr) - 1, bool), path
        return self._viterbi_in_order()

    def _viterbi_in_order(self) -> tuple[Flags, Ints]:
        ptr, length = self.chain.ptr, self.length
        best, path = np.empty(length * self.size), np.empty(length, np.int64)
        passes = [Pass(1, 0, length, best)]
        meets = self._large and len(ptr) == 2 and length > 1
        middle = length // 2 if meets else int(ptr[len(ptr) // 2])
        if self._large:  # two halves: whole sequences, or the two ends of a single one
            passes = [
                Pass(1, 0, middle, best),
                Pass(-1, length - 1, middle - 1, best) if meets else Pass(1, middle, length, best),
            ]
        possible: Flags = (
            np.sum(self._run(passes, MAX, np.zeros(len(ptr) - 1, bool)), axis=0) > -np.inf
        )
        if meets:
            possible &= self._meet(middle, best.reshape(length, self.size), path)

        def follow(each: Pass) -> None:
            start, end = each.end - each.way, each.start - each.way
            if start != end:
                trace_back(
                    self.chain,
                    steps[each.way],
                    steps[-each.way],
                    -each.way,
                    self.sequence(start),
                    start,
                    end,
                    best,
                    path,
                )

        steps = {way: self.steps(way) for way in (1, -1)}
        if meets:
            passes = [each._replace(end=each.end - each.way) for each in passes]
        in_threads(follow, passes, self._threads)
        return possible, path

    def _meet(self, middle: int, best: Floats, path: Ints) -> bool:
        """Choose the two states on either side of the middle; False if no pair has any weight."""
        steps = self.steps(1)
        step = middle - 1
        table = steps.which[step] if len(steps.which) else step * (len(steps.peaks) > 1)
        entries = steps.logs.reshape(-1, self.size, steps.pitch)[table, :, : self.size]
        with np.errstate(over="ignore"):
            scores = best[step, :, None] + entries + best[middle]
        path[step], path[middle] = divmod(scores.argmax(), self.size)
        return bool(scores.max() > -np.inf)
