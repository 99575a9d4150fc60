"""Ising and Potts models, on a grid or on any networkx graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.table_input import numbers
from factorgraph.util.checks import FLAG
from factorgraph.util.labels import as_states
from factorgraph.util.room import check_room
from factorgraph.util.table_labels import check_labels, check_order, is_count_up, labels_along

if TYPE_CHECKING:
    import networkx as nx


def ising(
    sites: tuple[int, int] | nx.Graph, coupling: Any, field: Any = 0.0, *, periodic: bool = False
) -> FactorGraph:
    """p(s) proportional to exp(sum_{edges ij} coupling_ij s_i s_j + sum_i field_i s_i), s = -1, 1.

    Args:
        sites: (rows, columns) for a grid of variables named (row, column), or a networkx graph.
        coupling: one number, which ties the tables; an array with one per edge; a dict by edge; or
            the name of an edge attribute. A grid's edges are the horizontal ones row by row, and
            then the vertical ones.
        field: likewise, by site. For a grid it may be a (rows, columns) array.
        periodic: wrap a grid into a torus, along each side that is longer than 2.

    The tables are in the groups "field" and "coupling".
    """
    layout = _Layout(sites, periodic, 2)
    spins = np.array([-1.0, 1.0])
    fields = layout.by_site(field)
    couplings = layout.by_edge(coupling)
    return layout.graph(
        [-1, 1], fields[..., None] * spins, couplings[..., None, None] * np.outer(spins, spins)
    )


def potts(
    sites: tuple[int, int] | nx.Graph,
    states: int | Iterable[Any],
    coupling: Any,
    field: Any = None,
    *,
    periodic: bool = False,
) -> FactorGraph:
    """p(s) proportional to exp(sum_{edges ij} coupling_ij [s_i = s_j] + sum_i field_i[s_i]).

    `states` is a count C or a list of labels. `field` has C log scores for all sites, or for each.
    A coupling of -inf makes neighbours differ. The rest is as in `ising`.
    """
    options = as_states(states, "a Potts model")
    size = options.size
    layout = _Layout(sites, periodic, size)
    couplings = layout.by_edge(coupling)[..., None, None]
    check_room("the couplings of this model", cells=max(couplings.size, 1) * size**2)
    labels = options.labels
    fields = layout.by_site(np.zeros(size) if field is None else field, labels)
    return layout.graph(labels, fields, np.where(np.eye(size, dtype=bool), couplings, 0.0))


class _Layout:
    """Named sites, and edges as (edges, 2) positions among them."""

    def __init__(self, sites: Any, periodic: bool, states: int) -> None:
        FLAG.check(periodic=periodic)
        self.network = sites if hasattr(sites, "edges") else None
        if self.network is None:
            self.shape = _grid_shape(sites)
            count = math.prod(self.shape)
            check_room(
                "this grid",
                variables=count,
                factors=3 * count,
                edges=5 * count,
                states=count * states,
            )
            self.names = list(np.ndindex(self.shape))
            self.edges = _grid_edges(self.shape, periodic)
        elif periodic:
            raise ModelError("periodic= is for grids; a networkx graph has its own edges")
        else:
            self.shape = (len(sites),)
            self.names = list(sites)
            place = {name: i for i, name in enumerate(self.names)}
            pairs = [(place[a], place[b]) for a, b in sites.edges()]
            self.edges = np.array(pairs, np.int64).reshape(-1, 2)

    def by_site(self, field: Any, states: Sequence[Any] | None = None) -> NDArray[np.float64]:
        """One number, or one for each of the `states`: for all sites, or a stack of those."""
        each = () if states is None else (len(states),)
        if isinstance(field, str) and self.network is not None:
            field = {
                name: data[field] for name, data in self.network.nodes.items() if field in data
            }
        if _is_keyed(field):
            field = _listed(field, self.names, "field", "site")
        array = numbers(field, "field")
        if states is not None:
            for what, labels in labels_along(field, -1, "the labels of field"):
                check_labels(labels, states, what)
        if array.shape == each:
            return array
        if array.shape not in ((*self.shape, *each), (len(self.names), *each)):
            raise ModelError(
                f"field has the shape {array.shape}, but must have {each} for all sites or "
                f"{(*self.shape, *each)} for each"
            )
        listed = array.ndim == 1 + len(each)
        sites = [self.names] if listed else list(map(range, self.shape))
        for axis, needed in enumerate(sites, start=-array.ndim):
            for what, labels in labels_along(field, axis, "the sites of field"):
                if not is_count_up(labels):
                    check_order(labels, needed, what)
        return array.reshape(len(self.names), *each)

    def by_edge(self, coupling: Any) -> NDArray[np.float64]:
        """One number for all edges, or one per edge."""
        if isinstance(coupling, str) and self.network is not None:
            found = list(self.network.edges(data=coupling))
            for a, b, value in found:
                if value is None:
                    raise ModelError(f"the edge {(a, b)!r} has no attribute {coupling!r}")
            coupling = [value for _, _, value in found]
        if _is_keyed(coupling):
            pairs = [(self.names[a], self.names[b]) for a, b in self.edges]
            keys = [pair if pair in coupling else pair[::-1] for pair in pairs]
            coupling = _listed(coupling, keys, "coupling", "edge")
        array = numbers(coupling, "coupling")
        if array.shape not in ((), (len(self.edges),)):
            raise ModelError(
                f"coupling has the shape {array.shape}, but must be one number or one for each of "
                f"the {len(self.edges)} edges"
            )
        return array

    def graph(self, states: Iterable[Any], unary: Any, pairwise: Any) -> FactorGraph:
        graph = FactorGraph()
        names = np.fromiter(self.names, object, len(self.names))
        graph.add_variables(self.names, states)
        graph.add_log_factors(names[:, None], unary, name="field")
        graph.add_log_factors(names[self.edges], pairwise, name="coupling")
        if self.network is None:
            graph.attrs["grid"] = list(self.shape)
        return graph


def _grid_shape(sites: Any) -> tuple[int, ...]:
    is_pair = isinstance(sites, tuple | list) and len(sites) == 2
    if not is_pair or not all(isinstance(n, int | np.integer) and n >= 1 for n in sites):
        raise ModelError(f"sites must be (rows, columns) or a networkx graph, not {sites!r}")
    return tuple(map(int, sites))


def _grid_edges(shape: tuple[int, ...], periodic: bool) -> NDArray[np.int64]:
    sites = np.arange(math.prod(shape)).reshape(shape)
    parts = []
    for axis in (1, 0):
        pairs = np.stack([sites, np.roll(sites, -1, axis)], axis=-1)
        if not (periodic and shape[axis] > 2):
            pairs = np.delete(pairs, -1, axis)
        parts.append(pairs.reshape(-1, 2))
    return np.concatenate(parts)


def _is_keyed(values: Any) -> bool:
    """A dict, or a pandas Series, whose order need not be the graph's."""
    return hasattr(values, "items") and getattr(values, "ndim", 1) == 1


def _listed(given: Mapping[Any, Any], keys: list[Any], what: str, kind: str) -> list[Any]:
    """The values in the order of `keys`, which must be just the keys that they have."""
    values = dict(given.items())
    known = set(keys)
    for key in keys:
        if key not in values:
            raise ModelError(f"{what} has no value for the {kind} {key!r}")
    for key in values:
        if key not in known:
            raise ModelError(f"{what} has a value for {key!r}, which is no {kind} or repeats one")
    return [values[key] for key in keys]
