"""The arrays with which a count starts."""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.kernels.counting import state
from factorgraph.kernels.counting.clauses import FIRST_CLAUSE, STATES
from factorgraph.kernels.counting.residuals import FIRST_ADDRESS, SLOTS
from factorgraph.kernels.counting.search import PROPAGATE
from factorgraph.kernels.counting.state import NONE, CountState, Record
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.ragged import distinct
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Ints, Ragged, Records, offsets, uniform

_FIRST_ROOM = 256  # in each array that grows
_LESSONS = 128
_FIRST_MOST_CLAUSES = 4000
_COST_OF_A_BYTE = 1.5  # operations
_SCRATCH_BYTES = 64  # for each use and state: scopes, orders and NumPy's temporaries


def initial_state(model: FlatGraph, meter: Meter, keeps_nodes: bool) -> CountState:
    sizes = model.sizes
    scopes = model.scopes
    scopes = scopes.where(sizes[scopes.items] > 1)  # which leaves the order of the cells as it is
    count, states = len(sizes), len(model.unary)
    residuals = min(float(scopes.products(sizes).sum()), meter.memory / 256, 2.0**22)
    kept = _FIRST_ROOM + 2 * keeps_nodes * (count + states)
    blank: dict[str, tuple[int, Any]] = {
        "words": (4 * _FIRST_ROOM, np.int64),
        "residual_buckets": (1 << int(residuals).bit_length(), np.int64),
        "trail": (states, np.int64),
        "changes": (len(scopes.items), state.CHANGE),
        "frames": (count + 1, state.FRAME),
        "components": (2 * count + 1, state.COMPONENT),
        "members": (3 * count, np.int64),
        "queue": (count, np.int64),
        "lone": (count, np.int64),
        "groups": (count, state.GROUP),
        "clause_words": (_FIRST_ROOM + STATES + 2 * states, np.int64),
        "lessons": (_LESSONS, state.LESSON),
        "causes": (states, np.int64),
        "entries": (_FIRST_ROOM, state.ENTRY),
        "buckets": (_FIRST_ROOM, np.int64),
        "branches": (kept, state.BRANCH),
        "items": (kept, np.int64),
    }
    filled: list[tuple[int, Any]] = [
        (count, state.VARIABLE),
        (states, state.STATE),
        (states, np.float64),
    ]
    filled += [(scopes.size, state.TABLE), (len(scopes.items), state.USE)]
    nbytes = sum(n * np.dtype(kind).itemsize for n, kind in [*blank.values(), *filled])
    meter.check_room(nbytes + bytes_around(model))
    meter.spend(_COST_OF_A_BYTE * nbytes)
    meter.check()  # so that a search which can't even begin allocates nothing
    arrays = {name: np.zeros(n, kind) for name, (n, kind) in blank.items()}
    tables, uses = _tables_and_uses(scopes, sizes)
    search = CountState(
        at=_registers(keeps_nodes),
        variables=_variables(model, sizes, scopes),
        states=_states(sizes),
        unary=np.array(model.unary, np.float64),
        tables=tables,
        scopes=np.array(scopes.items, np.int64),
        uses=uses,
        cells=arrays["words"].view(np.float64),
        **arrays,
    )
    search.buckets.fill(NONE)
    search.components[0].count = count
    root = search.frames[0]
    root.total, root.decided, root.first_child, root.last_branch = -np.inf, 1, 1, NONE
    return search


def bytes_around(model: FlatGraph) -> int:
    """What a count needs beside its own arrays and the model's values."""
    return _SCRATCH_BYTES * (len(model.items) + len(model.unary))


def open_scopes(search: CountState) -> tuple[Ints, Ragged]:
    """The tables that are not yet constant, and the variables on which they depend."""
    scopes = Ragged(np.append(search.tables["first"], len(search.scopes)), search.scopes)
    owners, axes = scopes.owners(), search.tables["axes"]
    live = axes[owners] >> (np.arange(len(owners)) - scopes.ptr[owners]) & 1 == 1
    tables = np.flatnonzero(axes)
    return tables, scopes.where(live).take(tables)


def twins_of(search: CountState, starts: Ints) -> Ints:
    """For each table, the first with the same start and shape."""
    firsts, kinds = distinct(uniform(np.column_stack([starts, search.tables["form"]])))
    return firsts[kinds]


def _registers(keeps_nodes: bool) -> Record:
    at = np.zeros(1, state.REGISTERS)[0]
    at.step, at.keeps_nodes, at.level, at.wanted_use = PROPAGATE, keeps_nodes, NONE, NONE
    at.words, at.clause_words, at.components = FIRST_ADDRESS, FIRST_CLAUSE, 1
    at.most_clauses, at.bump = _FIRST_MOST_CLAUSES, 1.0
    return at


def _variables(model: FlatGraph, sizes: Ints, scopes: Ragged) -> Records:
    variables, firsts = np.zeros(len(sizes), state.VARIABLE), model.offsets[:-1]
    uses = offsets(np.bincount(scopes.items, minlength=len(sizes)))
    variables["first"], variables["fixed_at"] = firsts, NONE
    variables["same_as"], variables["implied_by"] = 2 * np.arange(len(sizes)), NONE
    variables["states"] = variables["left"] = sizes
    variables["first_use"], variables["end_use"] = uses[:-1], uses[1:]
    least = np.minimum.reduceat(np.where(model.unary > -np.inf, model.unary, np.inf), firsts)
    variables["plain"] = least == np.maximum.reduceat(model.unary, firsts)
    return variables


def _states(sizes: Ints) -> Records:
    states = np.zeros(int(sizes.sum()), state.STATE)
    states["variable"], states["removed_at"] = np.arange(len(sizes)).repeat(sizes), NONE
    return states


def _tables_and_uses(scopes: Ragged, sizes: Ints) -> tuple[Records, Records]:
    tables, uses = np.zeros(scopes.size, state.TABLE), np.zeros(len(scopes.items), state.USE)
    slots = offsets(sizes[scopes.items] + 1)
    tables["first"], tables["end"] = scopes.ptr[:-1], scopes.ptr[1:]
    tables["slots"] = np.diff(slots[scopes.ptr])
    tables["form"] = distinct(Ragged(scopes.ptr, sizes[scopes.items]))[1]
    places = scopes.items.argsort(kind="stable")
    uses["table"] = owners = scopes.owners()[places]
    uses["axis"] = places - scopes.ptr[owners]
    uses["slot"] = SLOTS + slots[places] - slots[scopes.ptr[owners]]
    return tables, uses
