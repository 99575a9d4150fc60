"""What `reductions.masking` does for a graph, for chains that are given as arrays."""

from __future__ import annotations

import numpy as np

from factorgraph.chain_arrays.passes import NONE, ChainPasses, Transitions
from factorgraph.errors import TooExpensive, attempt
from factorgraph.kernels.ragged import distinct
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Floats, Ints, uniform
from factorgraph.util.magnitudes import is_steep, may_round, still_rounds, support


def precise_passes(
    unary: Floats, tables: Floats, ptr: Ints, threads: int | None, filtering: bool = False
) -> tuple[ChainPasses, bool]:
    """Passes over scores that may be steep, and whether huge numbers cost them precision anyway.

    For `filtering`, a state counts even if only a later position rules it out.
    """
    passes = ChainPasses(unary, ptr, Transitions(tables), threads=threads)
    if not (is_steep(unary) or is_steep(tables)):
        return passes, False
    if not may_round(_highest(unary, tables), passes.log_z()):
        return passes, False
    masked = attempt(_masked, unary, tables, ptr, threads, filtering)
    if not isinstance(masked, TooExpensive):
        unary, tables, which = masked
        passes = ChainPasses(unary, ptr, Transitions(tables), which, threads)
    return passes, still_rounds(_highest(unary, tables), passes.log_z())


def _highest(unary: Floats, tables: Floats) -> float:
    return float(max(unary.max(), tables.max(initial=0)))


def _masked(
    unary: Floats, tables: Floats, ptr: Ints, threads: int | None, filtering: bool
) -> tuple[Floats, Floats, Ints]:
    """The scores with -inf where no possible path goes, and which table each step then reads."""
    zeros = ChainPasses(support(unary), ptr, Transitions(support(tables)), threads=threads)
    scores = zeros.best_scores(1) + (0.0 if filtering else zeros.best_scores(-1))
    alive = (scores > -np.inf).reshape(unary.shape)
    before, after = np.delete(alive, ptr[1:] - 1, axis=0), np.delete(alive, ptr[:-1], axis=0)
    which = NONE
    if is_steep(tables):
        if len(tables) == 1:  # steps that keep the same states go on sharing a table
            firsts, which = distinct(uniform(np.hstack([before, after]).astype(np.int64)))
            before, after = before[firsts], after[firsts]
            Settings().check("masking a steep table", 0, 40.0 * len(firsts) * tables.size)
        tables = np.where(before[:, :, None] & after[:, None, :], tables, -np.inf)
    return np.where(alive, unary, -np.inf), tables, which
