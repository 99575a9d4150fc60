"""The tables of a graph, laid out so that a block's conditional is a sum of rows.

A *term* is one table as one block sees it: a row for each joint state of the table's other
variables, and a column for each listed state of the block. For a table on (a, b, c) with 2, 3 and 4
states, the block {b} has a term of 8 rows and 3 columns, and the strides 12 for a and 3 for c.
"""

from __future__ import annotations

from typing import NamedTuple

from factorgraph.kernels.flat_graph import FlatGraph, scope_of, size_of
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints, Ragged


class Blocks(NamedTuple):
    sizes: Ints  # how many joint states each block lists
    members: Ragged  # its variables
    listed: Ragged  # for a block of several: all states of its first variable, then of the next
    terms: Ints  # block b has the terms from `terms[b]` to `terms[b + 1]`
    starts: Ints  # of each term in `rows`
    others: Ragged  # the variables that choose each term's row
    strides: Floats  # for each of those
    rows: Floats


@kernel
def lay_out(
    graph: FlatGraph, tables: Ints, copies: Flags, blocks: Blocks, place: Ints, columns: Ints
) -> None:
    """Fill in the `strides`, and the `rows` of the terms that are marked in `copies`.

    Term i is of `tables[i]`. `place` is -1 for each variable, and `columns` has room for a block.
    """
    for b in range(len(blocks.sizes)):
        members = blocks.members.items[blocks.members.ptr[b] : blocks.members.ptr[b + 1]]
        listed, size = blocks.listed.items[blocks.listed.ptr[b] :], blocks.sizes[b]
        for m in range(len(members)):
            place[members[m]] = m
        for term in range(blocks.terms[b], blocks.terms[b + 1]):
            scope, stride, rows = scope_of(graph, tables[term]), 1, 1
            other = blocks.others.ptr[term + 1]
            columns[:size] = graph.starts[tables[term]]
            for v in scope[::-1]:
                if place[v] < 0:
                    other -= 1
                    blocks.strides[other] = rows * size
                    rows *= size_of(graph, v)
                else:
                    for s in range(size):
                        state = listed[place[v] * size + s] if len(members) > 1 else s
                        columns[s] += stride * state
                stride *= size_of(graph, v)
            if copies[term]:
                out = blocks.rows[blocks.starts[term] :]
                for row in range(rows):
                    cell = _first_cell(graph, scope, place, row)
                    for s in range(size):
                        out[row * size + s] = graph.values[cell + columns[s]]
        for v in members:
            place[v] = -1


@inlined
def _first_cell(graph: FlatGraph, scope: Ints, place: Ints, row: int) -> int:
    """The table's cell for this row, with the block's variables in their first states."""
    cell, stride = 0, 1
    for v in scope[::-1]:
        if place[v] < 0:
            cell += row % size_of(graph, v) * stride
            row //= size_of(graph, v)
        stride *= size_of(graph, v)
    return cell


@kernel
def score_rows(graph: FlatGraph, rows: IntMatrix, scores: Floats) -> None:
    """The score of each row of states."""
    for r in range(len(rows)):
        row, score = rows[r], 0.0
        for v in range(len(row)):
            score += graph.unary[graph.offsets[v] + row[v]]
        for t in range(len(graph.ptr) - 1):
            cell = 0
            for v in scope_of(graph, t):
                cell = cell * size_of(graph, v) + row[v]
            score += graph.values[graph.starts[t] + cell]
        scores[r] = score
