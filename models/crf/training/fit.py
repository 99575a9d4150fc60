"""From sequences and options to a trained model."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from tqdm import tqdm

from factorgraph import ModelError, TooExpensive
from factorgraph.models.crf.corpus import as_corpus
from factorgraph.models.crf.forbidden_paths import forbid
from factorgraph.models.crf.inputs import Inputs, Reals, read_inputs, read_labels
from factorgraph.models.crf.options import Options, check
from factorgraph.models.crf.scorers import Layout
from factorgraph.models.crf.trained_model import Trained
from factorgraph.models.crf.training import linear, neural
from factorgraph.models.crf.training.loss import Loss
from factorgraph.util.arrays import Floats
from factorgraph.util.labels import Label, States

MAX_LABELS = 2000
MAX_WEIGHTS = 100_000_000


class Record(NamedTuple):
    """How the training went."""

    objective: float
    loss_history: list[float]
    validation_history: list[float]


def fit(X: Any, y: Any, options: Options) -> tuple[Trained, Record]:
    check(options)
    inputs = read_inputs(X)
    labels = read_labels(y, inputs.ptr)
    states = _states(labels)
    inputs, pad = _with_pad(inputs, options.pad)
    layout = layout_of(options, inputs.rows.shape[1], states.size)
    rules = options.forbidden_transitions, options.forbidden_first, options.forbidden_last
    loss = Loss(layout, forbid(states, *rules, options.bio))
    corpus = as_corpus(inputs, pad, np.array([states.index[label] for label in labels]))
    loss.forbidden.check(corpus.states, corpus.ptr, states.labels)
    history: list[float] = []
    weights: Reals
    if layout.hidden:
        trainer = neural.Trainer(loss, corpus, options)
        with (
            _reporter(history, options.progress, "epoch", trainer.epochs) as report,
            np.errstate(over="ignore", invalid="ignore"),  # the loss reports divergence
        ):
            weights, objective = trainer.run(report)
    else:
        with _reporter(history, options.progress, "it", None) as report:
            weights, objective = linear.train(loss, corpus, options, report)
    record = Record(objective, history, trainer.validation_history if layout.hidden else [])
    return Trained(layout, weights, states, inputs.vocabulary, pad, loss.forbidden), record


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


def _states(labels: list[Label]) -> States:
    """The distinct labels: sorted, or as they first appear if they have no order."""
    distinct = list(dict.fromkeys(labels))
    if not distinct:
        raise ModelError("there is nothing to train on: X has no positions")
    with contextlib.suppress(TypeError):
        distinct = sorted(distinct)
    return States(distinct)


def _with_pad(inputs: Inputs, pad: Any) -> tuple[Inputs, Floats | None]:
    """The pad as (2, D) numbers. Feature dicts there may add columns to the inputs."""
    if pad is None:
        return inputs, None
    width = inputs.rows.shape[1] if inputs.vocabulary is None else None
    try:
        ends = read_inputs([list(pad)], width=width, known=inputs.vocabulary).rows
    except ModelError as error:
        due = "feature dicts" if width is None else f"vectors of {width} finite numbers"
        raise ModelError(f"pad must be (start, end): two {due}") from error
    if sparse.issparse(ends):
        inputs.rows.resize(inputs.rows.shape[0], ends.shape[1])
        ends = ends.toarray()
    return inputs, ends


@contextlib.contextmanager
def _reporter(
    history: list[float], progress: bool | None, unit: str, total: int | None
) -> Iterator[Callable[[float], None]]:
    """A function that records an objective and shows it; by default only on a terminal."""
    hidden, delay = (None, 1) if progress is None else (not progress, 0)
    with tqdm(
        desc="training", total=total, unit=unit, disable=hidden, delay=delay, leave=bool(progress)
    ) as bar:

        def report(value: float) -> None:
            history.append(value)
            bar.set_postfix_str(f"objective {value:,.1f}", refresh=False)
            bar.update()

        yield report
