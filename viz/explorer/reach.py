"""The answers that are still cheap, where all marginals together are out of reach."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from factorgraph import Plan, Posterior, Table, TooExpensive
from factorgraph.choice.form import Form, rough_work
from factorgraph.choice.planner import Planner
from factorgraph.errors import attempt
from factorgraph.inference.posterior import inquiry_of
from factorgraph.planning.part import Part
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.question import LOG_Z, Known, Question
from factorgraph.planning.simplification import Simplifier

_MARGIN = 4  # times its share, which a question may take after it looked cheap
_MOST_REFUSALS = 10  # More would mean that not even the evidence can be shown to be possible.


def in_reach(posterior: Posterior) -> tuple[dict[Any, Table], float | None]:
    """Some marginals by name, and log Z or None.

    Each gets a share of the work limit. A question is put only if the part of the graph that it
    needs looks narrow enough, since a refusal takes far longer than that look.
    """
    inquiry = inquiry_of(posterior)
    graph, settings = inquiry.graph, inquiry.task.settings
    if isinstance(form := attempt(Form, inquiry.task), TooExpensive):
        return {}, None
    known = Known.just(inquiry.evidence).on(form.frozen)
    simplifier = Simplifier(form.frozen, known, lenient=True)
    alive = pruned_by(form.frozen, known.assumed, known.sliced).arc_consistent().alive
    share = settings.work_limit / max(len(graph.visible), 100)

    thrifty = replace(inquiry.task, settings=settings.but(work_limit=_MARGIN * share))
    posterior = Posterior(Plan(Planner(thrifty)), inquiry.evidence)

    def part_for(v: int) -> Part:
        return simplifier.part(Question("marginals", np.array([v])), alive)

    def looks_cheap(part: Part) -> bool:
        return rough_work(part.pruned, settings.costs, share) < math.inf

    marginals, too_wide, refusals = {}, np.zeros(len(form.frozen.sizes), bool), 0
    for v in sorted(graph.visible.tolist(), key=lambda v: len(part_for(v).factors)):
        part, name = part_for(v), graph.variables.names[v]
        # A part that holds a variable which was too wide holds all that this variable needed.
        if (too_wide & part.remainder.variables).any() or not looks_cheap(part):
            too_wide[v] = True
        elif isinstance(table := attempt(posterior.marginal, name), Table):
            marginals[name] = table
        elif (refusals := refusals + 1) > _MOST_REFUSALS:
            break
    log_z = attempt(posterior.log_z) if looks_cheap(simplifier.part(LOG_Z, alive)) else None
    return marginals, None if isinstance(log_z, TooExpensive) else log_z
