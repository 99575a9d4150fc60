"""Training networks: Adam on minibatches, in float32."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from factorgraph import ModelError
from factorgraph.kernels.crf.adam import MEAN, SQUARE, adam
from factorgraph.models.crf.corpus import Corpus
from factorgraph.models.crf.inputs import Reals
from factorgraph.models.crf.options import Options
from factorgraph.models.crf.scorers import Dropout, Layout
from factorgraph.models.crf.training.loss import Loss
from factorgraph.util.arrays import Flags, Ints

_EPOCHS, _LEAST_STEPS = 30, 600
_WARM_UP = 0.05  # of all steps
_LATERAL_PACE = 10  # a step of V moves a score by one weight, a step of a layer by hundreds


class Trainer:
    """Minimises the loss plus the penalties, at a rate that warms up and then falls to zero.

    After each step, the L1 penalty pulls every weight towards zero, and no further.
    """

    def __init__(self, loss: Loss, corpus: Corpus, options: Options, blanked: Flags | None) -> None:
        """Nothing is read from the `blanked` columns, so their weights start and stay at zero."""
        self._loss, self._options = loss, options
        self._corpus = corpus._replace(table=corpus.table.astype(np.float32))
        self._rng = np.random.default_rng(options.seed)
        self._train, self._held = self._split(corpus.sequences())
        self._batches = math.ceil(len(self._train) / options.batch_size)
        self.epochs = options.epochs or max(_EPOCHS, math.ceil(_LEAST_STEPS / self._batches))
        self.validation_history: list[float] = []
        self._weights = _initial(loss.layout, self._corpus, self._rng)
        if blanked is not None:
            for network in loss.layout.unpack(self._weights)[1]:
                network.layers[0][:-1][np.tile(blanked, len(loss.layout.reads[0]))] = 0
        self._slope, self._mean, self._square = np.zeros((3, len(self._weights)), np.float32)
        self._steps = 0

    def run(self, report: Callable[[float], None]) -> tuple[Reals, float]:
        """The weights and their objective without dropout. Reports each epoch's running one."""
        best, scores = self._weights, self.validation_history
        for epoch in range(self.epochs):
            report(self._epoch())
            if len(self._held):
                scores.append(self._total(self._weights, self._held))
                if np.argmin(scores) == epoch:
                    best = self._weights.copy()
                elif epoch - np.argmin(scores) >= self._options.patience:
                    break
        return best.astype(np.float64), self._total(best, self._train) + self._penalty(best)

    def _split(self, sequences: Ints) -> tuple[Ints, Ints]:
        if not self._options.early_stopping:
            return sequences, sequences[:0]
        count = math.ceil(self._options.validation_fraction * len(sequences))
        if count >= len(sequences):
            raise ModelError(f"early stopping would hold out all {len(sequences)} sequences")
        shuffled = self._rng.permutation(sequences)
        return shuffled[count:], shuffled[:count]

    def _epoch(self) -> float:
        dropout = Dropout(self._options.input_dropout, self._options.dropout, self._rng)
        total = 0.0
        for chosen in np.array_split(self._rng.permutation(self._train), self._batches):
            batch = self._corpus.batch(self._loss.layout, chosen)
            total += self._loss.with_gradient(self._weights, batch, self._slope, dropout)
            self._step()
        return total + self._penalty(self._weights)

    def _step(self) -> None:
        self._steps += 1
        done = (self._steps - 0.5) / (self.epochs * self._batches)
        rate = self._options.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        rate *= math.sqrt(1 - SQUARE**self._steps) / (1 - MEAN**self._steps)
        decay = np.float32(2 * self._options.l2 / self._batches)
        pull = np.float32(self._options.l1 / self._batches)
        edge = self._loss.layout.size**2
        for part, pace in ((slice(edge), _LATERAL_PACE), (slice(edge, None), 1)):
            vectors = self._weights[part], self._slope[part], self._mean[part], self._square[part]
            adam(*vectors, np.float32(rate * pace), decay, pull)

    def _total(self, weights: Reals, sequences: Ints) -> float:
        parts = np.array_split(sequences, math.ceil(len(sequences) / self._options.batch_size))
        batches = (self._corpus.batch(self._loss.layout, part) for part in parts)
        return sum(self._loss.value(weights, batch) for batch in batches)

    def _penalty(self, weights: Reals) -> float:
        sizes = np.abs(weights, dtype=np.float64)
        return float(self._options.l1 * sizes.sum() + self._options.l2 * np.square(sizes).sum())


def _initial(layout: Layout, corpus: Corpus, rng: np.random.Generator) -> Reals:
    """Random weights that start each hidden unit near variance 1, however large the inputs are."""
    weights = np.zeros(layout.count, np.float32)
    power = float((corpus.table * corpus.table).sum(dtype=np.float64)) / corpus.ptr[-1]
    for network, reads in zip(layout.unpack(weights)[1], layout.reads, strict=True):
        powers = [max(power * len(reads), 1.0), *(units / 2 for units in layout.hidden)]
        for layer, incoming in zip(network.layers, powers, strict=True):
            layer[:-1] = rng.standard_normal(layer[:-1].shape, np.float32) / math.sqrt(incoming)
        network.layers[-1] *= 0.1
    return weights
