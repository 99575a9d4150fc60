"""From a network to a smaller one with the same best score, and the way back.

States that are ruled out go, and so do variables with one state left. Then variables with few
neighbours are maximised out, as in bucket elimination. That joins tables, and so tightens bounds:
Larrosa and Dechter (2003), "Boosting search with variable elimination".

For each variable that is maximised out, the *trail* gets its best state for each joint state of its
neighbours, then the neighbours, their number, and the variable.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.branch_and_bound.network import Network, message_of, table_of
from factorgraph.kernels.branch_and_bound.table_pool import (
    STEPS,
    TABLES,
    TRAIL,
    Pool,
    add_axis,
    align,
    begin,
    first_live_edge,
    next_live_edge,
    retire,
    settle,
)
from factorgraph.kernels.flat_graph import size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.tournament import set_key, winner
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints


@kernel
def restrict(network: Network, inside: Flags, pool: Pool, states: Ints, axes: IntMatrix) -> None:
    """Fill the pool with the states that are left, in the components that are marked `inside`.

    `states` gets the network's own number for each of those. `axes` is room for one scope.
    """
    graph = network.graph
    pool.counts[:] = 0
    pool.constant[0] = 0.0
    pool.graph.ptr[0] = pool.graph.starts[0] = pool.message_starts[0] = 0
    for v in range(len(inside)):
        first, size = graph.offsets[v], 0
        states[first] = 0
        for s in range(size_of(graph, v)):
            if graph.unary[first + s] > -np.inf:
                states[first + size], pool.graph.unary[first + size] = s, graph.unary[first + s]
                size += 1
        if inside[v] and size <= 1:
            pool.constant[0] += pool.graph.unary[first] if size else -np.inf
        pool.sizes[v] = size if inside[v] and size > 1 else 0
        pool.degrees[v], pool.head[v], pool.marks[v] = 0, -1, 0
    for t in range(len(graph.ptr) - 1):
        if graph.ptr[t] == graph.ptr[t + 1] or inside[graph.items[graph.ptr[t]]]:
            _draft_restricted(network, t, pool, states, axes)
            settle(pool)


@inlined
def _draft_restricted(network: Network, t: int, pool: Pool, states: Ints, axes: Ints) -> None:
    graph = network.graph
    start, stride, count = graph.starts[t], 1, 0
    edges, strides = axes[0], axes[1]  # of the variables that stay, in rising order
    for edge in range(graph.ptr[t + 1] - 1, graph.ptr[t] - 1, -1):
        v = graph.items[edge]
        if pool.sizes[v]:
            i = count
            while i and graph.items[edges[i - 1]] > v:
                edges[i], strides[i] = edges[i - 1], strides[i - 1]
                i -= 1
            edges[i], strides[i] = edge, stride
            count += 1
        else:
            start += stride * states[graph.offsets[v]]
        stride *= size_of(graph, v)
    draft = begin(pool)
    for i in range(count):
        v = graph.items[edges[i]]
        add_axis(pool, v)
        if len(network.messages):
            ours = pool.messages[pool.message_starts[pool.graph.ptr[draft] + i] :]
            own_states = states[graph.offsets[v] : graph.offsets[v] + pool.sizes[v]]
            _carry_over(message_of(network, edges[i]), own_states, ours)
    table, index, cells = table_of(pool.graph, draft), pool.positions, 1
    pool.counts[STEPS] += 2 * len(table)
    if not count:
        table[0] = graph.values[start]
        return
    index[0] = 0  # for all axes but the first, the network's cell for each of ours
    for i in range(count - 1, 0, -1):
        v = graph.items[edges[i]]
        for s in range(pool.sizes[v] - 1, -1, -1):
            step, further = strides[i] * states[graph.offsets[v] + s], index[s * cells :]
            for j in range(cells):
                further[j] = index[j] + step
        cells *= pool.sizes[v]
    v = graph.items[edges[0]]
    for s in range(pool.sizes[v]):
        row = table[s * cells :]
        source = graph.values[start + strides[0] * states[graph.offsets[v] + s] :]
        for j in range(cells):
            row[j] = source[np.uint64(index[j])]


@inlined
def _carry_over(message: Floats, states: Ints, out: Floats) -> None:
    """Copy a message with a peak of 0, so that no huge offset outlives the state that caused it."""
    peak = -np.inf
    for s in states:
        peak = max(peak, message[s])
    for i in range(len(states)):
        out[i] = message[states[i]] - peak


@kernel
def eliminate(
    pool: Pool, order: Ints, limit: float, trail: Ints, keys: Floats, near: Ints, bucket: Floats
) -> tuple[int, int, int, int, int, int]:
    """Maximise out the variables of `order`, or if that is empty, those with small buckets.

    A bucket is small if it has at most `limit` cells, or hardly more than one of its tables.
    Variables stay where there is no room, and all do under a limit of 0. `keys` is a tournament
    tree, `near` has room for every variable, and `bucket` for the cells of one. Returns the
    `_lengths` of what is left.
    """
    if limit == 0:
        return _lengths(pool)
    if not len(order):
        keys[:] = np.inf
        for v in range(len(pool.sizes)):
            if pool.sizes[v]:
                set_key(keys, v, _neighbours(pool, v, limit, near)[1])
    turn = 0
    while turn < len(order) or (not len(order) and keys[1] < np.inf):
        v = order[turn] if len(order) else winner(keys)
        turn += 1
        set_key(keys, v, np.inf)
        count, cells = _neighbours(pool, v, limit, near)
        if pool.sizes[v] and _has_room(pool, v, near[:count], cells, trail, bucket):
            _maximise_out(pool, v, near[:count], trail, bucket)
            if not len(order):
                end = pool.counts[TRAIL] - 2
                for u in trail[end - count : end]:
                    set_key(keys, u, _neighbours(pool, u, limit, near)[1])
    return _lengths(pool)


@inlined
def _neighbours(pool: Pool, v: int, limit: float, near: Ints) -> tuple[int, float]:
    """List v's neighbours in `near`. Returns their number and joint states: inf if too many."""
    graph = pool.graph
    count, cells = 0, 1.0
    pool.marks[v] = 1
    edge = first_live_edge(pool, v)
    while edge >= 0 and cells < np.inf:
        t = graph.owners[edge]
        for other in range(graph.ptr[t], graph.ptr[t + 1]):
            u = graph.items[other]
            if not pool.marks[u]:
                pool.marks[u], near[count] = 1, u
                cells *= pool.sizes[u]
                count += 1
        limit = max(limit, graph.starts[t + 1] - graph.starts[t])
        if cells * pool.sizes[v] > limit:
            cells = np.inf
        edge = next_live_edge(pool, edge)
        pool.counts[STEPS] += 15
    pool.marks[v] = 0
    for u in near[:count]:
        pool.marks[u] = 0
    return count, cells


@inlined
def _has_room(pool: Pool, v: int, near: Ints, cells: float, trail: Ints, bucket: Floats) -> bool:
    graph = pool.graph
    t, states = pool.counts[TABLES], 0
    for u in near:
        states += pool.sizes[u]
    return bool(
        cells * pool.sizes[v] <= len(bucket)
        and graph.starts[t] + cells <= len(graph.values)
        and graph.ptr[t] + len(near) < len(graph.items)
        and pool.message_starts[graph.ptr[t]] + states <= len(pool.messages)
        and pool.counts[TRAIL] + cells + len(near) + 2 <= len(trail)
    )


@inlined
def _maximise_out(pool: Pool, v: int, near: Ints, trail: Ints, bucket: Floats) -> None:
    graph = pool.graph
    for i in range(1, len(near)):
        while i and near[i - 1] > near[i]:
            near[i - 1], near[i] = near[i], near[i - 1]
            i -= 1
    draft = begin(pool)
    for u in near:
        add_axis(pool, u)
    best = table_of(graph, draft)
    cells, size = len(best), pool.sizes[v]
    for s in range(size):
        bucket[s * cells : (s + 1) * cells] = graph.unary[graph.offsets[v] + s]
    edge = first_live_edge(pool, v)
    while edge >= 0:
        t = graph.owners[edge]
        stride = align(pool, draft, t)
        for s in range(size):
            row, source = bucket[s * cells :], table_of(graph, t)[s * stride :]
            for i in range(cells):
                row[i] += source[np.uint64(pool.positions[i])]
        pool.counts[STEPS] += size * cells
        retire(pool, t)
        edge = next_live_edge(pool, edge)
    record = trail[pool.counts[TRAIL] :]
    for i in range(cells):
        best[i], record[i] = bucket[i], 0
    for s in range(1, size):
        row = bucket[s * cells :]
        for i in range(cells):
            record[i] = s if row[i] > best[i] else record[i]
            best[i] = row[i] if row[i] > best[i] else best[i]
    for i in range(len(near)):
        record[cells + i] = near[i]
    record[cells + len(near)], record[cells + len(near) + 1] = len(near), v
    pool.counts[TRAIL] += cells + len(near) + 2
    pool.sizes[v] = 0
    settle(pool)


@inlined
def _lengths(pool: Pool) -> tuple[int, int, int, int, int, int]:
    """Count the variables, states, tables, edges, cells and messages that are in the pool."""
    variables = states = tables = edges = cells = messages = 0
    for v in range(len(pool.sizes)):
        variables += pool.sizes[v] > 0
        states += pool.sizes[v]
        edges += pool.degrees[v]
        messages += pool.degrees[v] * pool.sizes[v]
    for t in range(pool.counts[TABLES]):
        if pool.is_live[t]:
            tables += 1
            cells += pool.graph.starts[t + 1] - pool.graph.starts[t]
    return variables, states, tables, edges, cells, messages


@kernel
def gather(pool: Pool, states: Ints, out: Network, kept: Ints, sources: Ints) -> None:
    """Copy the network out of the pool. `states` is as `restrict` left it.

    `kept` gets the earlier network's number for each variable, and `sources` for each state.
    """
    source, target = pool.graph, out.graph
    count = 0
    target.offsets[0] = target.ptr[0] = target.starts[0] = out.message_starts[0] = 0
    target.around_ptr[0] = filled = 0
    for v in range(len(pool.sizes)):
        if pool.sizes[v]:
            kept[count], pool.marks[v] = v, count
            first, size = target.offsets[count], pool.sizes[v]
            target.offsets[count + 1] = first + size
            target.around_ptr[count + 1] = filled  # it rises to the end of v's edges as they come
            filled += pool.degrees[v]
            _copy(source.unary[source.offsets[v] :], target.unary[first:], size)
            for s in range(size):
                sources[first + s] = source.offsets[v] + states[source.offsets[v] + s]
            count += 1
    count = to = 0
    for t in range(pool.counts[TABLES]):
        if not pool.is_live[t]:
            continue
        for edge in range(source.ptr[t], source.ptr[t + 1]):
            v, size = pool.marks[source.items[edge]], pool.sizes[source.items[edge]]
            target.items[to], target.owners[to] = v, count
            target.around[target.around_ptr[v + 1]] = to
            target.around_ptr[v + 1] += 1
            start = out.message_starts[to]
            _copy(pool.messages[pool.message_starts[edge] :], out.messages[start:], size)
            to += 1
            out.message_starts[to] = start + size
        table = table_of(source, t)
        _copy(table, target.values[target.starts[count] :], len(table))
        target.ptr[count + 1], target.starts[count + 1] = to, target.starts[count] + len(table)
        count += 1


@inlined
def _copy(source: Floats, target: Floats, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@kernel
def restore(offsets: Ints, sizes: Ints, states: Ints, trail: Ints, chosen: Ints) -> None:
    """Complete `chosen`, which has the states of the kept variables and zeros for the others.

    `sizes` and `states` are as `restrict` left them. The result is in the network's own states.
    """
    end = len(trail)
    while end:
        v, count = trail[end - 1], trail[end - 2]
        cell, cells = 0, 1
        for u in trail[end - 2 - count : end - 2]:
            cell = cell * sizes[u] + chosen[u]
            cells *= sizes[u]
        end -= cells + count + 2
        chosen[v] = trail[end + cell]
    for v in range(len(chosen)):
        chosen[v] = states[offsets[v] + chosen[v]]
