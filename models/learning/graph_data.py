"""The data for a graph: rows of evidence, or for an HMM sequences of symbols."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph import EvidenceError, ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.rows.likelihoods import read_likelihoods
from factorgraph.inference.rows.reading import ROW, Place, read_states
from factorgraph.models.builders.hmm import mind_lost_symbols, symbol_columns
from factorgraph.models.learning.chains import Observations, Spine
from factorgraph.models.learning.counters import Counters
from factorgraph.models.learning.counting import Rows
from factorgraph.models.learning.objective import Data
from factorgraph.models.row_weights import read_weights
from factorgraph.util.arrays import Flags, Floats, Ints, ranges
from factorgraph.util.checks import Blame, as_list, as_mapping, is_in_order, listing

_BUILD = "hidden_markov_model(initial, transition, emission, length={})"


def graph_data(
    frozen: FrozenGraph, rows: Any, columns: Any, weights: Any, likelihoods: Any, counters: Counters
) -> Data:
    listed = list(rows) if is_in_order(rows) and not isinstance(rows, str) else None
    is_hmm = frozen.factors.index.keys() >= {"initial", "transition", "emission"}
    if is_hmm and listed and not isinstance(listed[0], Mapping):
        if columns is not None:
            raise ModelError("columns= goes with dicts or a DataFrame, not with lists of symbols")
        if likelihoods is not None:
            raise ModelError(
                "likelihoods= goes with dicts or a DataFrame, not with lists of symbols; give rows "
                "such as {'x1': 'dry'}, or make the HMM a Dynamic"
            )
        own = read_weights(weights, "weights", rows, len(listed), "sequences")
        return _from_symbols(frozen, listed, own, counters)
    columns = None if columns is None else as_list(columns, "columns")
    states, soft = _read(frozen, rows if listed is None else listed, columns, likelihoods)
    if not len(states):
        raise EvidenceError("there are no rows to fit the tables to")
    if listed:
        check_columns(columns, listed)
    labelled = rows if rows is not None else _first_frame(likelihoods)
    own = read_weights(weights, "weights", labelled, len(states), "rows")
    check_is_allowed(frozen, states, soft, own > 0, ROW)
    return counters.on_graph(frozen, Rows(states, soft, own, np.arange(len(own))), "rows")


def _read(
    frozen: FrozenGraph, rows: Any, columns: list[Any] | None, likelihoods: Any
) -> tuple[NDArray[Any], dict[int, Floats]]:
    """As `read_states`, with the likelihoods among the log weights."""
    if rows is None:
        check_is_without_rows(columns, likelihoods)
        soft, count, _ = read_likelihoods(frozen, likelihoods, None, None)
        return np.full((count or 0, len(frozen.sizes)), -1, frozen.state_type), soft
    states, soft = read_states(frozen, rows, columns)
    if likelihoods is not None:
        index = rows.index if hasattr(rows, "columns") else None
        add_logs(soft, read_likelihoods(frozen, likelihoods, len(states), index)[0])
    return states, soft


def add_logs(log_weights: dict[int, Floats], more: dict[int, Floats]) -> None:
    for v, logs in more.items():
        log_weights[v] = log_weights.get(v, 0.0) + logs


def check_is_allowed(
    frozen: FrozenGraph,
    states: NDArray[Any],
    log_weights: dict[int, Floats],
    counts: Flags,
    place: Place,
) -> None:
    """Refuse a row that `counts`, and that its own likelihoods rule out."""
    for v, logs in log_weights.items():
        observed = logs[np.arange(len(logs)), states[:, v]]
        best = np.where(states[:, v] < 0, logs.max(axis=1), observed)
        if (ruled_out := counts & (best == -np.inf)).any():
            raise EvidenceError(
                f"{place(int(ruled_out.argmax()))}: the likelihoods of "
                f"{frozen.variables.names[v]!r} are 0 for every state that it may have there"
            )


def check_is_without_rows(columns: list[Any] | None, likelihoods: Any) -> None:
    """Refuse what makes no sense if `rows` is None."""
    if likelihoods is None or not as_mapping(likelihoods, "likelihoods", EvidenceError):
        raise EvidenceError("a fit needs rows, or the likelihoods of some variable")
    if columns:
        raise EvidenceError("columns= picks among the columns of the rows, but there are no rows")


def _first_frame(likelihoods: Any) -> Any:
    return next((each for _, each in likelihoods.items() if hasattr(each, "columns")), None)


def check_columns(columns: list[Any] | None, records: Iterable[Mapping[Any, Any]]) -> None:
    """One that no record has is more likely misspelt than meant as a hidden variable."""
    if columns is not None:
        present = list(dict.fromkeys(itertools.chain.from_iterable(records)))
        for key in itertools.filterfalse(present.__contains__, columns):
            raise EvidenceError(f"there is no column {key!r}; the columns are {listing(present)}")


def _from_symbols(
    frozen: FrozenGraph, sequences: list[Any], weights: Any, counters: Counters
) -> Data:
    index = frozen.variables.index
    names = itertools.takewhile(index.__contains__, map("x{}".format, itertools.count(1)))
    shown = np.array([index[name] for name in names], np.int64)
    if not len(shown):
        raise ModelError(
            "this HMM was built with its observations, so it has no emission table to fit; "
            f"write fit_tables({_BUILD.format(2)}, [observations])"
        )
    columns = _symbols(sequences, list(frozen.variables.states[shown[0]].labels))
    lengths = np.array([len(each) for each in columns])
    owners, times = np.arange(len(lengths)).repeat(lengths), ranges(0 * lengths, lengths)
    states = np.concatenate(columns)
    seen = Observations(owners, times, shown.take(times, mode="clip"), states).where(states >= 0)
    spine = counters.spine_of(frozen)
    if spine and _takes(spine, shown, lengths.max()):
        return counters.on_chain(spine, seen, weights, "sequences")
    if lengths.max() > len(shown):
        raise ModelError(
            f"sequence {lengths.argmax()} has {lengths.max():,} symbols, more than this graph has "
            f"steps; build it as {_BUILD.format(lengths.max())}"
        )
    matrix = np.full((len(lengths), len(frozen.sizes)), -1, frozen.state_type)
    matrix[seen.sequences, seen.variables] = seen.states
    return counters.on_graphs(
        [(frozen, Rows(matrix, {}, weights, np.arange(len(matrix))))], "sequences"
    )


def _symbols(sequences: list[Any], labels: list[Any]) -> list[Ints]:
    """Each sequence's states of the emission, which are negative in its gaps."""
    alone = "rows is a list of sequences, so pass one as [observations]"
    if not all(map(is_in_order, sequences)) or all(map(partial(_is_one, labels), sequences)):
        raise EvidenceError(alone)
    columns = []
    for q, sequence in enumerate(sequences):
        with Blame(partial("sequence {}".format, q), EvidenceError):
            columns.append(symbol_columns(sequence, labels))
    if len(columns) > 1 and max(map(len, columns)) == 1:
        raise EvidenceError(f"every sequence has one step; {alone}")
    mind_lost_symbols(np.concatenate(columns), labels)
    return columns


def _is_one(labels: list[Any], sequence: Any) -> bool:
    return isinstance(sequence, str | tuple) and sequence in labels


def _takes(spine: Spine, shown: Ints, length: int) -> bool:
    """Whether the symbols hang from the chain in order, and its last step may repeat if need be."""
    in_order = np.array_equal(spine.times[shown], np.arange(len(shown)))
    repeats = len(spine.variables) == len(shown) and spine.repeats(spine.variables[1:])
    return in_order and (length <= len(shown) or (repeats and spine.repeats(shown)))
