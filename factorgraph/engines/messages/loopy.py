"""Loopy belief propagation: approximate, except on a forest.

Yedidia, Freeman and Weiss (2005), "Constructing free-energy approximations and generalized belief
propagation algorithms", show that its fixed points are those of Bethe's estimate.
"""

from __future__ import annotations

import dataclasses
from functools import cached_property, partial

import numpy as np

from factorgraph.engines.base import Engine
from factorgraph.engines.messages.belief_propagation import BeliefPropagation, without_beliefs
from factorgraph.engines.messages.flooding import Flooding, flooding
from factorgraph.kernels.factor_messages.delivery import Update
from factorgraph.kernels.factor_messages.net import Messages, Net
from factorgraph.kernels.factor_messages.read_beliefs import normalise_rows
from factorgraph.kernels.semirings import SUM
from factorgraph.planning.problem import Problem
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Ints
from factorgraph.util.checks import NOT_NEGATIVE, POSITIVE_COUNT, Rule, is_between, one_of, option
from factorgraph.util.parallel import cores, in_threads
from factorgraph.util.progress import Progress

_FLOOR = -1e150  # around a cycle, log messages can fall without end; -inf would claim a zero
_UNDAMPED = Update(floor=_FLOOR)
_WORK_PER_PART = 500_000


class Loopy(BeliefPropagation):
    """Sweeps until no message and no edge's belief would move by more than the tolerance.

    In a flooding sweep all variables send, then all factors. A sequential sweep goes through the
    nodes one by one, inward and outward by turns, each using the newest messages.
    """

    name = "loopy"
    exact = False
    estimate_name = "Bethe's estimate"
    takes_rows_together = False

    @dataclasses.dataclass(frozen=True)
    class Options(Engine.Options):
        damping: float = option(
            0.5, Rule(lambda x: is_between(x, 0, 1) and x < 1, "at least 0 and below 1")
        )
        tolerance: float = option(1e-8, NOT_NEGATIVE)
        max_sweeps: int = option(1000, POSITIVE_COUNT)
        schedule: str = option("flooding", one_of("flooding", "sequential"))

    options: Options

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, problem.spanning_forest.order[::-1].copy())
        self._forest = problem.spanning_forest.closing is None
        self.operations = self.pass_operations * (2 if self._forest else self.options.max_sweeps)
        self.peak_bytes += 24.0 * int(self.net.message_ptr[-1])  # for `_beliefs_hold`
        work = self.pass_operations + 10 * len(self.inward)
        self._variables = _parts(np.arange(len(self.order)), work)
        self._factors = _parts(-1 - np.arange(len(self.couplings)), work)
        self._threads = min(len(self._factors), self.settings.threads or cores())

    @cached_property
    def _flooding(self) -> Flooding:
        return flooding(self.net, self._threads)

    @property
    def fills_threads(self) -> bool:
        return super().fills_threads and len(self._factors) > 1

    @classmethod
    def wants_pruning(cls, problem: Problem) -> bool:
        """Its messages carry the zeros themselves."""
        return False

    @classmethod
    def convergence_warning(cls, settings: Settings) -> str:
        sweeps = settings.for_engines.get("max_sweeps", cls.Options.max_sweeps)
        return (
            f"loopy did not converge in {sweeps} sweeps; try more damping or max_sweeps, or "
            "schedule='sequential'"
        )

    def propagate(self, state: Messages, mode: int) -> tuple[float, bool]:
        if self._forest:  # the fixed point is known, and a tolerance could stop short of it
            return self.two_passes(state, mode), True
        options = self.options
        settled, done = False, 0
        state, last = without_beliefs(state), state
        with Progress("loopy", options.max_sweeps) as progress:
            while done < options.max_sweeps and not settled:
                moved, count = self._sweep(state, mode, done)
                settled = not moved and self._beliefs_hold(state, mode)
                done += count
                progress.advance(count)
        self._send(state, self._factors, mode)  # undamped, as `edge_terms` assumes
        terms = self.edge_terms(state, mode)
        self._send(last, self._variables, mode)
        return terms, settled

    def _sweep(self, state: Messages, mode: int, done: int) -> tuple[bool, int]:
        """One or more sweeps. Returns whether a message moved in the last, and their number."""
        options = self.options
        rule = Update(float(options.damping), _FLOOR, float(options.tolerance))
        if options.schedule == "sequential":
            return self._send(state, [self.outward if done % 2 else self.inward], mode, rule), 1
        net, runs, between = self._flooding
        if done == options.max_sweeps - 1:
            net = self.net  # which keeps every message to a factor, for the beliefs to read
        most = min(options.max_sweeps - 1 - done, self.nodes_per_call(mode) // len(self.inward))
        if len(runs) == 1 and most > 1:
            return self.repeat(net, state, runs[0], mode, rule, int(most))
        moved = self._send(state, runs, mode, rule, net)
        return self._send(state, between, mode, rule, net) or moved, 1

    def _beliefs_hold(self, state: Messages, mode: int) -> bool:
        """Whether an undamped update would leave the belief on every edge where it is.

        An entry too small to move a message still counts where the opposite message is as extreme.
        """
        self._send(state, self._variables, mode)
        updated = state._replace(to_variable=state.to_variable.copy())
        self._send(updated, self._factors, mode)
        times = np.multiply if mode == SUM else np.add
        masses = np.empty(len(self.net.message_ptr) - 1)
        before, after = (times(each.to_variable, state.to_factor) for each in (state, updated))
        for beliefs in (before, after):
            normalise_rows(beliefs, self.net.message_ptr, mode != SUM, masses)
        before -= after
        return bool(np.abs(before, out=before).max() < self.options.tolerance)

    def _send(
        self,
        state: Messages,
        parts: list[Ints],
        mode: int,
        rule: Update = _UNDAMPED,
        net: Net | None = None,
    ) -> bool:
        visit = partial(self.visit, state, mode=mode, rule=rule, net=net)
        return any(in_threads(visit, parts, self.settings.threads))


def _parts(nodes: Ints, work: float) -> list[Ints]:
    return np.array_split(nodes, min(8, 1 + int(work // _WORK_PER_PART)))
