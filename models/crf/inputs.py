"""From users' sequences of arrays, sparse matrices or feature dicts to one checked matrix."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from factorgraph import ModelError
from factorgraph.errors import warn
from factorgraph.graph.table_input import as_floats
from factorgraph.models.crf.features import (
    MAX_FEATURE,
    ColumnNames,
    bad_value,
    column_names,
    features_of,
    in_order,
    key_of,
)
from factorgraph.util.arrays import Ints, offsets
from factorgraph.util.checks import Blame, is_in_order, listing
from factorgraph.util.sets import unique

Matrix: TypeAlias = Any  # a NumPy array or a SciPy CSR array
Reals: TypeAlias = NDArray[np.floating[Any]]
Vocabulary: TypeAlias = dict[str, int]


class PositionError(ModelError):
    """Its `args` are a sequence, a position and the cause, so that a file's line can be found."""

    def __str__(self) -> str:
        return "sequence {}, position {}: {}".format(*self.args)


class Inputs(NamedTuple):
    """Sequence q has the rows from `ptr[q]` to `ptr[q + 1]`.

    Feature dicts bring a vocabulary. `columns` has the names that every token has: those of the
    DataFrames' columns, or some keys of the feature dicts.
    """

    rows: Matrix
    ptr: Ints
    vocabulary: Vocabulary | None
    columns: ColumnNames | None = None


def read_inputs(
    X: Any,
    *,
    width: int | None = None,
    known: Vocabulary | None = None,
    columns: ColumnNames | None = None,
) -> Inputs:
    """Stack the sequences. With a trained model's `width`, features not `known` are ignored.

    DataFrames are matched by name to a model's `columns`, or else to the first of them.
    """
    sequences = as_sequences(X, "X")
    for q, x in enumerate(sequences):
        if not (isinstance(x, list | tuple) or len(getattr(x, "shape", ()))):
            raise ModelError(
                f"sequence {q} must be a (K, D) array or a list of feature dicts, not of the type "
                f"{type(x).__name__}; X is a list of sequences, so pass one as [x]"
            )
    named = known is not None or (width is None and any(map(_has_names, sequences)))
    if named:
        inputs = _from_names(sequences, {} if known is None else known, width is None, columns)
    else:
        inputs = _from_numbers(sequences, width, columns)
    _check_finite(inputs)
    return inputs


def as_sequences(values: Any, title: str) -> list[Any]:
    if isinstance(values, str | bytes) or sparse.issparse(values) or not is_in_order(values):
        raise ModelError(f"{title} must be a list with an entry for each sequence")
    return list(values)


def place(ptr: Ints, row: int) -> tuple[int, int]:
    """The sequence and the position that a row of the stacked sequences came from."""
    q = int(ptr.searchsorted(row, "right")) - 1
    return q, row - int(ptr[q])


def _has_names(x: Any) -> bool:
    """Whether the tokens are dicts, or lists of strings, and not rows of numbers."""
    if (
        sparse.issparse(x)
        or hasattr(x, "columns")
        or (isinstance(x, np.ndarray) and x.dtype != object)
    ):
        return False
    for token in x:
        if isinstance(token, Mapping):
            return True
        for value in token if isinstance(token, list | tuple | Set) else [None]:
            return isinstance(value, str)
    return False


def _from_numbers(sequences: list[Any], width: int | None, columns: ColumnNames | None) -> Inputs:
    parts, source = [], "the model was trained on"
    namer = source
    for q, x in enumerate(map(_as_frame, sequences)):
        try:
            part = _as_matrix(x)
        except ModelError as error:
            hint = "the model was trained on arrays, not feature dicts" if _has_names(x) else error
            raise ModelError(f"sequence {q}: {hint}") from None
        if part.shape[:1] != (0,):
            if part.ndim != 2:
                raise ModelError(
                    f"sequence {q} must have the shape (K, D), not {part.shape}; "
                    "X is a list of sequences, so pass one as [x]"
                )
            if width is None:
                width = part.shape[1]
                source = f"sequence {q} has"
            if part.shape[1] != width:
                raise ModelError(f"sequence {q} has {part.shape[1]} features, but {source} {width}")
            if names := column_names(x):
                if columns is None:
                    columns, namer = names, f"sequence {q} has"
                with Blame(partial("sequence {}".format, q)):
                    part = in_order(part, names, columns, namer)
        parts.append(part)
    ptr = offsets(np.array([part.shape[0] for part in parts], np.int64))
    return Inputs(stack([part for part in parts if part.shape[0]], width or 0), ptr, None, columns)


def _as_frame(x: Any) -> Any:
    """A list of Series is the rows of a DataFrame, and so their labels are its columns."""
    if isinstance(x, list | tuple) and x and all(hasattr(row, "to_frame") for row in x):
        import pandas as pd

        return pd.DataFrame(list(x))
    return x


def _as_matrix(x: Any) -> Matrix:
    if not sparse.issparse(x):
        return as_floats(x)
    if x.dtype.kind == "c":
        raise ModelError("it must hold real numbers")
    return x


def stack(parts: Sequence[Matrix], width: int) -> Matrix:
    """One below another, in float64; sparse if any part is."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], "csr", np.float64)
    return np.concatenate([np.empty((0, width)), *parts])


def _from_names(
    sequences: list[Any], vocabulary: Vocabulary, grow: bool, keys: ColumnNames | None
) -> Inputs:
    columns = array("i")
    values = array("d")
    ends = array("q", [0])
    lengths, unknown = [], set()
    described: list[tuple[str, float]] = []  # the features of the first token that has any
    for q, x in enumerate(sequences):
        if sparse.issparse(x):
            raise ModelError(f"sequence {q} is a sparse matrix, where feature dicts are due")
        for k, token in enumerate(x):
            try:
                pairs = features_of(token)
            except ModelError as error:
                raise PositionError(q, k, str(error)) from None
            for name, value in pairs:
                column = vocabulary.get(name)
                if column is None:
                    if not grow:
                        unknown.add(name)
                        continue
                    column = vocabulary[name] = len(vocabulary)
                columns.append(column)
                values.append(value)
            ends.append(len(columns))
            described = described or pairs
        lengths.append(len(x))
    rows = sparse.csr_array((values, columns, ends), shape=(len(ends) - 1, len(vocabulary)))
    if grow:
        keys = _common_keys(rows, list(vocabulary))
    elif described:
        _check_keys(rows, vocabulary, unknown.union(dict(described)), keys)
        if vocabulary and not rows.nnz:
            warn(f"no token has a feature that the model knows, such as {listing(vocabulary, 3)}")
    rows.eliminate_zeros()
    return Inputs(rows, offsets(np.array(lengths, np.int64)), vocabulary, keys)


def _common_keys(rows: Matrix, features: list[str]) -> ColumnNames:
    """Those that each token has, unless it has no features at all."""
    starts = unique(rows.indptr)
    if len(starts) < 2:
        return ()
    number: dict[str, int] = {}
    keys = np.array([number.setdefault(key_of(name), len(number)) for name in features])
    entries, names = keys[rows.indices], list(number)
    first = unique(entries[: starts[1]]).tolist()
    return tuple(names[k] for k in first if np.logical_or.reduceat(entries == k, starts[:-1]).all())


def _check_keys(
    rows: Matrix, vocabulary: Vocabulary, some: set[str], keys: ColumnNames | None
) -> None:
    """An unseen feature is ignored, but some token must have each of the model's `keys`.

    `some` has the unseen features, and enough others to show most keys at once.
    A model whose file lists no keys needs at least one of those that have a text as their value.
    """
    given = set(map(key_of, some))
    if keys is not None and given.issuperset(keys):
        return
    features = list(vocabulary)
    given.update(key_of(features[column]) for column in unique(rows.indices).tolist())
    if keys is None:
        due = list(dict.fromkeys(key_of(name) for name in features if key_of(name) != name))
        gone = due if given.isdisjoint(due) else []
    else:
        gone = [str(key) for key in keys if key not in given]
    if not gone:
        return
    known = set(map(key_of, features))
    gone, new = [key for key in gone if key in known], sorted(given - known)
    if gone and (new or keys is not None):
        raise ModelError(
            f"the model was trained on tokens with {listing(gone)}, but these have "
            f"{f'{listing(new, 5)} instead' if new else 'none'}; give the same features as in "
            "training, with the value 0 for one that is absent"
        )


def _check_finite(inputs: Inputs) -> None:
    rows = inputs.rows
    values = rows.data if sparse.issparse(rows) else rows.ravel()
    if values.min(initial=0) >= -MAX_FEATURE and values.max(initial=0) <= MAX_FEATURE:
        return
    cell = int(np.argmin(np.abs(values) <= MAX_FEATURE))
    if sparse.issparse(rows):
        row = int(rows.indptr.searchsorted(cell, "right")) - 1
        column = int(rows.indices[cell])
    else:
        row, column = divmod(cell, rows.shape[1])
    name = column if inputs.columns is None else inputs.columns[column]
    raise PositionError(*place(inputs.ptr, row), bad_value(name, values[cell]))
