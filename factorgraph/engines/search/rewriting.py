"""A simpler model with the same variables, from what propagation and probing have found.

- A variable that is equivalent to another is replaced by it, in all tables but a new one.
- A table whose scope lies within that of another is multiplied into it.
- When neither applies and no nodes are kept, the tables of a variable are multiplied if their
  product is small. The next count sums that variable out at its root.

Z stays the same. If nodes are kept, so does the weight of every assignment.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.engines.search.counter_layout import open_scopes
from factorgraph.kernels.counting.merging import find_hosts, gather_buckets, multiply
from factorgraph.kernels.counting.residuals import SLOTS
from factorgraph.kernels.counting.state import NONE, CountState
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.ragged import grouped, transposed
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, offsets, ranges, stack, uniform
from factorgraph.util.parallel import SLICE

_MOST_HOST_CELLS = 4096
_MOST_BUCKET_CELLS = 64
_MOST_WORK = 3e8  # of multiplying, in one rewrite
_FIXED_COST, _USE_COST = 500_000, 150  # operations
_BYTES_PER_USE = 120
_EQUAL_THEN_UNEQUAL = np.array([0, -np.inf, -np.inf, 0, -np.inf, 0, 0, -np.inf])


class _Tables(NamedTuple):
    scopes: Ragged
    starts: Ints
    values: Floats


def rewritten(s: CountState, meter: Meter, held: int) -> FlatGraph | None:
    """Rewrite the model of a search at its root. None if that gains nothing or costs too much."""
    held += 16 * (s.at.words + len(s.unary)) + _BYTES_PER_USE * len(s.uses)
    if held > meter.memory:
        return None
    meter.spend(_FIXED_COST + _USE_COST * len(s.uses))
    model, literals = _open_model(s), _literals(s)
    hosts = _supersets(_renamed(model, literals), model.sizes, meter)
    if not s.at.keeps_nodes and not _changed(model, literals, hosts).any():
        model, hosts = _buckets(model)
    changed = _changed(model, literals, hosts)
    if not changed.any():
        return None
    rows = np.unique(hosts[changed], return_inverse=True)[1]
    factors = grouped(rows, np.flatnonzero(changed), int(rows.max()) + 1)
    products = _products(model, literals, factors, meter, held)
    if products is None:
        return None
    kept = _tables_of(model, np.flatnonzero(~changed))
    parts = kept, products, _equivalences(literals), _constant(s)
    return _assembled(model.offsets, model.unary, *parts)


def residual_model(s: CountState) -> FlatGraph:
    """The model as the search has it at its root."""
    model = _open_model(s)
    tables = _Tables(model.scopes, model.starts, model.values)
    return _assembled(model.offsets, model.unary, tables, _constant(s))


def _constant(s: CountState) -> _Tables:
    return _Tables(uniform(np.zeros((1, 0), np.int64)), np.zeros(1, int), s.frames["product"][:1])


def _open_model(s: CountState) -> FlatGraph:
    """The model without the root's product. A fixed or summed variable keeps one state."""
    variables, (tables, scopes) = s.variables, open_scopes(s)
    summed, fixed = variables["owner"] == NONE, variables["fixed_at"] != NONE
    out = (s.states["removed_at"] != NONE) | summed[s.states["variable"]]
    unary = np.where(out, -np.inf, s.unary)
    unary[variables["first"][summed]] = unary[variables["value"][fixed]] = 0.0
    starts = s.tables["residual"][tables] + SLOTS + s.tables["slots"][tables]
    firsts = offsets(variables["states"].astype(np.int64))
    return FlatGraph(firsts, unary, *scopes, starts, s.cells[: s.at.words])


def _literals(s: CountState) -> Ints:
    """What each variable is to be replaced by: 2v is v, and 2v + 1 its negation."""
    literals = s.variables["same_as"].astype(np.int64)
    while ((further := literals[literals >> 1] ^ literals & 1) != literals).any():
        literals = further
    is_open = (s.variables["fixed_at"] == NONE) & (s.variables["owner"] != NONE)
    return np.where(is_open & is_open[literals >> 1], literals, 2 * np.arange(len(literals)))


def _equivalences(literals: Ints) -> _Tables:
    replaced = np.flatnonzero(literals >> 1 != np.arange(len(literals)))
    scopes = uniform(np.column_stack([literals[replaced] >> 1, replaced]))
    return _Tables(scopes, 4 * (literals[replaced] & 1), _EQUAL_THEN_UNEQUAL)


def _supersets(scopes: Ragged, sizes: Ints, meter: Meter) -> Ints:
    """The host of each table. Those with the same host are to be multiplied."""
    hosts, roomy = np.empty(scopes.size, np.int64), scopes.products(sizes) <= _MOST_HOST_CELLS
    uses, marks = transposed(scopes, len(sizes)), np.full(len(sizes), NONE)
    meter.spend(find_hosts(scopes, uses, roomy, SLICE, marks, hosts))
    return hosts


def _buckets(model: FlatGraph) -> tuple[FlatGraph, Ints]:
    """Hosts that gather the tables of some variables, whose unary weights become tables too."""
    scopes, sizes = model.scopes, model.sizes
    uses, hosts = transposed(scopes, len(sizes)), np.full(scopes.size, NONE)
    used = np.flatnonzero(uses.lengths())
    order, marks = used[uses.lengths()[used].argsort(kind="stable")], np.full(len(sizes), NONE)
    chosen = order[: gather_buckets(scopes, uses, sizes, order, _MOST_BUCKET_CELLS, marks, hosts)]
    hosts = np.where(hosts == NONE, np.arange(scopes.size), hosts)
    unary = model.unary.copy()
    unary[ranges(model.offsets[chosen], sizes[chosen])] = 0.0
    weights = _Tables(uniform(chosen[:, None]), model.offsets[chosen], model.unary)
    model = _assembled(model.offsets, unary, _Tables(scopes, model.starts, model.values), weights)
    return model, np.append(hosts, hosts[uses.items[uses.ptr[chosen]]])


def _changed(model: FlatGraph, literals: Ints, hosts: Ints) -> Flags:
    changed: Flags = np.bincount(hosts)[hosts] > 1
    changed[model.scopes.owners()[literals[model.items] >> 1 != model.items]] = 1
    return changed


def _products(
    model: FlatGraph, literals: Ints, factors: Ragged, meter: Meter, held: int
) -> _Tables | None:
    """A table for each row of `factors`."""
    sizes, parts = model.sizes, model.scopes.take(factors.items)
    joined = Ragged(parts.ptr[factors.ptr], literals[parts.items] >> 1)
    scopes = _without_repeats(joined, len(sizes))
    cells = scopes.products(sizes)
    work = 5 * float((cells * joined.lengths()).sum())
    if work > _MOST_WORK or held + 16 * cells.sum() > meter.memory:
        return None
    meter.spend(work)
    starts = offsets(cells.astype(np.int64))
    values = np.empty(starts[-1])
    multiply(model, literals, factors, scopes, np.zeros(len(sizes), np.int64), values)
    return _Tables(scopes, starts[:-1], values)


def _renamed(model: FlatGraph, literals: Ints) -> Ragged:
    return _without_repeats(Ragged(model.ptr, literals[model.items] >> 1), len(literals))


def _without_repeats(rows: Ragged, count: int) -> Ragged:
    """Each row in rising order. All items are below `count`."""
    pairs = np.sort(rows.owners() * count + rows.items)
    return Ragged(rows.ptr, pairs % count).where(np.diff(pairs, prepend=-1) > 0)


def _tables_of(model: FlatGraph, tables: Ints) -> _Tables:
    return _Tables(model.scopes.take(tables), model.starts[tables], model.values)


def _assembled(firsts: Ints, unary: Floats, *parts: _Tables) -> FlatGraph:
    scopes, starts, values = zip(*parts, strict=True)
    shifts = np.cumsum([0, *map(len, values)])
    shifted = np.concatenate([part + shift for part, shift in zip(starts, shifts, strict=False)])
    return FlatGraph(firsts, unary, *stack(*scopes), shifted, np.concatenate(values))
