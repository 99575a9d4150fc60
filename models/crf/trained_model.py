"""A trained model: numbers that no later change of the estimator's parameters touches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from factorgraph import FactorGraph, ModelError
from factorgraph.models.builders.window_chain import linear_chain_window
from factorgraph.models.crf.corpus import as_corpus, clamp, unary_scores
from factorgraph.models.crf.features import ColumnNames
from factorgraph.models.crf.forbidden_paths import Forbidden, read_known
from factorgraph.models.crf.inputs import Inputs, Reals, Vocabulary, read_inputs
from factorgraph.models.crf.scorers import Layout, Network
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.labels import Label, States

_POSITIONS = 16_384  # scored at once, which bounds the memory of windows and hidden layers


class Chains(NamedTuple):
    """The arguments of `infer_chain` for the sequences numbered `chosen`."""

    chosen: Ints
    unary: Floats
    lateral: Floats
    lengths: Ints


class Trained(NamedTuple):
    """`pad` is the start and the end vector, (2, D), or None for zeros.

    `columns` has the names that every token had in training: those of the DataFrames' columns, or
    with a `vocabulary` some keys of the feature dicts.
    """

    layout: Layout
    weights: Reals
    states: States
    vocabulary: Vocabulary | None
    pad: Floats | None
    forbidden: Forbidden
    columns: ColumnNames | None = None

    def read(self, X: Any) -> Inputs:
        return read_inputs(X, width=self.layout.width, known=self.vocabulary, columns=self.columns)

    def chains(self, inputs: Inputs, known: Any) -> Iterator[Chains]:
        """The scores of the sequences that are not empty, with constraints and known labels."""
        corpus = as_corpus(inputs, self.pad, read_known(known, inputs.ptr, self.states))
        lateral, networks = self.layout.unpack(self.weights)
        sequences = corpus.sequences()
        edges = np.diff(inputs.ptr[sequences] // _POSITIONS).nonzero()[0] + 1
        for chosen in np.split(sequences, edges) if len(sequences) else []:
            batch = corpus.batch(self.layout, chosen)
            unary = unary_scores(networks, batch)[0]
            clamp(unary, batch.states)
            scores = self.forbidden.apply(unary, lateral, batch.ptr)
            yield Chains(chosen, *scores, np.diff(batch.ptr))

    @property
    def features(self) -> Sequence[str | int]:
        """What each column is called: by a feature dict, by a DataFrame, or else by its index."""
        names = list(self.vocabulary or self.columns or ())
        return names if len({*names}) == self.layout.width else range(self.layout.width)

    def linear_weights(self) -> tuple[Reals, Reals]:
        """The (offsets, features, labels) weights, and each label's bias."""
        layout = self.layout
        if layout.hidden:
            raise ModelError(
                "only a linear model has a weight for each feature, and this one has hidden layers"
            )
        layer = layout.unpack_linear(self.weights)[1]
        return layer[:-1].reshape(2 * layout.radius + 1, layout.width, layout.size), layer[-1]

    def strongest(self, offset: int, count: int) -> list[tuple[str | int, Label, float]]:
        """The (feature, label, weight) at an offset that are largest in size, and not zero."""
        weights = self.linear_weights()[0][offset + self.layout.radius].ravel()
        cells = (-np.abs(weights)).argsort(kind="stable")[: min(count, np.count_nonzero(weights))]
        features, labels = self.features, self.states.labels
        places = (divmod(cell, len(labels)) for cell in cells.tolist())
        return [
            (features[f], labels[c], weight)
            for (f, c), weight in zip(places, weights[cells].tolist(), strict=True)
        ]

    def graph(self, x: Any, split: bool) -> FactorGraph:
        rows = self.read([x]).rows
        if not rows.shape[0]:
            raise ModelError("an empty sequence has no graph")
        lateral, networks = self.layout.unpack(self.weights)
        scorers: dict[str, Any] = (
            {"offsets": self._by_offset(networks)}
            if self.layout.form == "offsets"
            else {"window": networks[0], "radius": self.layout.radius, "pad": self.pad}
        )
        V = np.where(self.forbidden.transitions, -np.inf, lateral)
        graph = linear_chain_window(rows, V, labels=self.states.labels, split=split, **scorers)
        ends = {"first": (1, self.forbidden.first), "last": (rows.shape[0], self.forbidden.last)}
        for name, (k, marks) in ends.items():
            if marks.any():
                graph.add_factor([f"y{k}"], ~marks, name=name)
        return graph

    def _by_offset(self, networks: list[Network]) -> dict[int, Network]:
        reach = range(-self.layout.radius, self.layout.radius + 1)
        if not self.layout.guarded:  # cut up the linear scorer; its bias goes to offset 0
            layer = networks[0].layers[0]
            blocks = zip(reach, np.split(layer[:-1], len(reach)), strict=True)
            networks = [Network([np.vstack([W, layer[-1] * (d == 0)])]) for d, W in blocks]
        return dict(zip(reach, networks, strict=True))
