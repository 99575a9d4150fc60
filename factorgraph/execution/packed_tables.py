"""The model as kernels see it: pruned, with merged factors and axes in one global order."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.execution.requests import Request
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.kernels.evidence import Binding, bind
from factorgraph.kernels.ragged import distinct
from factorgraph.kernels.table_transfer import Layout, arrangements, normalise, transfer
from factorgraph.planning.pruning import Structure
from factorgraph.util.arrays import Flags, Floats, Ints, aligned, offsets, places, ranges, uniform

_PIECE = 2**16


class Bound(NamedTuple):
    """Evidence applied to a reduced model: see kernels.layout.bind."""

    unary: Floats
    active: Flags
    starts: Ints
    constants: Floats


class Tables(NamedTuple):
    """The reduced tables. Those of the links, if any were given, go first."""

    ptr: Ints
    links: int  # how many of them belong to links
    of_merged: Ints  # each merged factor's table
    kinds: Ints  # of the model's factors: those of one kind have the same reduced table
    sources: Ints  # a factor of each kind


class Reduction:
    """Where everything goes. Free variables are numbered by their place in `order`.

    A table's sliced axes come first, so that observing them only moves its start. Tied factors go
    on sharing a table where they can.

    For the table interpreter, pruned states are cut out. An engine that passes messages along
    `links` gets their tables in that order, with all states; `pad` can fill every variable up to
    one size with states of weight zero.
    """

    def __init__(
        self, structure: Structure, order: Ints, links: Ints | None = None, pad: int = 0
    ) -> None:
        self.structure, self.order = structure, order
        self._links = np.empty(0, np.int64) if links is None else links
        model, self.sliced = structure.model, structure.sliced.nonzero()[0]
        position = places(order, len(structure.sliced))
        rank = (
            np.where(position < 0, -1, position + len(self.sliced))
            if len(self.sliced)
            else position
        )
        rank[self.sliced] = np.arange(len(self.sliced))
        first, counts, states = _kept_states(structure, links is None, pad)
        self.layout = Layout(model.scopes, model.sizes, rank, first, counts, states)

        self.sizes, self._model_offsets = counts[order], model.offsets
        self.offsets = offsets(self.sizes)
        self.state_count = int(self.offsets[-1])
        padded = (self.sizes > model.sizes[order]).nonzero()[0]
        real = model.sizes[order[padded]]
        self.padding = ranges(self.offsets[padded] + real, pad - real)
        self.known = np.where(rank < 0, states[first], -1)
        fixed = (rank < 0).nonzero()[0]
        self._certain = model.offsets[fixed] + self.known[fixed]

        self.starts = self.tables.ptr[self.tables.of_merged]
        self.cell_count, self.link_cells = map(int, self.tables.ptr[[-1, self.tables.links]])
        self.binding = Binding(
            position, self.known, model.offsets, self.offsets, first, states, self._shifts()
        )

    @cached_property
    def cells(self) -> Ints:
        """Where each kept state lies in an array over all of the model's states."""
        kept = self.layout.states[ranges(self.layout.first[self.order], self.sizes)]
        return kept + self._model_offsets[self.order].repeat(self.sizes)

    @cached_property
    def tables(self) -> Tables:
        sources, kinds = _kinds(self.structure, self.layout)
        owner = self._owners(kinds, len(sources))
        owning = owner == np.arange(len(owner))
        links = self._links[owning[self._links]]
        owning[links] = False
        owners = np.append(links, owning.nonzero()[0])
        ptr = offsets(self.structure.full_scopes.products(self.layout.counts)[owners].astype(int))
        return Tables(ptr, len(links), places(owners, len(owner))[owner], kinds, sources)

    def _owners(self, kinds: Ints, count: int) -> Ints:
        """For each merged factor, the one whose table it reads: itself, unless it is tied."""
        kind, owner = np.empty(self.structure.scopes.size, np.int64), np.empty(count, np.int64)
        kind[self.structure.merged] = kinds
        owner[kind] = np.arange(len(kind))
        return owner[kind]

    def table_cells(self, merged: Ints) -> Ints:
        ptr, tables = self.tables.ptr, self.tables.of_merged[merged]
        return ptr[tables + 1] - ptr[tables]

    def _shifts(self) -> Ints:
        if not len(self.sliced):
            return np.empty((0, 3), np.int64)
        scopes = self.structure.full_scopes
        rows = scopes.where(self.structure.sliced[scopes.items])
        lengths, strides = rows.lengths(), np.empty_like(rows.items)
        span = self.table_cells(np.arange(rows.size))
        for axis in range(lengths.max(initial=0)):
            longer = (lengths > axis).nonzero()[0]
            span[longer] //= self.layout.counts[rows.items[rows.ptr[longer] + axis]]
            strides[rows.ptr[longer] + axis] = span[longer]
        return np.column_stack([rows.owners(), rows.items, strides])

    def log_tables(self, model: Model) -> tuple[Floats, Floats, float]:
        """The tables as logs with peaks of 0; their `normalise` lows; and the sum of the shifts."""
        tables, logs = self.tables, aligned(self.cell_count)
        logs.fill(0.0)
        for first in range(0, len(tables.sources), _PIECE):
            factors = tables.sources[first : first + _PIECE]
            ours = self.starts[self.structure.merged[factors]]
            self.transfer(factors, model.starts[factors], ours, model.values, logs, True)
        peaks, lows = np.empty((2, len(tables.ptr) - 1))
        normalise(tables.ptr, logs, peaks, lows)
        with np.errstate(over="ignore"):
            return logs, lows, float(peaks[tables.of_merged].sum())

    def transfer(
        self, factors: Ints, theirs: Ints, ours: Ints, model: Floats, reduced: Floats, forward: bool
    ) -> None:
        transfer(
            self.layout, factors, theirs, ours, model, reduced, forward, np.zeros((3, 64), np.int64)
        )

    def bind(self, constant: float, rows: Ints, log_weights: Floats) -> Bound:
        """Apply rows of observed states, one for each lane."""
        lanes, starts = len(rows), self.starts.copy() if len(self.sliced) else self.starts
        unary, active = np.zeros(self.state_count * lanes), np.zeros(len(self.order), bool)
        bound = Bound(unary, active, starts, np.array([constant] * lanes))
        bind(self.binding, rows, log_weights, *bound)
        return bound

    def blank_marginals(self, case: Case) -> Floats:
        """An array over all states, with only the fixed and the sliced variables filled in."""
        marginals = np.zeros(self._model_offsets[-1])
        marginals[self._certain] = 1.0
        marginals[self._model_offsets[self.sliced] + case.states[self.sliced]] = 1.0
        return marginals

    def kept_states(self, place: int) -> Ints:
        return self.layout.states[self.layout.first[self.order[place]] :][: self.sizes[place]]

    def all_states(self, case: Case, free: Ints) -> Ints:
        """From rows of the free variables' kept states to rows of every variable's own states."""
        states = np.tile(np.where(self.known < 0, case.states, self.known), (len(free), 1))
        states[:, self.order] = self.layout.states[self.layout.first[self.order] + free]
        return states


def _kept_states(structure: Structure, compact: bool, pad: int) -> tuple[Ints, Ints, Ints]:
    """See `Layout`. The variables that keep all of their states share one list."""
    model = structure.model
    cut = (structure.sizes < model.sizes) & ~structure.sliced & (compact | ~structure.free)
    short = (structure.free & (model.sizes < pad)).nonzero()[0]
    whole = np.arange(model.sizes.max(initial=0))
    first = np.zeros(len(cut), np.int64)
    if not cut.any() and not len(short):
        return first, model.sizes, whole
    cut_states = (structure.alive & cut.repeat(model.sizes)).nonzero()[0]
    cut_states -= model.offsets[:-1][cut].repeat(structure.sizes[cut])
    short_states = np.arange(pad) * (np.arange(pad) < model.sizes[short, None])
    counts = np.where(cut, structure.sizes, model.sizes)
    first[cut] = len(whole) + offsets(counts[cut])[:-1]
    first[short], counts[short] = len(whole) + len(cut_states) + pad * np.arange(len(short)), pad
    return first, counts, np.concatenate([whole, cut_states, short_states.ravel()])


def _kinds(structure: Structure, layout: Layout) -> tuple[Ints, Ints]:
    """A factor of each kind, and each factor's kind."""
    model, scopes = structure.model, structure.model.scopes
    each = np.arange(scopes.size)
    if not len(model.tied):
        return each, each
    tied = model.tied[np.bincount(structure.merged)[structure.merged[model.tied]] == 1]
    rows = scopes.take(tied)
    arrangements(layout, structure.sliced, model.starts, tied, rows)
    firsts, alike = distinct(rows)
    each[tied] = tied[firsts][alike]
    is_source = each == np.arange(scopes.size)
    return is_source.nonzero()[0], (is_source.cumsum() - 1)[each]


class Slots:
    """Room for the beliefs of a request in reduced layout, and the way back from there."""

    def __init__(self, reduction: Reduction, request: Request, bound: Bound) -> None:
        self._reduction, self._request = reduction, request
        self.merged = reduction.structure.merged[request.factors]
        keys = np.column_stack([reduction.tables.kinds[request.factors], request.targets])
        self._firsts, kinds = distinct(uniform(keys))
        self._ptr = offsets(reduction.table_cells(self.merged[self._firsts]))
        self.targets = self._ptr[kinds] + (bound.starts - reduction.starts)[self.merged]
        self.values = np.zeros(self._ptr[-1])

    def result(self) -> Floats:
        request, out = self._request, np.zeros(self._request.size)
        factors, targets = request.factors[self._firsts], request.targets[self._firsts]
        self._reduction.transfer(factors, targets, self._ptr[:-1], out, self.values, False)
        return out
