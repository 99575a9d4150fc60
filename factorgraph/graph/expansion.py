"""A graph as plain tables, for tools that know nothing of kinds or constraints."""

from __future__ import annotations

import itertools
import math

import numpy as np

from factorgraph.errors import TooExpensive
from factorgraph.graph.editing import carry_notes, remove
from factorgraph.graph.factor_store import FactorStore
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import MAX_DENSE_CELLS
from factorgraph.graph.kinds.base import MAX_TABLE_CELLS
from factorgraph.graph.kinds.fold import Fold
from factorgraph.graph.kinds.noisy_max import Graded
from factorgraph.graph.lowering import Lowering
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Ragged, offsets
from factorgraph.util.sets import difference

MOST_CELLS = 3 * MAX_TABLE_CELLS


def expand(
    frozen: FrozenGraph, keep_map: bool, largest: int = MAX_DENSE_CELLS
) -> tuple[VariableStore, FactorStore]:
    """Stores with named helpers, and without kinds, constraints or removed factors.

    A kind with more than the `largest` number of cells is decomposed, if it may be.
    """
    variables, factors = frozen.variables, frozen.factors
    if factors.kinds:
        variables, factors = _without_kinds(frozen, keep_map, largest)
    stays = np.ones(len(factors), bool)
    stays[list(factors.removed)] = False
    scopes = factors.scopes.take(stays.nonzero()[0])
    shown = list(variables.index.values())
    helpers = difference(scopes.items, shown).tolist()
    numbers = np.zeros(len(variables.names), np.int64)
    numbers[shown + helpers] = np.arange(len(shown + helpers))
    candidates = (f"helper {i}" for i in itertools.count())
    unused = itertools.filterfalse(variables.index.__contains__, candidates)
    plain_variables = VariableStore()
    plain = FactorStore()
    plain_variables.reset(
        [*variables.index, *itertools.islice(unused, len(helpers))],
        [variables.states[v] for v in shown + helpers],
    )
    plain_variables.attrs = {int(numbers[v]): attrs for v, attrs in variables.attrs.items()}
    plain.add_all(
        Ragged(scopes.ptr, numbers[scopes.items]), factors.starts.array[stays], factors.values.array
    )
    carry_notes(factors, plain, offsets(stays), "")
    return plain_variables, plain


def _without_kinds(
    frozen: FrozenGraph, keep_map: bool, largest: int
) -> tuple[VariableStore, FactorStore]:
    """The smallest kinds become their tables while there is room. The rest are decomposed.

    So is any fold, as a constraint without an output is, since its chain is far smaller.
    """
    lowering, room, paid = Lowering(frozen, MOST_CELLS, lists=False), MAX_TABLE_CELLS, set()
    for f, kind in sorted(frozen.factors.kinds.items(), key=lambda pair: math.prod(pair[1].shape)):
        cells = math.prod(kind.shape)
        most = room if keep_map and isinstance(kind, Graded) else min(room, largest)
        is_small = kind.has_table and cells <= most and not isinstance(kind, Fold)
        if id(kind) in paid or is_small:
            room -= 0 if id(kind) in paid else cells
            paid.add(id(kind))
            lowering.tabulate(f)
        else:
            lowering.decompose(f)
    lowered = lowering.graph()
    if keep_map and lowered.factors.soft:
        raise TooExpensive(
            "a noisy-OR or noisy-MAX is too large for one table. As a chain with helper variables "
            "it keeps Z and the marginals, but has another most probable assignment; if that will "
            "do, take graph.expanded(keep_map=False)"
        )
    variables, factors = lowered.variables.copy(), lowered.factors.copy()
    remove(variables, factors, sorted(lowered.indirect))
    return variables, factors
