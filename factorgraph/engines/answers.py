"""What an engine's own methods return, and the `Answer` that a plan's tree hands up."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.levelling import exact_sum

NO_LEVELS = np.empty(0)


class RowCounts(NamedTuple):
    """A request's first cells as (rows, cells), and the weighted sum of the rest over the rows."""

    by_row: Floats
    summed: Floats


class Answer(NamedTuple):
    """The answer to any question, with the name of the engine that gave it.

    | query | values |
    |---|---|
    | log_z | all marginals if they came with it, or else None |
    | marginals | the probabilities of the subjects' states, end to end |
    | expected_counts, joint | a flat array |
    | expected_log_weight | terms that add up to it |
    | map | a state of every variable |
    | top_k | a list of those |
    | marginal_map | a row of those for each of the best states, of which the subjects' count |
    | sample | (samples, variables) states |
    | trace | a list of `Step`s |

    For rows of evidence, `log_z` has an entry for each. Marginals are then (states, rows), the MAP
    is (rows, variables), and expected counts are `RowCounts`.
    """

    engine: str
    log_z: Any
    """-inf if the evidence is impossible, when the values mean nothing; NaN if it is not known.

    For a marginal MAP it is the log weight that also agrees with the best states.
    """
    values: Any = None
    converged: bool = True
    gap: float = 0.0
    """After a search that stopped early, the truth may be higher by this much."""
    levels: Floats = NO_LEVELS
    """Huge terms of log Z. They are not in `log_z`, which would lose its digits to them."""
    gap_below: float = 0.0
    """If `log_z` is only an estimate, the truth may be lower by this much."""
    regrets: Floats = NO_LEVELS
    """How far each row of a marginal MAP falls short of the first."""
    errors: Floats | None = None
    """The standard errors of marginals that were sampled."""

    @property
    def total(self) -> float:
        """Log Z with its levels, for one evidence."""
        return float(self.log_z) + (exact_sum(self.levels) if len(self.levels) else 0.0)


def gap_between(low: float, high: float) -> float:
    """Rounded up, so that adding it to a huge `low` can't fall short of `high`. It is never 0."""
    return max(high - low, 0.0) + 4 * math.ulp(max(abs(low), abs(high)))


def ranked_sums(engine: str, log_sums: Floats, rows: Ints, gap: float = 0.0) -> Answer:
    """The answer to a marginal MAP, from its best rows and their scores."""
    if not len(rows):
        return Answer(engine, -np.inf)
    return Answer(engine, float(log_sums[0]), rows, gap=gap, regrets=log_sums[0] - log_sums)


class Beliefs(NamedTuple):
    """Log Z and a flat array of probabilities, which is zeros if log Z is -inf."""

    log_z: float
    values: Floats
    converged: bool = True


class Best(NamedTuple):
    """A state of every variable with the greatest weight, or None if no joint state has any."""

    states: Ints | None
    converged: bool = True
    gap: float = 0.0


class Event(NamedTuple):
    """A table that an engine computed, as logs over the kept `states` of `variables`."""

    kind: str
    source: tuple[int, ...]
    target: tuple[int, ...]
    variables: Ints
    states: list[Ints]
    log_values: Floats
