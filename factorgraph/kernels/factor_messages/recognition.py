"""Telling the form of a dense table from its numbers."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.net import DENSE, PARITY, POTTS, SPARSE
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import Floats, Ints, Ragged

_FEWEST_POTTS_STATES = 4
_FEWEST_SPARSE_CELLS = 64


@kernel
def recognise(logs: Floats, starts: Ints, shapes: Ragged, forms: Ints, entries: Ints) -> None:
    """Each table's form, and how many numbers a message of that form reads."""
    for t in range(len(starts)):
        shape = shapes.items[shapes.ptr[t] : shapes.ptr[t + 1]]
        cells, states, is_binary = 1, 0, True
        for axis in range(len(shape)):
            cells, states = cells * shape[axis], states + shape[axis]
            is_binary &= shape[axis] == 2
        table = logs[starts[t] : starts[t] + cells]
        is_square = len(shape) == 2 and shape[0] == shape[1]
        forms[t], entries[t] = DENSE, cells
        if is_square and shape[0] >= _FEWEST_POTTS_STATES and _is_potts(table, shape[0]):
            forms[t], entries[t] = POTTS, states
        elif is_binary and len(shape) > 2 and _is_parity(table):
            forms[t], entries[t] = PARITY, states
        elif cells >= _FEWEST_SPARSE_CELLS:
            most = cells // (32 if len(shape) == 2 else 8)  # dense pairs are read eight at a time
            count = _count_weighty(table, most)
            if count <= most:
                forms[t], entries[t] = SPARSE, count


@inlined
def _is_potts(table: Floats, size: int) -> bool:
    """After the first cell come runs of `size` cells off the diagonal, each with one on it."""
    for start in range(1, len(table), size + 1):
        run, differs = table[start:], False
        for j in range(size):
            differs |= run[j] != table[1]
        if differs or run[size] != table[0]:
            return False
    return True


@inlined
def _is_parity(table: Floats) -> bool:
    """Each cell has the other weight than the cell that lacks its lowest bit."""
    for cell in range(2, len(table)):
        if table[cell] != (table[1] if table[cell & (cell - 1)] == table[0] else table[0]):
            return False
    return True


@inlined
def _count_weighty(table: Floats, most: int) -> int:
    """It stops once it is past the most."""
    count = 0
    for cell in range(len(table)):
        count += table[cell] > -np.inf
        if count > most:
            break
    return count
