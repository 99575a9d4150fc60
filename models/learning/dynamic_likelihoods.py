"""Likelihoods for a dynamic model: by name, a (times, states) array for each sequence."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from factorgraph import EvidenceError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.rows.likelihoods import read_likelihoods
from factorgraph.models.dynamic.template import Template
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import Blame, as_mapping, is_in_order
from factorgraph.util.labels import Name

_FORM = "a list with a (times, states) array for each sequence"


def blank_sequences(likelihoods: Any) -> list[list[dict[Any, Any]]]:
    """Sequences that observe nothing, as long as the first variable's arrays."""
    return [[{}] * len(array) for array in next(iter(likelihoods.values()))]


def read_sequence_likelihoods(
    model: Template, likelihoods: Any, sequences: list[Any], lengths: Ints
) -> tuple[dict[int, Floats], dict[int, Floats]]:
    """Variable -> logs, with a row for each start of a sequence; and likewise for later times."""
    firsts, steps = {}, {}
    for name, given in as_mapping(likelihoods, "likelihoods", EvidenceError).items():
        refuse_the_past(model, name)
        arrays = as_arrays(name, given)
        if len(arrays) != len(lengths):
            raise EvidenceError(
                f"the likelihoods of {name!r} must be {_FORM}, so {len(lengths):,} of them and not "
                f"{len(arrays):,}"
            )
        read = partial(_logs, name, arrays, sequences, lengths)
        in_first, in_step = (each.variables.index.get(name) for each in (model.first, model.step))
        is_in_both = in_first is not None and in_step is not None
        if in_first is not None:
            firsts[in_first] = _at(name, read(model.first), slice(1), is_in_both)
        if in_first is None or is_in_both:
            later = _at(name, read(model.step), slice(1, None), is_in_both)
            steps[model.step.variables.find(name)] = later
    return firsts, steps


def refuse_the_past(model: Template, name: Name) -> None:
    if name in model.previous:
        present = model.previous[name]
        raise EvidenceError(f"{name!r} stands for the past; observe {present!r} one time earlier")


def as_arrays(name: Name, given: Any) -> list[Any]:
    arrays = list(given) if is_in_order(given) else None
    if arrays is None or not all(hasattr(each, "__len__") for each in arrays):
        raise EvidenceError(f"the likelihoods of {name!r} must be {_FORM}")
    return arrays


def _logs(
    name: Name, arrays: list[Any], sequences: list[Any], lengths: Ints, frozen: FrozenGraph
) -> list[Floats]:
    v, found = frozen.variables.find(name, EvidenceError), []
    for q, (array, sequence) in enumerate(zip(arrays, sequences, strict=True)):
        index = sequence.index if hasattr(sequence, "columns") else None
        with Blame(partial("sequence {}".format, q), EvidenceError):
            found.append(read_likelihoods(frozen, {name: array}, int(lengths[q]), index)[0][v])
    return found


def _at(name: Name, logs: list[Floats], times: slice, is_in_both: bool) -> Floats:
    """The rows for these times. If the model lacks the variable at the others, those must be 1."""
    if not is_in_both:
        for q, own in enumerate(logs):
            if np.delete(own, times, axis=0).any():
                raise EvidenceError(
                    f"sequence {q}: the model has {name!r} only {'after' if times.start else 'at'} "
                    "the time 0, so its likelihoods at any other time must be 1"
                )
    return np.concatenate([own[times] for own in logs])
