"""The data for a dynamic model: sequences, each with evidence for every time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph import EvidenceError
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.rows.frames import frame_columns
from factorgraph.inference.rows.reading import read_states
from factorgraph.models.dynamic.template import Template
from factorgraph.models.dynamic.unrolling import unrolled
from factorgraph.models.learning.chains import Observations, Spine, evidence_in
from factorgraph.models.learning.counters import Counters
from factorgraph.models.learning.counting import Rows
from factorgraph.models.learning.dynamic_likelihoods import (
    as_arrays,
    blank_sequences,
    read_sequence_likelihoods,
    refuse_the_past,
)
from factorgraph.models.learning.graph_data import (
    add_logs,
    check_columns,
    check_is_allowed,
    check_is_without_rows,
)
from factorgraph.models.learning.objective import Data
from factorgraph.models.row_weights import read_weights
from factorgraph.util.arrays import Floats, Ints, offsets, ranges
from factorgraph.util.checks import Blame, as_list, is_in_order
from factorgraph.util.missing import is_missing

_FORM = "a list with a dict of evidence for each time, or a DataFrame with a row for each"


class _Slices(NamedTuple):
    """Evidence as `read_states` gives it, with a row for each of these `sequences` and `times`."""

    states: NDArray[Any]
    log_weights: dict[int, Floats]
    sequences: Ints
    times: Ints

    def place(self, row: int) -> str:
        return _place(self.sequences, self.times, row)


def _place(sequences: Ints, times: Ints, row: int) -> str:
    return f"sequence {sequences[row]}, time {times[row]}"


def dynamic_data(
    model: Template, rows: Any, columns: Any, weights: Any, likelihoods: Any, counters: Counters
) -> Data:
    columns = None if columns is None else as_list(columns, "columns")
    if rows is None:
        check_is_without_rows(columns, likelihoods)
        likelihoods = {name: as_arrays(name, each) for name, each in likelihoods.items()}
        rows = blank_sequences(likelihoods)
    given = list(rows) if is_in_order(rows) else rows
    sequences = _as_records(model, given, columns)
    lengths = np.array([len(each) for each in sequences], np.int64)
    own = read_weights(weights, "weights", rows, len(lengths), "sequences")
    later = np.maximum(lengths - 1, 0)
    owners = lengths.nonzero()[0], np.arange(len(later)).repeat(later)
    firsts = [each[0] for each in sequences if each]
    steps = [record for each in sequences for record in each[1:]]
    times = ranges(1 + 0 * later, later)
    first = _read(model.first, model.step, firsts, steps, columns, owners[0], 0 * owners[0])
    rest = _read(model.step, model.first, steps, firsts, columns, owners[1], times)
    check_columns(columns, firsts + steps)
    if likelihoods is not None:
        found = read_sequence_likelihoods(model, likelihoods, given, lengths)
        for frozen, slices, more in zip(model[:2], (first, rest), found, strict=True):
            add_logs(slices.log_weights, more)
            check_is_allowed(frozen, *slices[:2], own[slices.sequences] > 0, slices.place)
    rest = _of_the_present(model, rest)
    weighted = [*first.log_weights, *(first.states.shape[1] + v for v in rest.log_weights)]
    if (spine := _spine(model, counters)) and np.isin(weighted, spine.variables).all():
        seen, soft = _observations(first, rest, spine.size)
        return counters.on_chain(spine, seen, own, "sequences", soft)
    return counters.on_graphs(_by_length(model, first, rest, lengths, own), "sequences")


def _as_records(
    model: Template, rows: Any, columns: list[Any] | None
) -> list[list[Mapping[Any, Any]]]:
    if not is_in_order(rows):
        raise EvidenceError(f"a Dynamic model takes a list of sequences, each {_FORM}")
    sequences = []
    for q, given in enumerate(rows):
        records = given
        if hasattr(given, "columns"):
            with Blame(partial("sequence {}".format, q), EvidenceError):
                records = _frame_records(model, given, columns)
        if is_in_order(records):
            records = [{} if record is None else record for record in records]
        if not (isinstance(records, list) and all(isinstance(r, Mapping) for r in records)):
            raise EvidenceError(f"sequence {q} must be {_FORM}; pass one sequence as [sequence]")
        sequences.append(records)
    if not any(sequences):
        raise EvidenceError("there are no sequences to fit the tables to")
    return sequences


def _frame_records(model: Template, frame: Any, columns: list[Any] | None) -> list[dict[Any, Any]]:
    """`to_dict` would leave out the index, and turn pandas' NA into None."""
    records: list[dict[Any, Any]] = [{} for _ in range(len(frame))]
    stores = model.first.variables, model.step.variables
    for key, series in frame_columns(frame, stores, columns).items():
        for record, cell in zip(records, series.to_list(), strict=True):
            record[key] = cell
    return records


def _read(
    frozen: FrozenGraph,
    other: FrozenGraph,
    records: list[Mapping[Any, Any]],
    beside: list[Mapping[Any, Any]],
    columns: list[Any] | None,
    sequences: Ints,
    times: Ints,
) -> _Slices:
    """A variable that only the `other` graph has may be there, with no value."""
    place = partial(_place, sequences, times)
    keys = (
        list(dict.fromkeys(itertools.chain.from_iterable(records))) if columns is None else columns
    )
    absent = [name for name in other.variables.index if name not in frozen.variables.index]
    for name in filter(keys.__contains__, absent):
        for r, record in enumerate(records):
            if not is_missing(record.get(name)):
                raise EvidenceError(f"{place(r)}: the model has no {name!r} at that time")
    kept = [key for key in keys if key not in absent]
    return _Slices(*read_states(frozen, records, kept, place, beside), sequences, times)


def _of_the_present(model: Template, steps: _Slices) -> _Slices:
    """With the variables of a step that an unrolled graph has, in their order there."""
    names = model.step.variables.names
    for past in model.previous:
        v = model.step.variables.index[past]
        if v in steps.log_weights or (steps.states[:, v] >= 0).any():
            refuse_the_past(model, past)
    present = [v for v, name in enumerate(names) if name not in model.previous]
    soft = {present.index(v): each for v, each in steps.log_weights.items()}
    return steps._replace(states=steps.states[:, present], log_weights=soft)


def _spine(model: Template, counters: Counters) -> Spine | None:
    """That of two slices, if one variable has a past, and all others hang from it in their own."""
    if len(model.previous) != 1:
        return None
    (name,) = model.previous.values()
    two = frozen_graph(unrolled(model, 2))
    spine = counters.spine_of(two, two.variables.index[name, 1])
    slices = np.arange(len(two.sizes)) >= len(model.first.sizes)
    chain = [two.variables.index[name, t] for t in (0, 1)]
    if spine and spine.variables.tolist() == chain and np.array_equal(spine.times, slices):
        return spine
    return None


def _observations(first: _Slices, rest: _Slices, size: int) -> tuple[Observations, list[Floats]]:
    """On the variables of two slices, with the likelihoods of a chain that has `size` states."""
    parts, likelihoods = [], list[Floats]()
    for own, before in ((first, 0), (rest, first.states.shape[1])):
        free = size + sum(map(len, likelihoods))
        (rows, variables, states), soft = evidence_in(own.states, own.log_weights, free)
        parts.append([own.sequences[rows], own.times[rows], before + variables, states])
        likelihoods += soft
    return Observations(*np.hstack(parts).astype(np.int64)), likelihoods


def _by_length(
    model: Template, first: _Slices, rest: _Slices, lengths: Ints, weights: Floats
) -> Iterator[tuple[FrozenGraph, Rows]]:
    """The unrolled graph of each length, with the sequences that have it."""
    first_row, step_row = offsets(lengths > 0), offsets(np.maximum(lengths - 1, 0))
    before, width = first.states.shape[1], rest.states.shape[1]
    for length in np.unique(lengths[lengths > 0]).tolist():
        chosen = (lengths == length).nonzero()[0]
        starts, steps = first_row[chosen], step_row[chosen, None] + np.arange(length - 1)
        later = rest.states[steps].reshape(len(chosen), (length - 1) * width)
        soft = {v: each[starts] for v, each in first.log_weights.items()}
        for t, (v, each) in itertools.product(range(length - 1), rest.log_weights.items()):
            soft[before + t * width + v] = each[steps[:, t]]
        states = np.hstack([first.states[starts], later])
        yield frozen_graph(unrolled(model, length)), Rows(states, soft, weights[chosen], chosen)
