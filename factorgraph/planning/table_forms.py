"""The forms of tables, and how many numbers the messages of each form read."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.net import SPARSE
from factorgraph.kernels.factor_messages.recognition import recognise
from factorgraph.kernels.ragged import distinct
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Floats, Ints, Ragged, uniform

_FEWEST_CELLS = 64  # below this, a form changes no choice of engine


def forms_of(logs: Floats, starts: Ints, shapes: Ragged) -> tuple[Ints, Ints]:
    """See `recognise`. Tables that share a start are looked at once."""
    inverse: Ints | slice = slice(None)
    if not (starts[1:] > starts[:-1]).all():
        firsts, inverse = distinct(uniform(starts[:, None].copy()))
        starts, shapes = starts[firsts], shapes.take(firsts)
    forms, entries = np.empty((2, len(starts)), np.int64)
    recognise(logs, starts, shapes, forms, entries)
    return forms[inverse], entries[inverse]


def stays_listed(pruned: PrunedGraph) -> Ints:
    """The listed factors that messages can read as they are: merged with none, and not sliced."""
    listed = pruned.frozen.is_listed.nonzero()[0]
    if not len(listed):
        return listed
    merged = pruned.merged[listed]
    axes = pruned.scopes.lengths()[merged]
    alone = np.bincount(pruned.merged)[merged] == 1
    beyond_two_bits = (axes > 1) & (pruned.scopes.take(merged).products(pruned.frozen.sizes) > 4)
    unsliced = axes == pruned.full_scopes.lengths()[merged]
    return listed.compress(alone & beyond_two_bits & unsliced)


def message_work(pruned: PrunedGraph) -> tuple[Floats, Ints]:
    """For each merged factor: about how many numbers its messages read, and its likely form.

    It goes by the graph's own tables. Merging or fixing a variable may make more forms.
    """
    frozen = pruned.frozen
    work = pruned.scopes.products(frozen.sizes)
    forms = np.zeros(len(work), np.int64)
    is_large = (work >= _FEWEST_CELLS) & (pruned.scopes.lengths() > 1)
    if is_large.any():
        is_large &= np.bincount(pruned.merged) == 1
        whole = frozen.cells == work[pruned.merged]
        factors = (is_large[pruned.merged] & whole & ~frozen.is_listed).nonzero()[0]
        ptr, items = frozen.scopes.take(factors)
        found = forms_of(frozen.values, frozen.starts[factors], Ragged(ptr, frozen.sizes[items]))
        forms[pruned.merged[factors]], work[pruned.merged[factors]] = found
    if len(listed := stays_listed(pruned)):
        forms[pruned.merged[listed]], work[pruned.merged[listed]] = SPARSE, frozen.cells[listed]
    return work, forms
