"""Whether any assignment has weight. On a wide model, a search often tells at once."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from factorgraph.engines import auto
from factorgraph.engines.search.engine import Search
from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.solver import Solver
from factorgraph.planning.budget import Budget
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.problem import Problem

_WIDE = 1e8  # cells
_INSTALMENT = 1e6  # operations of a search


def has_weight(problem: Problem, evidence: Evidence, budget: Budget) -> bool:
    """Raises TooExpensive if neither a brief search nor tables can tell within the budget."""

    def instalments(deadline: float) -> Iterator[float]:
        for limit in np.arange(_INSTALMENT, auto.BRIEF + _INSTALMENT, _INSTALMENT).tolist():
            budget.spend(_INSTALMENT)
            yield limit

    if rough_cells(problem.pruned.arc_consistent(), _WIDE) == math.inf:
        with contextlib.suppress(TooExpensive):
            if not (search := Search(problem, instalments)).excess():
                return search.has_weight(evidence)
    engine = auto.choose("auto", problem)
    budget.spend(engine.operations / 3)  # of which log Z takes only the upward pass
    return Solver(engine, problem.pruned.frozen).checked().log_z(evidence).log_z > -np.inf
