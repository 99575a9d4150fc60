"""Whether the evidence is possible in the components that a question leaves out.

Only tables with zeros can rule it out. A short search nearly always finds a state that they allow.
Where it neither finds one nor shows that there is none, inference on that component decides.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from factorgraph.engines.junction_tree.direct_elimination import DirectElimination
from factorgraph.errors import TooExpensive, warn
from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.possibility import has_weight
from factorgraph.kernels.simplification.witness import FOUND, UNDECIDED, search_components
from factorgraph.planning.budget import Budget
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import LOG_Z, Known
from factorgraph.planning.settings import Settings
from factorgraph.planning.simplification import Simplifier
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.checks import listing


def is_possible_elsewhere(part: Part, allowed: Flags | None, settings: Settings) -> bool:
    """For the states that `part.allowed_by` gives. True unless it is shown not to be.

    It warns where it can't tell.
    """
    if allowed is None or part.is_complete:
        return allowed is not None
    whole = part.whole
    factors = part.elsewhere & whole.with_zeros
    if not np.count_nonzero(factors):
        return True
    if whole.is_listed[factors].any():  # the search reads dense tables
        return _by_inference(whole, factors.astype(np.int64), allowed, settings)
    work = np.zeros((6, len(part.sliced) + len(factors) + 64), np.int64)
    verdict = search_components(part.tables, whole.cells, factors, allowed, allowed.copy(), work)
    if verdict != UNDECIDED:
        return verdict == FOUND
    return _by_inference(whole, work[0, : len(factors)], allowed, settings)


def possible_rows(part: Part, rows: Evidence, settings: Settings) -> Flags:
    """The same for rows of evidence. Those that are alike where it matters are checked once."""
    whole = part.whole
    allowed = rows.allowed(whole) & part.alive
    possible = np.asarray(np.logical_or.reduceat(allowed, whole.offsets[:-1], axis=1).all(axis=1))
    factors = (part.elsewhere & whole.with_zeros).nonzero()[0]
    if not len(factors):
        return possible
    keys = allowed[:, whole.spans(np.unique(whole.scopes.take(factors).items))]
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
    for component in np.unique(components[components > 0]):
        factors = components == component
        part = Simplifier(whole, Known.just(evidence), True, factors).part(LOG_Z)
        try:
            if not _has_weight(part, evidence, allowed, settings):
                return False
        except TooExpensive:
            unchecked |= factors
    if unchecked.any():
        names = whole.named(np.unique(whole.scopes.take(unchecked.nonzero()[0]).items))
        warn(
            f"the evidence may be impossible in a part that this question leaves out, on "
            f"{listing(names, 4)}: propagating its zeros shows no conflict, but it is too "
            "expensive to check exactly"
        )
    return True


def _has_weight(part: Part, evidence: Evidence, allowed: Flags, settings: Settings) -> bool:
    if direct := DirectElimination.if_small(part, settings):
        return direct.run(allowed, NO_WEIGHTS)[0] > -np.inf
    problem = Problem(part.pruned, dataclasses.replace(settings, one_pass=True))
    return has_weight(problem, part.evidence(evidence), Budget(np.inf))
