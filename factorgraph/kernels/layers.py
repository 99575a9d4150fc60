"""The inner loops of Sugiyama's layout: the order within each layer, and the places along it."""

from __future__ import annotations

from typing import NamedTuple

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Floats, Ints, Ragged


class Layers(NamedTuple):
    """Each layer's nodes in order, and each node's neighbours in the layers above and below."""

    rows: Ragged
    ups: Ragged
    downs: Ragged
    ranks: Ints  # of each node in its row
    places: Floats  # the same from 0 to 1


@kernel
def sort_by_barycentres(layers: Layers, upwards: bool, centres: Floats) -> None:
    """Sort each row in turn by the mean place of each node's neighbours in the row before."""
    ptr, nodes = layers.rows
    count, towards = len(ptr) - 1, layers.downs if upwards else layers.ups
    for r in range(count):
        _note_places(layers, nodes[ptr[r] : ptr[r + 1]])
    for turn in range(count):
        r = count - 1 - turn if upwards else turn
        row = nodes[ptr[r] : ptr[r + 1]]
        for i in range(len(row)):
            node, total = row[i], 0.0
            near = towards.items[towards.ptr[node] : towards.ptr[node + 1]]
            for other in near:
                total += layers.places[other]
            centres[node] = total / len(near) if len(near) else layers.places[node]
            j = i
            while j and centres[row[j - 1]] > centres[node]:
                row[j] = row[j - 1]
                j -= 1
            row[j] = node
        _note_places(layers, row)


@kernel
def swap_neighbours(layers: Layers) -> None:
    """Go along each row, and exchange two nodes if their edges then cross less."""
    ptr, nodes = layers.rows
    for r in range(len(ptr) - 1):
        row = nodes[ptr[r] : ptr[r + 1]]
        for i in range(len(row) - 1):
            a, b = row[i], row[i + 1]
            if _gain(layers.ups, layers.ranks, a, b) + _gain(layers.downs, layers.ranks, a, b) > 0:
                row[i], row[i + 1] = b, a
        _note_places(layers, row)


@inlined
def _gain(side: Ragged, ranks: Ints, a: int, b: int) -> int:
    gain = 0
    for m in side.items[side.ptr[a] : side.ptr[a + 1]]:
        for n in side.items[side.ptr[b] : side.ptr[b + 1]]:
            gain += int(ranks[m] > ranks[n]) - int(ranks[m] < ranks[n])
    return gain


@inlined
def _note_places(layers: Layers, row: Ints) -> None:
    for i in range(len(row)):
        layers.ranks[row[i]], layers.places[row[i]] = i, (i + 0.5) / len(row)


@kernel
def crossings(layers: Layers, tree: Ints) -> int:
    """The number of crossings.

    An edge crosses those from earlier nodes of its row that end further right. A Fenwick tree
    counts their ends, from the right: Barth, Jünger and Mutzel (2002).
    """
    ptr, nodes = layers.rows
    downs, count = layers.downs, 0
    for r in range(len(ptr) - 2):
        width = ptr[r + 2] - ptr[r + 1]
        tree[: width + 1] = 0
        for node in nodes[ptr[r] : ptr[r + 1]]:
            ends = downs.items[downs.ptr[node] : downs.ptr[node + 1]]
            for end in ends:
                at = width - 1 - layers.ranks[end]
                while at:
                    count += tree[at]
                    at &= at - 1
            for end in ends:
                at = width - layers.ranks[end]
                while at <= width:
                    tree[at] += 1
                    at += at & -at
    return count


@kernel
def make_rising(values: Floats, weights: Floats, firsts: Ints) -> None:
    """Isotonic regression in place, by pooling adjacent violators. It overwrites the weights.

    Pool p starts at `firsts[p]`, and has its mean and its weight at place p.
    """
    pools = 0
    for i in range(len(values)):
        mean, weight, first = values[i], weights[i], i
        while pools and values[pools - 1] >= mean:
            pools -= 1
            mean = (mean * weight + values[pools] * weights[pools]) / (weight + weights[pools])
            weight += weights[pools]
            first = firsts[pools]
        values[pools], weights[pools], firsts[pools] = mean, weight, first
        pools += 1
    for i in range(len(values) - 1, -1, -1):
        if i < firsts[pools - 1]:
            pools -= 1
        values[i] = values[pools - 1]
