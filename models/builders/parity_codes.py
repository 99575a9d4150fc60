"""Binary linear codes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factorgraph import FactorGraph, ModelError, constraints
from factorgraph.graph.table_input import numbers
from factorgraph.util.room import check_room
from factorgraph.util.table_labels import check_agreement, check_order, is_count_up, labels_along


def parity_check_code(
    checks: Any,
    received: ArrayLike | None = None,
    *,
    flip: float | None = None,
    llr: ArrayLike | None = None,
) -> FactorGraph:
    """The words x with `checks @ x = 0 (mod 2)`, over the bits "x1".."xn".

    `checks` is an (m, n) matrix of 0 and 1, dense or SciPy sparse. Row i, counted from 1, becomes
    the constraint "check i". With nothing else, Z is the number of codewords. The group "channel"
    weighs them by either of:

        received, flip: n bits, each flipped with this probability. Z sums p(received | x).
        llr: n values of log p(y_i | 0) - log p(y_i | 1), for any channel; 0 is an erasure.
    """
    from scipy import sparse

    matrix = checks if sparse.issparse(checks) else numbers(checks, "checks")
    if matrix.ndim != 2:
        raise ModelError(
            f"checks must be a matrix with a row per check, not of shape {matrix.shape}"
        )
    check_room("this code", variables=matrix.shape[1], items=matrix.shape[0])
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise ModelError("every entry of checks must be 0 or 1")
    graph = FactorGraph()
    bits = np.array([f"x{j + 1}" for j in range(matrix.shape[1])], object)
    graph.add_variables(bits, 2)
    channel = _channel(received, flip, llr, len(bits))
    axes = labels_along(checks, -1, "the columns of checks")
    axes += labels_along(llr if received is None else received, -1, "the channel's labels")
    check_agreement(axis for axis in axes if not is_count_up(axis[1]))
    for what, labels in axes:
        check_order(labels, bits.tolist(), what)
    if channel is not None:
        graph.add_log_factors(bits[:, None], channel, name="channel")
    for i, row in enumerate(np.split(matrix.indices, matrix.indptr[1:-1]), start=1):
        if len(row):
            constraints.parity(graph, bits[row], name=f"check {i}")
    return graph


def _channel(received: Any, flip: Any, llr: Any, count: int) -> Any:
    """(count, 2) log-likelihoods, or None without a channel."""
    if all(given is None for given in (received, flip, llr)):
        return None
    if (received is None) != (flip is None) or (received is None) == (llr is None):
        raise ModelError("give either received and flip, or llr")
    what = "llr" if received is None else "received"
    values = numbers(llr if received is None else received, what)
    if values.shape != (count,):
        raise ModelError(
            f"{what} must have {count} values, one per bit, not the shape {values.shape}"
        )
    if received is None:
        return -np.logaddexp(0.0, np.column_stack([-values, values]))
    if not np.isin(values, (0, 1)).all():
        raise ModelError("received must hold only 0 and 1; give soft values as llr")
    if numbers(flip, "flip").ndim or not 0 <= flip <= 1:
        raise ModelError(f"flip must be one probability, not {flip!r}")
    with np.errstate(divide="ignore"):
        return np.where(values[:, None] == (0, 1), np.log1p(-flip), np.log(flip))
