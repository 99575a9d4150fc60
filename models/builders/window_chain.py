"""The linear chain whose unary factors read a window of the inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.factor_graph import factor_store
from factorgraph.graph.table_input import as_floats, as_logs
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import FLAG, is_whole
from factorgraph.util.labels import Label
from factorgraph.util.magnitudes import is_huge
from factorgraph.util.room import check_room
from factorgraph.util.table_labels import check_agreement, labels_along

Scorer: TypeAlias = Callable[[Any], ArrayLike] | ArrayLike


class _Term(NamedTuple):
    """Scores (n, C) for the labels from index `first` on, read from the inputs at `offsets`."""

    offsets: list[int]
    first: int
    scores: Floats
    axes: list[tuple[str, Sequence[Any]]]  # any labels that its scorer has for the states


SUMMANDS: WeakKeyDictionary[FactorGraph, list[_Term]] = WeakKeyDictionary()
"""Each offset's scores before they were summed, for the explorer. Only short chains keep them."""
_LONGEST_KEPT = 2_500


def linear_chain_window(
    X: Any,
    V: ArrayLike,
    *,
    offsets: Mapping[int, Scorer] | None = None,
    window: Scorer | None = None,
    radius: int | None = None,
    pad: tuple[ArrayLike, ArrayLike] | None = None,
    labels: Iterable[Label] | None = None,
    split: bool = False,
) -> FactorGraph:
    """The graph of p(y | X), proportional to exp(sum_k a_u(y_k) + sum_k V[y_k, y_{k+1}]).

    X is (K, D), dense or SciPy sparse, and V is (C, C). Give one of:

        offsets={d: a_d}    a_u(y_k) = sum_d 1[1 <= k + d <= K] a_d(x_{k+d})[y_k]
        window=a            a_u(y_k) = a(x_{k-r}, ..., x_{k+r})[y_k], with r = `radius` (default 1)

    A scorer is a matrix, or a callable from n rows to (n, C) log scores. Beyond the ends, a window
    reads zeros or the vectors `pad=(start, end)`. The variables are "y1".."yK", with the states
    `labels`. K unary factors come first, then K - 1 tied pairwise ones; `split` makes a unary
    factor of each term instead, which has its d in `attrs["offset"]`. The graph's
    `attrs["window"]` records this layout.

    A finite score beyond 1e8 either way would swallow the others in a sum, so it sets `split`.
    """
    FLAG.check(split=split)
    inputs = _inputs(X)
    lateral = _logs(V, "V")
    if lateral.ndim != 2 or lateral.shape[0] != lateral.shape[1] or not lateral.size:
        raise ModelError(f"V must have the shape (C, C), not {lateral.shape}")
    length = inputs.shape[0]
    size = len(lateral)
    scored = 1 + (len(offsets) if isinstance(offsets, Mapping) else 1)
    check_room("this chain", variables=length, edges=3 * length, cells=length * size * scored // 2)
    if window is not None and offsets is None:
        terms = [_window_term(inputs, size, window, 1 if radius is None else radius, pad)]
    elif window is not None or offsets is None:
        raise ModelError("give either offsets={offset: scorer} or window=scorer")
    elif radius is not None or pad is not None:
        raise ModelError("radius and pad go with window=; with offsets=, the keys set the reach")
    else:
        terms = _offset_terms(inputs, size, offsets)
    read = [d for term in terms for d in term.offsets]
    axes = labels_along(V, -2, "the rows of V") + labels_along(V, -1, "the columns of V")
    axes += [axis for term in terms for axis in term.axes]
    # A huge score would swallow the others in their sum.
    split = split or (len(terms) > 1 and any(is_huge(term.scores) for term in terms))
    factors = [t for t in terms if len(t.scores)] if split else [_merged(terms, read, length)]
    graph, unary = _chain(length, factors, lateral, labels)
    if window is None and split:
        _note_offsets(graph, unary)
    if window is None and not split and length <= _LONGEST_KEPT:
        SUMMANDS[graph] = terms
    check_agreement([("the labels", graph.variables["y1"].states), *axes])
    _check_features(X, [window] if offsets is None else offsets.values(), pad)
    graph.attrs["window"] = {
        "length": length,
        "form": "offsets" if window is None else "window",
        "offsets": read,
        "split": bool(split),
        "padded": pad is not None,
        "unary": unary,
        "pairwise": {"first_id": len(graph.factors) - (length - 1), "count": length - 1},
    }
    return graph


def _chain(
    length: int, terms: list[_Term], lateral: Floats, labels: Iterable[Label] | None
) -> tuple[FactorGraph, list[dict[str, Any]]]:
    """The graph, and a record of each run of unary factors."""
    graph, records = FactorGraph(), []
    names = np.array([f"y{k}" for k in range(1, length + 1)], object)
    graph.add_variables(names, len(lateral) if labels is None else labels)
    if (count := len(graph.variables["y1"].states)) != len(lateral):
        raise ModelError(f"there are {count} labels, but V has the shape {lateral.shape}")
    for read, first, scores, _ in terms:
        place = {"first_id": len(graph.factors), "first_position": first + 1, "count": len(scores)}
        records.append({"offsets": list(read), **place})
        graph.add_log_factors(names[first : first + len(scores), None], scores)
    graph.add_log_factors(np.column_stack([names[:-1], names[1:]]), lateral)
    return graph, records


def _note_offsets(graph: FactorGraph, records: list[dict[str, Any]]) -> None:
    """This writes to the store, since a view of each factor would cost more than the chain."""
    notes = factor_store(graph).attrs
    for record in records:
        (d,), first = record["offsets"], record["first_id"]
        notes.update({id: {"offset": d} for id in range(first, first + record["count"])})


def _offset_terms(inputs: Any, size: int, scorers: Mapping[int, Scorer]) -> list[_Term]:
    if not isinstance(scorers, Mapping) or not scorers or not all(map(is_whole, scorers)):
        raise ModelError("offsets must map whole numbers to scorers, as in {-1: left, 0: centre}")
    length, terms = inputs.shape[0], []
    for d in sorted(map(int, scorers)):
        rows = inputs[max(d, 0) : max(length + d, 0)]  # those that the indicator keeps
        scores = _scores(scorers[d], rows, size, f"the scorer of offset {d}")
        terms.append(_Term([d], max(-d, 0), *scores))
    return terms


def _window_term(inputs: Any, size: int, scorer: Scorer, radius: int, pad: Any) -> _Term:
    if not is_whole(radius) or radius < 0:
        raise ModelError(f"radius must be a whole number from 0 up, not {radius!r}")
    length, width = inputs.shape
    span, stored = 2 * int(radius) + 1, inputs.size  # A sparse array counts only its entries.
    check_room("the windows", items=span, cells=span * (stored + length + 2 * width) // 2)
    ends = np.zeros((2, width), inputs.dtype) if pad is None else as_pad(pad, width)
    before, after = ends[:1].repeat(radius, axis=0), ends[1:].repeat(radius, axis=0)
    if isinstance(inputs, np.ndarray):
        padded = np.vstack([before, inputs, after])
        rows = np.hstack([padded[j : j + length] for j in range(2 * radius + 1)])
    else:
        from scipy import sparse

        padded = sparse.vstack([before, inputs, after], "csr")
        rows = sparse.hstack([padded[j : j + length] for j in range(2 * radius + 1)], "csr")
    scores = _scores(scorer, rows, size, "the window's scorer")
    return _Term(list(range(-radius, radius + 1)), 0, *scores)


def _merged(terms: list[_Term], read: list[int], length: int) -> _Term:
    total = np.zeros((length, terms[0].scores.shape[1]))
    for _, first, scores, _ in terms:
        total[first : first + len(scores)] += scores
    return _Term(read, 0, total, [])


def _scores(scorer: Scorer, rows: Any, size: int, title: str) -> tuple[Floats, list[Any]]:
    """(n, C) checked log scores, in an array that the scorer can't reuse, and their labels."""
    count, width = rows.shape
    if callable(scorer):
        # A copy, so that a scorer that works in place changes neither X nor another's input.
        scores = scorer(rows.copy()) if count else np.empty((0, size))
    else:
        matrix = _logs(scorer, title)
        if matrix.shape != (width, size) or not np.isfinite(matrix).all():
            raise ModelError(
                f"{title} must be a callable or a finite matrix of the shape {(width, size)}; "
                f"this one has the shape {matrix.shape}"
            )
        scores = rows @ matrix
    checked = _logs(scores, f"the output of {title}")
    if checked.shape != (count, size):
        raise ModelError(f"{title} gave the shape {checked.shape}, where {(count, size)} is due")
    axes = labels_along(scores if callable(scorer) else scorer, -1, f"the columns of {title}")
    return checked.copy() if callable(scorer) else checked, axes


def _check_features(X: Any, scorers: Iterable[Scorer | None], pad: Any) -> None:
    axes = labels_along(X, -1, "the columns of X") + labels_along(pad, -1, "the labels of pad")
    for scorer in scorers:
        axes += labels_along(scorer, -2, "the rows of a scorer")
    check_agreement(axes)


def as_pad(pad: Any, width: int) -> Floats:
    """The start and the end vector, (2, D)."""
    ends = _logs(pad, "pad")
    if ends.shape != (2, width) or not np.isfinite(ends).all():
        raise ModelError(f"pad must be (start, end): two vectors of {width} finite numbers")
    return ends


def _inputs(X: Any) -> Any:
    """X as an array or a CSR matrix. Its dtype stays, since a scorer may look up token ids."""
    if is_sparse := hasattr(X, "tocsr"):
        check_room("this chain", variables=X.shape[0])
    try:
        values = as_floats(X.tocsr().data if is_sparse else X)
    except ModelError as error:
        raise ModelError(f"X: {error}") from None
    inputs = X.tocsr() if is_sparse else np.asarray(X)
    if inputs.ndim != 2 or not inputs.shape[0]:
        raise ModelError(f"X must have the shape (K, D) with K at least 1, not {inputs.shape}")
    if not np.isfinite(values).all():
        rows = X.tocsr().tocoo().row if is_sparse else np.indices(values.shape)[0]
        raise ModelError(f"X[{rows[~np.isfinite(values)][0]}] holds NaN or an infinity")
    return inputs if inputs.dtype.kind in "iuf" else inputs.astype(np.float64)


def _logs(values: Any, title: str) -> Floats:
    """Real numbers or -inf."""
    try:
        array = as_floats(values)
        as_logs(array, logs=True)
    except ModelError as error:
        raise ModelError(f"{title}: {error}") from None
    return array
