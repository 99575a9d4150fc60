"""Whether the evidence is possible: whether any joint state that agrees with it has weight.

Only tables with zeros can rule it out. For the components that a question leaves out, a short walk
nearly always finds a state that they allow. Where it can't tell, `has_weight` decides.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from factorgraph.engines.estimates import named_or_cheapest
from factorgraph.engines.junction_tree.direct_elimination import DirectElimination
from factorgraph.engines.search.engine import Search
from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.simplification.witness import FOUND, UNDECIDED, new_walk, search_components
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import LOG_Z, MAP, Known
from factorgraph.planning.settings import Settings
from factorgraph.planning.simplification import Simplifier
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.checks import listing
from factorgraph.util.magnitudes import support
from factorgraph.util.sets import unique

_WIDE = 1e8  # cells
_INSTALMENT = 1e6  # operations of a search


def has_weight(
    frozen: FrozenGraph,
    evidence: Evidence,
    settings: Settings,
    meter: Meter,
    factors: Flags | None = None,
) -> bool | None:
    """Whether the evidence is possible, by these factors if given; None if that costs too much."""
    part = Simplifier(frozen, Known.just(evidence), True, factors).part(LOG_Z)
    if direct := DirectElimination.if_small(part, settings):
        meter.spend(direct.operations)
        return bool(direct.answer(LOG_Z, evidence).log_z > -np.inf)
    problem = Problem(part.pruned, settings.but(one_pass=True))
    evidence = part.evidence(evidence)
    with contextlib.suppress(Exhausted):
        if not problem.is_forest() and rough_cells(part.pruned.arc_consistent(), _WIDE) == math.inf:
            return _by_search(problem, evidence, meter)
    with contextlib.suppress(Exhausted):
        meter.check()
        if not (engine := named_or_cheapest("auto", problem)).refusal:
            meter.charge(engine.effort)
            return bool(engine.answer(LOG_Z, evidence).log_z > -np.inf)
    return None


def _by_search(problem: Problem, evidence: Evidence, meter: Meter) -> bool:
    """With every weight 0 or 1, the first assignment that a search finds is a MAP."""

    def instalments() -> Iterator[float]:
        brief = problem.settings.costs.brief_search
        for limit in np.arange(_INSTALMENT, brief + _INSTALMENT, _INSTALMENT).tolist():
            meter.charge(_INSTALMENT)
            yield limit

    frozen, search = problem.pruned.frozen, Search(problem)
    if search.refusal:
        raise Exhausted("its start")
    search = search.with_graph(frozen.with_values(support(frozen.values)))
    evidence = Evidence(evidence.states, support(evidence.log_weights))
    return bool(search.answer(MAP._replace(limits=instalments), evidence).log_z != -np.inf)


def is_possible_elsewhere(part: Part, allowed: Flags | None, settings: Settings) -> bool:
    """For the states that `part.allowed_by` gives. It raises TooExpensive if it can't tell."""
    if allowed is None:
        return False
    whole = part.whole
    if not whole.has_zeros or not np.count_nonzero(factors := part.elsewhere & whole.with_zeros):
        return True
    if whole.is_listed[factors].any():  # The walk reads only dense tables.
        return _by_inference(whole, factors.astype(np.int64), allowed, settings)
    tables = part.tables
    walk = new_walk(tables)
    verdict = search_components(tables, whole.cells, factors, allowed, walk)
    if verdict != UNDECIDED:
        return verdict == FOUND
    return _by_inference(whole, walk.component, allowed, settings)


def possible_rows(part: Part, rows: Evidence, settings: Settings) -> Flags:
    """The same for rows of evidence. Those that are alike where it matters are checked once."""
    whole = part.whole
    allowed = rows.allowed(whole) & part.alive
    possible = np.asarray(np.logical_or.reduceat(allowed, whole.offsets[:-1], axis=1).all(axis=1))
    factors = (part.elsewhere & whole.with_zeros).nonzero()[0]
    if not len(factors):
        return possible
    keys = allowed[:, whole.spans(unique(whole.scopes.take(factors).items))]
    verdicts: dict[bytes, bool] = {}
    for row in possible.nonzero()[0].tolist():
        key = keys[row].tobytes()
        if key not in verdicts:
            verdicts[key] = is_possible_elsewhere(part, allowed[row].copy(), settings)
        possible[row] = verdicts[key]
    return possible


def _by_inference(whole: FrozenGraph, components: Ints, allowed: Flags, settings: Settings) -> bool:
    """The factors of each component that is in doubt share a number above 0."""
    evidence = Evidence(np.full(len(whole.sizes), -1), np.where(allowed, 0.0, -np.inf))
    unchecked = np.zeros(len(components), bool)
    for component in unique(components[components > 0]):
        verdict = has_weight(whole, evidence, settings, Meter(), components == component)
        if verdict is None:
            unchecked |= components == component
        elif not verdict:
            return False
    if unchecked.any():
        names = whole.named(unique(whole.scopes.take(unchecked.nonzero()[0]).items))
        raise TooExpensive(
            f"the question doesn't need the part on {listing(names, 4)}, but has no answer if that "
            "part is impossible, which is too expensive to check; to take it as possible, remove "
            "its factors from a copy of the graph"
        )
    return True
