"""Noisy-MAX nodes in XDSL.

The child's last state is its lowest level. For each parent, <strengths> lists its states from the
strongest to the one that has no effect. <parameters> has the child's distribution for each of those
in that order, as if it were the only cause, and then for the leak. So for one binary parent,

    <strengths>1 0</strengths> <parameters>0.8 0.2  0 1  0.1 0.9</parameters>

says that its state 1 causes the child's first state with 0.8, and that the leak does with 0.1.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph.graph.kind_input import Made
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.kinds.noisy_max import NoisyMaxKind
from factorgraph.graph.network import ROW_SUM_SLACK
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.xml_tree import Document, Element
from factorgraph.util.arrays import Floats, Ints, offsets

_MOST_TABULATED = 2**16  # pgmpy reads only tables, so a gate stays one only if it is larger


def add_gate(document: Document, network: Network, node: Element, parents: list[str]) -> None:
    child, values = node.attributes["id"], document.table(document.one(node, "parameters"))
    if not parents:
        network.add_table(child, parents, values, node.line)
        return
    shape = network.open_family(child, parents, node.line)
    listed = network.shaped(child, values, (sum(shape[:-1]) + 1, shape[-1]), node.line)
    document.reserve(listed.shape, node.line)
    rows = np.empty_like(listed)
    rows[_row_numbers(document, node, shape[:-1])] = _scaled(network, listed, node)
    levels = np.arange(shape[-1])[::-1].copy()
    network.set_table(child, Made(NoisyMaxKind(shape, rows.ravel(), levels)))


def _row_numbers(document: Document, node: Element, sizes: tuple[int, ...]) -> Ints:
    """Which row of ours each listed one is: the sizes (2, 3) with "1 0 2 0 1" give 1 0 4 2 3 5."""
    total = sum(sizes)
    if not node.all("strengths"):
        return np.arange(total + 1)
    strengths = document.table(document.one(node, "strengths"))
    if len(strengths) == total and (strengths < np.repeat(sizes, sizes)).all():
        rows = strengths + np.repeat(offsets(np.array(sizes))[:-1], sizes)
        if np.array_equal(np.sort(rows), np.arange(total)):
            return np.append(rows, total).astype(np.int64)
    cause = f"the strengths of {node.attributes['id']!r} must list each state of each parent once"
    raise document.error(node.line, cause)


def _scaled(network: Network, rows: Floats, node: Element) -> Floats:
    with np.errstate(over="ignore"):
        sums: Floats = rows.sum(axis=1, keepdims=True)
    wrong = (sums == 0) | (sums == np.inf)
    if not network.options.normalize:
        wrong |= np.abs(sums - 1) > ROW_SUM_SLACK
    if wrong.any():
        total, child = sums[wrong][0], node.attributes["id"]
        hint = "; pass normalize=True (--normalize) to scale it" if 0 < total < np.inf else ""
        cause = f"a row of the noisy-MAX {child!r} sums to {total:.6g}, not 1{hint}"
        raise network.source.error(node.line, cause)
    return rows / sums


def as_gate(kind: Kind | None) -> dict[str, NDArray[Any]] | None:
    """The lists of a large noisy-MAX that has GeNIe's form. None for what is to be a table."""
    if not isinstance(kind, NoisyMaxKind) or math.prod(kind.shape) <= _MOST_TABULATED:
        return None
    *tables, leak = np.split(
        kind.fields["causes"].reshape(-1, kind.shape[-1]), np.cumsum(kind.shape[:-1])
    )
    inert = [~table[:, :-1].any(axis=1) for table in tables]
    if (np.diff(kind.levels) != -1).any() or not all(map(np.any, inert)):
        return None
    orders = [np.argsort(flags, kind="stable") for flags in inert]
    rows = [table[order] for table, order in zip(tables, orders, strict=True)]
    return {"strengths": np.concatenate(orders), "parameters": np.vstack([*rows, leak])}
