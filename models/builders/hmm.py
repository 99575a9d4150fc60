"""Hidden Markov models."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.table_input import is_sparse_array, numbers
from factorgraph.models.input_checks import check_rows
from factorgraph.util.checks import NOT_NEGATIVE, is_in_order, listing, suggestion
from factorgraph.util.labels import as_states
from factorgraph.util.missing import is_missing, mind_lost_states
from factorgraph.util.room import bounded_list, check_room
from factorgraph.util.table_labels import check_agreement, labels_along

_NAN = -2


def hidden_markov_model(
    initial: ArrayLike,
    transition: Any,
    emission: Any,
    observations: Iterable[Any] | None = None,
    *,
    length: int | None = None,
    states: Iterable[Any] | None = None,
    symbols: Iterable[Any] | None = None,
    tolerance: float = 1e-6,
) -> FactorGraph:
    """p(z, x) = initial[z_1] prod_t transition[z_t, z_{t+1}] prod_t emission[z_t, x_t].

    The tables are (C,), (C, C) and (C, S), each row summing to 1 within `tolerance`. `states` and
    `symbols` label the C hidden states and the S symbols, which are otherwise counted from 0.
    `transition` and `emission` may be SciPy sparse arrays, and the cost then follows their entries.

    Given `observations` (symbols, with None or NaN for a missing one), the graph is a chain over
    "z1".."zT" whose log Z is log p(observations). Given a `length` instead, "x1".."xT" are
    variables too, to observe, sample or learn from. The factor "initial" and the groups
    "transition" and "emission" hold the tables.
    """
    NOT_NEGATIVE.check(tolerance=tolerance)
    start, step, emit = _checked(initial, transition, emission, tolerance)
    if (observations is None) == (length is None):
        raise ModelError("give either the observations or a length")
    labels = _labels(symbols, emit.shape[1], "symbols")
    seen = None if observations is None else symbol_columns(observations, labels)
    if seen is not None:
        mind_lost_symbols(seen, labels)
    count = length if seen is None else len(seen)
    if not isinstance(count, int | np.integer) or count < 1:
        raise ModelError(f"a hidden Markov model needs 1 or more steps, not {count!r}")
    copies = 2 if seen is None else 1
    check_room(
        "this hidden Markov model",
        "; Dynamic(...).filter() takes any number of steps",
        variables=copies * int(count),
        factors=2 * int(count),
        edges=(2 + copies) * int(count),
        states=int(count) * (len(start) + (len(labels) if seen is None else 0)),
        cells=0 if seen is None else len(seen) * len(start),
    )
    graph = FactorGraph()
    hidden = np.array([f"z{t}" for t in range(1, count + 1)], object)
    names = _labels(states, len(start), "states")
    axes = labels_along(initial, -1, "the labels of initial")
    axes += labels_along(transition, -2, "the rows of transition")
    axes += labels_along(transition, -1, "the columns of transition")
    axes += labels_along(emission, -2, "the rows of emission")
    check_agreement([("the states", names), *axes])
    axes = labels_along(emission, -1, "the columns of emission")
    check_agreement([("the symbols", labels), *axes])
    graph.add_variables(hidden, names)
    graph.add_factor(["z1"], start, name="initial").attrs["child"] = "z1"
    graph.add_factors(np.column_stack([hidden[:-1], hidden[1:]]), step, name="transition")
    if seen is None:
        shown = np.array([f"x{t}" for t in range(1, count + 1)], object)
        graph.add_variables(shown, labels)
        graph.add_factors(np.column_stack([hidden, shown]), emit, name="emission")
    else:
        symbols_seen, column = np.unique(seen[seen >= 0], return_inverse=True)
        columns = emit[:, symbols_seen].T
        with np.errstate(divide="ignore"):
            logs = np.log(columns.toarray() if is_sparse_array(columns) else columns, order="C")
        graph.add_log_factors(hidden[seen >= 0, None], logs[column], name="emission")
    return graph


def _checked(initial: ArrayLike, transition: Any, emission: Any, tolerance: float) -> list[Any]:
    given = {"initial": initial, "transition": transition, "emission": emission}
    start, step, emit = tables = [_table(table, what) for what, table in given.items()]
    if step.shape != start.shape * 2 or emit.ndim != 2 or emit.shape[:1] != start.shape:
        raise ModelError(
            "initial, transition and emission must have the shapes (C,), (C, C) and (C, S), "
            f"not {start.shape}, {step.shape} and {emit.shape}"
        )
    for what, table in zip(given, tables, strict=True):
        check_rows(table, what, tolerance)
    return tables


def _table(table: Any, what: str) -> Any:
    if what == "initial" or not is_sparse_array(table):
        return numbers(table, what)
    from scipy import sparse

    check_room(what, items=max(table.shape))
    matrix = sparse.csr_array(table, copy=True)
    matrix.data = numbers(matrix.data, what)
    return matrix


def _labels(given: Iterable[Any] | None, count: int, what: str) -> list[Any]:
    if given is None:
        return list(range(count))
    if not is_in_order(given):
        raise ModelError(f"{what} must be a list of labels in the tables' order, not {given!r}")
    labels = as_states(bounded_list(given, what), f"the argument {what}").labels
    if len(labels) != count:
        raise ModelError(f"the tables need {count} distinct {what}, not {listing(labels)}")
    return list(labels)


def symbol_columns(observations: Iterable[Any], symbols: list[Any]) -> NDArray[np.int64]:
    """Each observation's column of the emission table; or -1 for None, and -2 for NaN."""
    if getattr(observations, "shape", ())[1:] == (1,):
        observations = np.asarray(observations)
    if not is_in_order(observations):
        kind = type(observations).__name__
        raise ModelError(f"observations must be a list with a symbol for each step, not a {kind}")
    if isinstance(observations, np.ndarray):
        check_room("the observations", items=observations.size)
        if _are_columns(observations, symbols):
            return observations.astype(np.int64).ravel()
        listed = observations.tolist()
    else:
        listed = bounded_list(observations, "the observations")
    index = {None: -1} | {symbol: column for column, symbol in enumerate(symbols)}
    with contextlib.suppress(KeyError, TypeError):  # or else we go step by step
        return np.fromiter(map(index.__getitem__, listed), np.int64, len(listed))
    columns: list[int] = []
    for step in listed:
        symbol = step[0] if isinstance(step, list) and len(step) == 1 else step  # of a column
        try:
            columns.append(index[symbol])
        except (KeyError, TypeError):
            if is_missing(symbol):
                columns.append(_NAN)
                continue
            raise ModelError(
                f"the observation at index {len(columns)} is {symbol!r}, which is not one of the "
                f"{len(symbols)} symbols: {listing(symbols)}{suggestion(symbol, symbols)}"
            ) from None
    return np.array(columns, np.int64)


def _are_columns(observations: NDArray[Any], symbols: list[Any]) -> bool:
    """Whether each is a whole number that is the symbol of its own column."""
    is_plain = type(observations) is np.ndarray and observations.dtype.kind in "iu"
    if not (is_plain and observations.shape[1:] in ((), (1,)) and observations.size):
        return False
    end = int(observations.max()) + 1
    return observations.min() >= 0 and end <= len(symbols) and symbols[:end] == list(range(end))


def mind_lost_symbols(columns: NDArray[np.int64], symbols: list[Any]) -> None:
    """Refuse a NaN that may stand for a symbol, given the `symbol_columns` of all the data."""
    if (columns == _NAN).any():
        mind_lost_states("observations", symbols, (symbols[i] for i in columns[columns >= 0]))
