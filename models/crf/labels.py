"""Users' label lists, in which None stands for a label that is not known."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from factorgraph import ModelError
from factorgraph.models.crf.inputs import as_sequences
from factorgraph.util.arrays import Ints
from factorgraph.util.checks import is_in_order, plain
from factorgraph.util.labels import Label
from factorgraph.util.missing import is_nan, mind_lost_states
from factorgraph.util.table_labels import check_labels


def read_labels(inputs: list[Any], y: Any, ptr: Ints, named: Iterable[Label]) -> list[Label]:
    """The labels end to end, checked against the sequences' lengths.

    NaN becomes None, unless pandas may have made it from one of the `named` labels.
    """
    sequences = as_sequences(y, "y")
    lengths = np.diff(ptr)
    labels = []
    if len(sequences) != len(lengths):
        raise ModelError(
            f"X has {len(lengths)} sequences but y has {len(sequences)}: sequence "
            f"{min(len(lengths), len(sequences))} is in only one of them"
        )
    for q, (given, length) in enumerate(zip(sequences, lengths, strict=True)):
        row = _label_list(given, q)
        if len(row) != length:
            raise ModelError(f"sequence {q} has {length} positions in X but {len(row)} labels in y")
        if hasattr(x := inputs[q], "columns") and hasattr(given, "iloc"):
            what = f"compared with the rows of X, the index labels of y in sequence {q}"
            check_labels(given.index.tolist(), x.index.tolist(), what)
        labels += row
    distinct = set(labels)
    if not any(map(is_nan, distinct)):
        return labels
    mind_lost_states("y", (label for label in named if label is not None), distinct)
    return [None if is_nan(label) else label for label in labels]


def _label_list(given: Any, q: int) -> list[Label]:
    if not is_in_order(given):
        raise ModelError(f"sequence {q} needs a list of labels in y, not {given!r:.40}")
    row = list(map(plain, given))
    try:
        set(row)
    except TypeError:
        raise ModelError(f"sequence {q} needs a flat list of hashable labels in y") from None
    return row
