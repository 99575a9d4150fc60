"""A posterior's factor marginals and expected counts, whatever form each factor was given."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from factorgraph.engines.answers import Request
from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.factor_store import Constraint, Group
from factorgraph.graph.kinds.base import count_cells
from factorgraph.graph.lookup import Selection, locate
from factorgraph.graph.table import Table
from factorgraph.inference.factor_selection import Selected, select, split_constraint
from factorgraph.inference.joint_queries import joint_cells
from factorgraph.inference.listed_counts import dense_counts
from factorgraph.planning.forms import Needs
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Floats

if TYPE_CHECKING:
    from factorgraph.inference.posterior import Posterior

_A_FEW, _SMALL_CELLS = 3, 2**12


def factor_marginal(posterior: Posterior, factor: Selection) -> Table:
    source = posterior._frozen.source
    found = locate(source.variables, source.factors, factor)
    if isinstance(found, Group):
        raise ModelError("factor_marginal takes one factor; for a group, use expected_counts")
    if constraint := split_constraint(source, found):
        return _constraint_marginal(posterior, constraint)
    return posterior._table(source.scopes.row(found), expected_counts(posterior, found))


def expected_counts(posterior: Posterior, factors: Selection | Iterable[Selection]) -> Any:
    frozen = posterior._frozen
    selected = select(frozen.source, factors)
    ids = selected.request.factors
    is_one = isinstance(selected, Selected) and len(ids) == 1
    if is_one and ids[0] not in frozen.indirect and not frozen.is_listed[ids[0]]:
        return selected.shaped(_belief(posterior, int(ids[0])).ravel())
    if is_one and ids[0] in frozen.indirect:
        posterior._forms_planned += 1
        other = posterior._tabulated if posterior._forms_planned > _A_FEW else None
        if other is not None and ids[0] not in other._frozen.indirect:
            return expected_counts(other, factors)
    return selected.shaped(table_counts(posterior, selected.request))


def with_small_tables(posterior: Posterior) -> Posterior | None:
    """For a loop over the factors: every small kind as its table, if that costs little more."""
    kinds = posterior._frozen.source.factors.kinds
    small = frozenset(f for f, kind in kinds.items() if count_cells(kind.shape) <= _SMALL_CELLS)
    try:
        other = posterior._in_another_form(Needs(tables=small))
    except TooExpensive:
        return None
    return other if other.plan.operations <= _A_FEW * posterior.plan.operations + 1e9 else None


def table_counts(posterior: Posterior, request: Request) -> Floats:
    """For the user's own factors, laid out as dense tables."""
    posterior._settings.check("factor marginals", 0, 16.0 * request.size)
    if tables := posterior._frozen.indirect_among(request.factors):
        posterior = posterior._in_another_form(Needs(tables=tables))
    return dense_counts(posterior._frozen, request, partial(stored_counts, posterior))


def stored_counts(posterior: Posterior, request: Request) -> Floats:
    """For the factors that the engines read, laid out as their values are."""
    posterior._settings.check("factor marginals", 0, 16.0 * request.size)
    case = posterior._routes.start(Question("expected_counts", request.factors))
    return posterior._checked(case.expected_counts(request))


def _belief(posterior: Posterior, id: int) -> Floats:
    """A run on the whole graph gives the beliefs of many factors, which are kept."""
    question = Question("expected_counts", np.array([id]))
    if posterior._routes.settles_on_the_whole(question):
        posterior._routes.mind_rounding(question)
        return posterior._factor_beliefs.of(id, partial(stored_counts, posterior))
    cells = int(posterior._frozen.cells[id])
    return stored_counts(posterior, Request(question.subjects, np.zeros(1, np.int64), cells))


def _constraint_marginal(posterior: Posterior, constraint: Constraint) -> Table:
    numbers = np.array(constraint.scope)
    if posterior.exact:
        return posterior.joint(list(posterior._frozen.named(numbers)))
    joint_cells(posterior._frozen, posterior._settings, numbers)
    logs = posterior._factor_beliefs.joined(constraint, partial(stored_counts, posterior))
    if logs.max() == -np.inf:
        raise posterior._impossible()
    return posterior._table(numbers, np.exp(logs - logs.max())).normalize()
