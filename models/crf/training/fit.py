"""From sequences and options to a trained model."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from factorgraph import ModelError, TooExpensive
from factorgraph.models.crf.corpus import Corpus, as_corpus
from factorgraph.models.crf.forbidden_paths import forbid
from factorgraph.models.crf.inputs import Inputs, Reals, as_sequences, read_inputs
from factorgraph.models.crf.labels import read_labels
from factorgraph.models.crf.options import Options, check
from factorgraph.models.crf.scorers import Layout
from factorgraph.models.crf.trained_model import Trained
from factorgraph.models.crf.training import linear, neural
from factorgraph.models.crf.training.loss import Loss
from factorgraph.models.crf.training.rare_features import without_rare
from factorgraph.models.reporting import reporter
from factorgraph.models.row_weights import read_weights
from factorgraph.util.arrays import Flags, Floats, Ints, offsets
from factorgraph.util.checks import plain, suggestion
from factorgraph.util.labels import Label, States
from factorgraph.util.missing import is_missing

MAX_LABELS = 2000
MAX_WEIGHTS = 100_000_000
_LEAST_SPREAD = 1e-6  # of a feature, as a share of its size


class Record(NamedTuple):
    """How the training went."""

    objective: float
    loss_history: list[float]
    validation_history: list[float]


def fit(X: Any, y: Any, sample_weight: Any, options: Options) -> tuple[Trained, Record]:
    check(options)
    sequences = as_sequences(X, "X")
    inputs = read_inputs(sequences)
    each = read_weights(sample_weight, "sample_weight", X, len(inputs.ptr) - 1, "sequences")
    rules = options.forbidden_transitions, options.forbidden_first, options.forbidden_last
    declared = () if options.labels is None else _declared(options.labels)
    labels = read_labels(sequences, y, inputs.ptr, itertools.chain(declared, *rules[0], *rules[1:]))
    existing = _existing(labels, declared)
    states, gold, each = _gold(labels, declared, inputs.ptr, each)
    inputs, blanked = without_rare(inputs, each, options.min_count)
    if not (options.l1 or options.l2):
        _refuse_flat_features(inputs)
    inputs, pad = _with_pad(inputs, options.pad)
    layout = layout_of(options, inputs.rows.shape[1], states.size)
    loss = Loss(layout, forbid(states, *rules, options.bio, existing))
    loss.forbidden.check(gold, inputs.ptr, states.labels)
    if blanked is not None and pad is not None:
        pad = pad * ~blanked
    weights, record = _train(loss, as_corpus(inputs, pad, gold, each), options, blanked)
    names = inputs.vocabulary, pad, loss.forbidden, inputs.columns
    return Trained(layout, weights, states, *names), record


def _train(
    loss: Loss, corpus: Corpus, options: Options, blanked: Flags | None
) -> tuple[Reals, Record]:
    trainer = neural.Trainer(loss, corpus, options, blanked) if loss.layout.hidden else None
    steps = ("epoch", trainer.epochs) if trainer else ("it", None)
    history: list[float] = []
    with (
        reporter(options.progress, *steps) as show,
        np.errstate(over="ignore", invalid="ignore"),  # the loss reports divergence
    ):

        def report(value: float) -> None:
            history.append(value)
            show(value)

        run = trainer.run if trainer else partial(linear.train, loss, corpus, options)
        weights, objective = run(report)
    return weights, Record(objective, history, trainer.validation_history if trainer else [])


def layout_of(options: Options, width: int, size: int) -> Layout:
    """The model's shape, unless it is past the limits."""
    if size > MAX_LABELS:
        raise TooExpensive(f"there are {size:,} different labels, past the limit of {MAX_LABELS:,}")
    layout = Layout(int(options.radius), options.form, tuple(map(int, options.hidden)), width, size)
    if layout.count > MAX_WEIGHTS:
        raise TooExpensive(
            f"the model would have {layout.count:,} weights, past the limit of {MAX_WEIGHTS:,}; "
            "use fewer features, labels or hidden units, or a smaller radius"
        )
    return layout


def _declared(labels: Collection[Label]) -> Sequence[Label]:
    """Repeats do no harm, and nor do the marks of unknown labels, so that all of y will do."""
    return [label for label in dict.fromkeys(map(plain, labels)) if not is_missing(label)]


def _existing(labels: list[Label], declared: Sequence[Label]) -> Collection[Label]:
    """The declared labels, which must include those of y, or else those of y."""
    shown = dict.fromkeys(labels)
    shown.pop(None, None)
    existing = dict.fromkeys(declared) or shown
    for label in itertools.filterfalse(existing.__contains__, shown):
        raise ModelError(f"y has {label!r}, which is not in labels={suggestion(label, existing)}")
    return existing


def _gold(
    labels: list[Label], declared: Sequence[Label], ptr: Ints, weights: Floats
) -> tuple[States, Ints, Floats]:
    """The distinct labels, each position's state or -1, and each sequence's weight.

    The labels are sorted, or as they first appear if they have no order. A sequence with no weight
    has no known label, and the other way round.
    """
    if not labels:
        raise ModelError("there is nothing to train on: X has no positions")
    counted = (weights > 0).repeat(np.diff(ptr))
    distinct = [x for x in dict.fromkeys(itertools.compress(labels, counted)) if x is not None]
    if not distinct:
        raise ModelError("there is nothing to train on: no label is known")
    distinct = list(declared) or distinct
    with contextlib.suppress(TypeError):
        distinct = sorted(distinct)
    states = States(distinct)
    gold = np.where(counted, [states.index.get(label, -1) for label in labels], -1)
    is_blank = (np.diff(offsets(gold >= 0)[ptr]) == 0) & (np.diff(ptr) > 0)
    return states, gold, np.where(is_blank, 0.0, weights)


def _refuse_flat_features(inputs: Inputs) -> None:
    """With no penalty, a huge bias should cancel such a feature's level, and no step finds it."""
    least, most = inputs.rows.min(axis=0), inputs.rows.max(axis=0)
    if sparse.issparse(inputs.rows):
        least, most = least.toarray().ravel(), most.toarray().ravel()
    is_flat = (least < most) & (most - least < _LEAST_SPREAD * np.abs(most))
    if is_flat.any():
        column = int(is_flat.argmax())
        name = list(inputs.vocabulary or inputs.columns or range(len(most)))[column]
        raise ModelError(
            f"the feature {name!r} hardly varies beside its size of {most[column]:.3g}, which "
            "stops a fit with no penalty short of the minimum; subtract its mean"
        )


def _with_pad(inputs: Inputs, pad: Any) -> tuple[Inputs, Floats | None]:
    """The pad as (2, D) numbers. Feature dicts there may add columns to the inputs."""
    if pad is None:
        return inputs, None
    width = inputs.rows.shape[1] if inputs.vocabulary is None else None
    vectors = [end.to_frame().T if hasattr(end, "to_frame") else [end] for end in pad]
    try:
        ends = read_inputs(
            vectors, width=width, known=inputs.vocabulary, columns=inputs.columns
        ).rows
    except ModelError as error:
        due = "feature dicts" if width is None else f"vectors of {width} finite numbers"
        raise ModelError(f"pad must be (start, end): two {due}") from error
    if sparse.issparse(ends):
        inputs.rows.resize(inputs.rows.shape[0], ends.shape[1])
        ends = ends.toarray()
    return inputs, ends
