"""Loopy belief propagation: approximate, except on a forest."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.families.belief_propagation import Propagation, without_beliefs
from factorgraph.kernels.factor_messages.read_beliefs import normalise_rows
from factorgraph.kernels.factor_messages.send import Messages
from factorgraph.kernels.semirings import SUM
from factorgraph.planning.problem import Outline
from factorgraph.util.arrays import Ints
from factorgraph.util.parallel import in_threads
from factorgraph.util.progress import Progress

_FLOOR = -1e150  # around a cycle, log messages can fall without end; -inf would claim a zero
_WORK_PER_PART = 500_000


class Loopy(Propagation):
    """Sweeps until no message and no edge's belief would move by more than the tolerance.

    In a flooding sweep all variables send, then all factors. A sequential sweep goes through the
    nodes one by one, inward and outward by turns, each using the newest messages.
    """

    name = "loopy"
    exact = False

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline, outline.search.order[::-1].copy())
        self._forest = outline.search.closing is None
        self.operations = self.sweep_operations * (2 if self._forest else self.settings.max_sweeps)
        self.peak_bytes += 24.0 * int(self.net.slots[-1])  # for `_beliefs_hold`
        work = self.sweep_operations + 10 * len(self.inward)
        self._variables = _parts(np.arange(len(self.order)), work)
        self._factors = _parts(-1 - np.arange(len(self.links)), work)

    def propagate(self, state: Messages, mode: int) -> tuple[float, bool]:
        if self._forest:  # the fixed point is known, and a tolerance could stop short of it
            return self.two_sweeps(state, mode), True
        settings, settled = self.settings, False
        state, last = without_beliefs(state), state
        with Progress("loopy", settings.max_sweeps) as progress:
            for sweep in progress.each(range(settings.max_sweeps)):
                if settings.schedule == "flooding":
                    self._send(state, self._variables, mode)
                    change = self._send(state, self._factors, mode, settings.damping)
                else:
                    nodes = self.outward if sweep % 2 else self.inward
                    change = self._send(state, [nodes], mode, settings.damping)
                if settled := change < settings.tolerance and self._beliefs_hold(state, mode):
                    break
        self._send(state, self._factors, mode)  # undamped, as `edge_terms` assumes
        terms = self.edge_terms(state, mode)
        self._send(last, self._variables, mode)
        return terms, settled

    def _beliefs_hold(self, state: Messages, mode: int) -> bool:
        """Whether an undamped update would leave the belief on every edge where it is.

        An entry too small to move a message still counts where the opposite message is as extreme.
        """
        self._send(state, self._variables, mode)
        updated = state._replace(to_variable=state.to_variable.copy())
        self._send(updated, self._factors, mode)
        times, masses = np.multiply if mode == SUM else np.add, np.empty(len(self.net.slots) - 1)
        before, after = (times(each.to_variable, state.to_factor) for each in (state, updated))
        for beliefs in (before, after):
            normalise_rows(beliefs, self.net.slots, mode != SUM, masses)
        before -= after
        return bool(np.abs(before, out=before).max() < self.settings.tolerance)

    def _send(self, state: Messages, parts: list[Ints], mode: int, damping: float = 0.0) -> float:
        changes = in_threads(
            lambda nodes: self.visit(state, nodes, mode, damping, _FLOOR),
            parts,
            self.settings.threads,
        )
        return max(changes)


def _parts(nodes: Ints, work: float) -> list[Ints]:
    return np.array_split(nodes, min(8, 1 + int(work // _WORK_PER_PART)))
