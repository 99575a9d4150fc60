"""Makes smaller networks from larger ones, in a workspace that it keeps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.branch_and_bound.network import Network
from factorgraph.kernels.branch_and_bound.reduction import eliminate, gather, restore, restrict
from factorgraph.kernels.branch_and_bound.table_pool import Pool
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.tournament import nodes_for
from factorgraph.planning.meter import Meter, Receipt
from factorgraph.util.arrays import Flags, Ints

NO_ORDER = np.empty(0, np.int64)

_OVERHEAD = 6e4  # operations, for the calls and allocations of one reduction
_OBJECTS = 2000  # bytes, for the headers of a dozen arrays


class WayBack(NamedTuple):
    """What turns an assignment of a reduced network into one of the network that it came from."""

    earlier: WayBack | None  # and from there on
    offsets: Ints
    sizes: Ints
    states: Ints
    trail: Ints
    kept: Ints
    receipt: Receipt


class Reduced(NamedTuple):
    network: Network
    constant: float  # what its assignments score besides
    way: WayBack | None
    origins: Ints  # the first network's number for each of its states
    receipts: tuple[Receipt, ...] = ()

    @staticmethod
    def first(network: Network) -> Reduced:
        return Reduced(network, 0.0, None, np.arange(len(network.graph.unary)))

    @property
    def graph(self) -> FlatGraph:
        return self.network.graph

    def restored(self, chosen: Ints) -> Ints:
        """The states of the first network's variables, from those of this one's."""
        way = self.way
        while way is not None:
            fuller = np.zeros(len(way.sizes), np.int64)
            fuller[way.kept] = chosen
            restore(way.offsets, way.sizes, way.states, way.trail, fuller)
            way, chosen = way.earlier, fuller
        return chosen


class Reducer:
    """Reduces one graph, and all networks that come of it. Call `make_room` first."""

    def __init__(self, graph: FlatGraph, meter: Meter) -> None:
        self._meter = meter
        count, tables = len(graph.offsets) - 1, len(graph.ptr) + len(graph.offsets) + 1
        edges = 2 * len(graph.items) + 1024
        messages = 2 * int(graph.sizes[graph.items].sum()) + 4096
        numbers = 3 * tables + 5 * edges + messages + 11 * count + 2 * len(graph.unary)
        self._receipt = meter.take(8 * numbers)
        ints = np.empty((5, count), np.int64)
        room = FlatGraph(
            offsets=graph.offsets,
            unary=np.empty(len(graph.unary)),
            ptr=np.empty(tables, np.int64),
            items=np.empty(edges, np.int64),
            starts=np.empty(tables, np.int64),
            values=np.empty(0),
            owners=np.empty(edges, np.int64),
        )
        self._pool = Pool(
            graph=room,
            sizes=ints[0],
            message_starts=np.empty(edges + 1, np.int64),
            messages=np.empty(messages),
            is_live=np.empty(tables, bool),
            degrees=ints[1],
            head=ints[2],
            earlier=np.empty(edges, np.int64),
            marks=ints[3],
            positions=NO_ORDER,
            counts=np.zeros(3, np.int64),
            constant=np.zeros(1),
        )
        self._near, self._keys = ints[4], np.empty(nodes_for(count))
        self._axes = np.empty((2, 64), np.int64)
        self._everything = np.ones(count, bool)

    def make_room(self, cells: int, largest: int) -> None:
        """Make room for tables with this many cells in all, and for buckets up to the `largest`."""
        room = self._pool.graph
        if cells > len(room.values):
            self._for_tables = self._meter.take(16 * cells)
            self._pool = self._pool._replace(graph=room._replace(values=np.empty(cells)))
            self._trail = np.empty(cells + len(room.items), np.int64)
        if largest > len(self._pool.positions):
            self._for_buckets = self._meter.take(16 * largest)
            self._pool = self._pool._replace(positions=np.empty(largest, np.int64))
            self._bucket = np.empty(largest)

    def reduced(
        self, start: Reduced, limit: float, inside: Flags | None = None, order: Ints = NO_ORDER
    ) -> Reduced:
        """See the kernels `restrict` and `eliminate` for the arguments."""
        graph = start.graph
        count = len(graph.offsets) - 1
        sizes, states = np.empty(count, np.int64), np.empty(len(graph.unary), np.int64)
        room = FlatGraph(graph.offsets, *self._pool.graph[1:])  # states keep their places
        pool = Pool(room, sizes, *self._pool[2:])
        inside = self._everything[:count] if inside is None else inside
        restrict(start.network, inside, pool, states, self._axes)
        sizes = sizes.copy()
        keys = self._keys[: nodes_for(count)]
        lengths = eliminate(pool, order, limit, self._trail, keys, self._near, self._bucket)
        smaller, kept, receipt = self._blank(*lengths)
        sources = np.empty(lengths[1], np.int64)
        gather(pool, states, smaller, kept, sources)
        _, steps, end = pool.counts.tolist()
        self._meter.spend(_OVERHEAD + 1.5 * steps)
        for_way = self._meter.take(_OBJECTS + 8 * (3 * count + len(states) + end))
        trail = self._trail[:end].copy()
        way = WayBack(start.way, graph.offsets, sizes, states, trail, kept, for_way)
        constant = start.constant + float(pool.constant[0])
        return Reduced(smaller, constant, way, start.origins[sources], (receipt,))

    def twin(self, given: Reduced) -> Reduced:
        """A copy that shares the tables, but has unary weights and messages of its own."""
        graph, starts, messages = given.network
        receipt = self._meter.take(_OBJECTS + graph.unary.nbytes + messages.nbytes)
        network = Network(graph._replace(unary=graph.unary.copy()), starts, messages.copy())
        return given._replace(network=network, receipts=(*given.receipts, receipt))

    def _blank(
        self, count: int, states: int, tables: int, edges: int, cells: int, messages: int
    ) -> tuple[Network, Ints, Receipt]:
        numbers = 2 * count + 2 * states + 2 * tables + 4 * edges + cells + messages
        receipt = self._meter.take(_OBJECTS + 8 * numbers)
        graph = FlatGraph(
            offsets=np.empty(count + 1, np.int64),
            unary=np.empty(states),
            ptr=np.empty(tables + 1, np.int64),
            items=np.empty(edges, np.int64),
            starts=np.empty(tables + 1, np.int64),
            values=np.empty(cells),
            owners=np.empty(edges, np.int64),
            around_ptr=np.empty(count + 1, np.int64),
            around=np.empty(edges, np.int64),
        )
        network = Network(graph, np.empty(edges + 1, np.int64), np.empty(messages))
        return network, np.empty(count, np.int64), receipt
