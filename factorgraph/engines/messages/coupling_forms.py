"""The forms of an engine's packed couplings, and entry lists for those that are read as such."""

from __future__ import annotations

import math

import numpy as np

from factorgraph.engines.packed_tables import PackedTables
from factorgraph.kernels.factor_messages.net import DENSE, SPARSE, EntryLists
from factorgraph.kernels.ragged import distinct, grouped
from factorgraph.planning.table_forms import forms_of
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, offsets, places

NO_FORMS = np.empty(0, np.int64)
NO_LISTS = EntryLists(NO_FORMS, NO_FORMS)


class CouplingForms:
    """`couplings` are merged factors, `shapes` their packed shapes, and `logs` the packed tables.

    `forms` is empty if all are dense. A table with a sliced axis counts as dense, since the
    evidence chooses its numbers.
    """

    def __init__(self, packed: PackedTables, couplings: Ints, shapes: Ragged, logs: Floats) -> None:
        self._packed, self._couplings, self._shapes, self._logs = packed, couplings, shapes, logs
        self._starts = packed.starts[couplings]
        self.forms = NO_FORMS
        unknown = np.diff(offsets(shapes.items)[shapes.ptr]) > 4
        if not unknown.any():  # pairs of bits have a kernel of their own
            return
        pruned = packed.pruned
        self._listed = np.full(len(couplings), -1)
        self._listed[places(couplings, len(packed.starts))[pruned.merged[packed.lists]]] = (
            packed.lists
        )
        unknown &= (self._listed < 0) & (
            pruned.full_scopes.lengths()[couplings] == shapes.lengths()
        )
        if unknown.all():
            forms = forms_of(logs, self._starts, shapes)[0]
        else:
            which = unknown.nonzero()[0]
            forms = np.where(self._listed < 0, DENSE, SPARSE)
            forms[which] = forms_of(logs, self._starts[which], shapes.take(which))[0]
        if forms.any():
            self.forms = forms

    def lists(self, of_all: bool = False) -> EntryLists:
        """For the sparse couplings; or for all, where any other lists every cell of its shape."""
        count = len(self._couplings)
        sparse: Flags = self.forms == SPARSE if len(self.forms) else np.zeros(count, bool)
        chosen = (sparse | of_all).nonzero()[0]
        if not len(chosen):
            return NO_LISTS
        ptr, sizes = self._shapes.take(chosen)
        keys = np.insert(sizes, ptr[:-1], np.where(sparse, self._starts, -1)[chosen])
        firsts, inverse = distinct(Ragged(ptr + np.arange(len(ptr)), keys))
        lists = [self._list(c, sparse[c]) for c in chosen[firsts].tolist()]
        first = np.zeros(count, np.int64)
        first[chosen] = offsets(np.array(list(map(len, lists))))[inverse]
        return EntryLists(first, np.concatenate(lists))

    def _list(self, c: int, is_sparse: bool) -> Ints:
        shape = self._shapes.row(c).tolist()
        table = self._logs[self._starts[c] :]
        if is_sparse and (f := self._listed[c]) >= 0:
            states = self._packed.listed_axes(f)
            cells = (table[: states.shape[1]] > -np.inf).nonzero()[0]
            states = states if len(cells) == states.shape[1] else states.take(cells, axis=1)
        else:
            size = math.prod(shape)
            cells = (table[:size] > -np.inf).nonzero()[0] if is_sparse else np.arange(size)
            states = np.array(np.unravel_index(cells, shape))
        rows, order = grouped(np.ascontiguousarray(states[-1]), np.arange(len(cells)), shape[-1])
        return np.concatenate([rows, cells[order], states.take(order, axis=1).ravel()])
