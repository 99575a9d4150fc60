"""What a query asks of an engine, and what it gets back."""

from __future__ import annotations

from typing import NamedTuple

from factorgraph.util.arrays import Floats, Ints


class Beliefs(NamedTuple):
    """Log Z and a flat array of probabilities, which is zeros if log Z is -inf."""

    log_z: float
    values: Floats
    converged: bool = True


class Best(NamedTuple):
    """A state of every variable with the greatest weight, or None if no joint state has any.

    After a search that stopped early, another may have a log weight that is higher by the `gap`.
    """

    states: Ints | None
    converged: bool = True
    gap: float = 0.0


class Request(NamedTuple):
    """Add the belief of factor `factors[i]` at `targets[i]` of an array with `size` entries."""

    factors: Ints
    targets: Ints
    size: int


class Event(NamedTuple):
    """A table that an engine computed, as logs over the kept `states` of `variables`."""

    kind: str
    source: tuple[int, ...]
    target: tuple[int, ...]
    variables: Ints
    states: list[Ints]
    log_values: Floats
