"""From the user's `prior` to a pseudo-count for each parameter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from factorgraph import Factor, FactorGroup, ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.group_input import group_tables
from factorgraph.graph.kind_input import contents_of
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.table_input import as_floats, as_logs, is_number
from factorgraph.models.learning.gates import FittedGate
from factorgraph.models.learning.model import Model
from factorgraph.models.learning.selection import ids_of, look_up
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import FINITE, Blame
from factorgraph.util.table_labels import check_labels, labels_along

_LARGEST = 1e15


def read_prior(model: Model, prior: Any) -> Floats:
    """One number is for every cell. A dict has one, or an array, for each of some tables."""
    parameters = model.parameters
    if not isinstance(prior, Mapping):
        if not is_number(prior) and not isinstance(prior, str) and np.iterable(prior):
            raise ModelError("prior must be one number, or a dict such as {'wet': counts}")
        FINITE.check(prior=prior)
        return np.full(len(parameters.cells), float(prior))
    counts = np.zeros(len(parameters.frozen.values))
    for key, part, found in _by_key(model, prior):
        frozen, ids = model.parts[part], ids_of(found)
        where = f" in the {('first', 'step')[part]} graph" if len(model.parts) > 1 else ""
        with Blame(partial("the prior for {!r}{}".format, key, where)):
            _check_is_whole(frozen, ids)
            for f, own in _by_factor(frozen, found, prior[key]).items():
                start = model.firsts[part] + frozen.starts[f]
                counts[start : start + frozen.cells[f]] = _not_huge(own)
    return counts[parameters.cells]


def _by_key(model: Model, prior: Mapping[Any, Any]) -> list[tuple[Any, int, Factor | FactorGroup]]:
    """Each key, with a graph where it is fitted. A factor comes after a group, and overrides it."""
    keys: dict[tuple[int, bool, bytes], tuple[Any, int, Factor | FactorGroup]] = {}
    for key in prior:
        with Blame(partial("the prior for {!r}".format, key)):
            for part, found in _fitted(model, key):
                place = part, isinstance(found, Factor), ids_of(found).tobytes()
                if len(ids_of(found)) and place in keys:
                    raise ModelError(f"that table already has one, as {keys[place][0]!r}")
                keys[place] = key, part, found
    return [keys[place] for place in sorted(keys)]


def _fitted(model: Model, key: Any) -> list[tuple[int, Factor | FactorGroup]]:
    found = look_up(model.graphs, key).items()
    fitted = [(part, each) for part, each in found if model.is_fitted(part, ids_of(each))]
    if not fitted:
        raise ModelError("that table is not among those that are fitted")
    return fitted


def _check_is_whole(frozen: FrozenGraph, ids: Ints) -> None:
    if len(ids) == 1 and np.count_nonzero(frozen.starts == frozen.starts[ids[0]]) > 1:
        raise ModelError("that factor shares its table with its tied group; name the group")


def _by_factor(frozen: FrozenGraph, found: Factor | FactorGroup, given: Any) -> dict[int, Any]:
    """The flat pseudo-counts of each factor, or one number for all of its cells."""
    ids = ids_of(found).tolist()
    if is_number(given):
        FINITE.check(it=float(given))
        return dict.fromkeys(ids, float(given))
    if isinstance(found, Factor):
        return {found.id: _of_one(frozen, found.id, given)}
    if not frozen.factors.kinds.keys().isdisjoint(ids):
        return dict(_of_gates(frozen, ids, found.tied, given))
    tables = group_tables(given, frozen.scopes.take(ids_of(found)), frozen.variables, False, ids)
    if found.tied and not tables.tied and ids:
        raise ModelError("a tied group takes one table, not one for each factor")
    return {
        f: _potentials(tables.values[start : start + frozen.cells[f]], tables.kinds.get(i))
        for i, (f, start) in enumerate(zip(ids, tables.starts, strict=True))
    }


def _of_gates(
    frozen: FrozenGraph, ids: list[int], tied: bool, given: Any
) -> Iterator[tuple[int, Floats]]:
    """A group with gates takes one array for all, or unless it is tied, a list with one each."""
    has_each = isinstance(given, list | tuple | np.ndarray) and len(given) == len(ids)
    if tied or not has_each or all(as_floats(each).ndim == 1 for each in given):
        given = [given] * len(ids)
    for f, own in zip(ids, given, strict=True):
        yield f, _of_one(frozen, f, own)


def _of_one(frozen: FrozenGraph, f: int, given: Any) -> Floats:
    scope, gate = frozen.scopes.row(f).tolist(), frozen.factors.kinds.get(f)
    if not isinstance(gate, FittedGate):
        return _potentials(*contents_of(given, frozen.variables, scope, logs=False))
    array, shape = as_floats(given), (len(gate.own_rows), gate.shape[-1])
    if array.shape != shape:
        each = "parent" if gate.start.name == "noisy-OR" else "state of each parent"
        raise ModelError(
            f"the table has shape {array.shape}, but this {gate.start.name} needs {shape}: the "
            f"child's states in a row for each {each}, and then in one for the leak"
        )
    for what, labels in labels_along(given, -1, "the columns"):
        check_labels(labels, frozen.variables.states[scope[-1]].labels, what)
    for what, labels in labels_along(given, -2, "the rows"):
        check_labels(labels, _cause_labels(frozen, gate, scope[:-1]), what)
    as_logs(array, logs=False)  # It names any entry that is negative or not finite.
    counts = np.zeros(gate.table_shape)
    counts[gate.own_rows] = array
    return counts.ravel()


def _cause_labels(frozen: FrozenGraph, gate: FittedGate, parents: list[int]) -> list[Any]:
    names, states = frozen.variables.names, frozen.variables.states
    if gate.start.name == "noisy-OR":
        return [*(names[v] for v in parents), "leak"]
    return [*((names[v], label) for v in parents for label in states[v].labels), "leak"]


def _potentials(logs: Floats, kind: Kind | None) -> Floats:
    return np.exp(logs if kind is None else kind.table().ravel())


def _not_huge(counts: Floats) -> Floats:
    if np.max(counts) > _LARGEST:
        raise ModelError(f"a pseudo-count may be at most {_LARGEST:g}, not {np.max(counts):g}")
    return counts
