"""The loss that every method lowers."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from factorgraph import EvidenceError
from factorgraph.models.learning.counting import Counter, Counts
from factorgraph.models.learning.parameters import Parameters
from factorgraph.util.arrays import Floats
from factorgraph.util.magnitudes import is_huge


class Data(NamedTuple):
    """The rows, their total weight, whether they leave nothing out, and what they are called.

    Each of the `normalisers` is a graph with no evidence, at the weight of that graph's rows. A
    Bayesian network needs none.
    """

    counters: Sequence[Counter]
    normalisers: Sequence[Counter]
    weight: float
    is_complete: bool
    noun: str


class Point(NamedTuple):
    """Log entries, with the loss and its gradient there, and the rows' expected counts."""

    logs: Floats
    loss: float
    slope: Floats
    log_likelihood: float
    counts: Floats


class Descent(NamedTuple):
    """Where a method ended, and the loss after each iteration."""

    end: Point
    history: list[float]
    converged: bool


class Objective(NamedTuple):
    """(-sum_rows weight * log p(row) - sum prior * log share + l2 * sum x^2) / total weight.

    An entry's share is of its row. A conditional table holds the shares, and any other exp(x).
    """

    parameters: Parameters
    data: Data
    prior: Floats
    l2: float

    def at(self, x: Floats) -> Point:
        parameters = self.parameters
        shares = parameters.normalised(x)
        logs = np.where(parameters.is_conditional, shares, x)
        values = parameters.values(logs)
        seen = self._sum(self.data.counters, values)
        expected = self._sum(self.data.normalisers, values)
        log_likelihood = seen.log_weight - expected.log_weight
        loss, slope = -log_likelihood, expected.cells - seen.cells
        of_shares = np.where(parameters.is_conditional, slope, 0.0) - self.prior
        slope -= self.prior + np.exp(shares) * parameters.row_sums(of_shares)  # through the softmax
        loss -= float(self.prior @ np.where(self.prior > 0, shares, 0.0))
        if self.l2:
            loss += self.l2 * float(x @ x)
            slope += 2 * self.l2 * x
        weight = self.data.weight
        return Point(logs, float(loss / weight), slope / weight, log_likelihood, seen.cells)

    def _sum(self, counters: Sequence[Counter], values: Floats) -> Counts:
        """With the counts of the parameters alone."""
        log_weight, cells = 0.0, np.zeros(len(self.parameters.cells))
        for counter in counters:
            counts = counter.counts(values)
            log_weight += counts.log_weight
            cells += counts.cells[self.parameters.cells]
        return Counts(log_weight, cells)

    def _check_digits(self, values: Floats) -> None:
        """A loss that is a difference of huge log weights is too coarse to descend."""
        if self.data.normalisers and self.parameters.frozen.is_steep:
            each = self._sum(self.data.counters, values).log_weight / self.data.weight
            if is_huge(each):
                raise EvidenceError(
                    f"the {self.data.noun} have log weights of {each:.3g} on average, so rounding "
                    "would swamp the fit; leave out those that a mask forbids, or soften the mask"
                )

    def at_start(self) -> Point:
        """At the model's own tables, unless their zeros rule out some rows."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* rows are impossible")
            point = self.at(self.parameters.start)
            values = self.parameters.values(point.logs)
            if np.isfinite(point.loss):
                self._check_digits(values)
                return point
            rows = np.concatenate([each.impossible(values) for each in self.data.counters])
        if not len(rows):
            raise EvidenceError("the likelihood overflows; scale down the weights or the tables")
        raise EvidenceError(
            f"the graph's zeros rule out some of the {self.data.noun}, "
            f"first the one at index {rows.min()}. Zeros stay zero, so {_remedy(self.parameters)}"
        )


def _remedy(parameters: Parameters) -> str:
    for table in parameters.tables:
        if table.gate and np.isneginf(table.within(parameters.frozen.values)[-1]).any():
            title = parameters.frozen.title(table.factor)
            return f"if the leak of {title} is to be learned, start it above 0"
    return "if an earlier fit made them, give that fit a prior"
