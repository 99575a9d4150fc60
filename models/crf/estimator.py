"""WindowCRF, the estimator that users see."""

from __future__ import annotations

import copy
import functools
import itertools
import os
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from factorgraph import (
    ChainPosterior,
    EvidenceError,
    FactorGraph,
    ModelError,
    infer_chain,
)
from factorgraph._pickling import Picklable, attributes, reduced
from factorgraph.models.crf import model_file
from factorgraph.models.crf.inputs import Inputs, as_sequences
from factorgraph.models.crf.labels import read_labels
from factorgraph.models.crf.options import Options, check_names
from factorgraph.models.crf.predictions import Predictions
from factorgraph.models.crf.trained_model import Trained
from factorgraph.models.crf.training.fit import fit
from factorgraph.models.row_weights import read_weights
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import COUNT, FLAG, rules_of
from factorgraph.util.labels import Label, label_array


class Labelling(NamedTuple):
    """One of a sequence's best label lists, with the log of its probability."""

    labels: list[Label]
    log_prob: float

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self)


class WindowCRF(Options, Picklable):
    """A linear-chain CRF that scores each label from the inputs within `radius` of it.

    It is the model of `linear_chain_window`, with learnt scorers and scikit-learn's conventions.
    X is a list of sequences, each a (K, D) array, a SciPy sparse matrix or a list of feature dicts;
    y is a list of label lists, with None for a label that is not known. Training minimises

        -sum sample_weight * log p(y | x) + l1 * sum |w| + l2 * sum w^2

    The model
        radius, form    "offsets": a scorer for each offset; "window": one for the whole window
        hidden          the sizes of the scorers' ReLU layers; () makes them linear
        pad             (start, end), what a "window" reads beyond the ends; None is zeros
        labels          all labels, if y may lack some, as in a fold; None takes those of y
        bio             chunk tags keep the rules of BIO, BIOES, BILOU or BMES
        min_count       leave out the features that fewer positions have
        forbidden_transitions, forbidden_first, forbidden_last    (label, next) pairs, and labels
    Linear scorers, by L-BFGS
        max_iter, tol   stop once ten iterations gain less than the share `tol`
    Networks, by Adam
        epochs          None is 30, or as many as make 600 steps
        batch_size, learning_rate, dropout, input_dropout, seed
        early_stopping  hold out `validation_fraction`, stop after `patience` epochs without
                        a gain there, and keep the best epoch
    `progress` shows a bar always (True), never (False), or on a terminal (None).

    `fit` sets `classes_`, `n_features_in_`, `transitions_` (V), `objective_`, `loss_history_`,
    `validation_history_`, and `attrs_`, for JSON-safe notes of yours that `save` keeps.
    """

    if not TYPE_CHECKING:  # type checkers and `inspect` both see the parameters of Options

        @functools.wraps(Options.__init__, assigned=())
        def __init__(self, **params):
            check_names(params, rules_of(Options))
            super().__init__(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from scratch, with a weight for each sequence if given.

        If it raises or is interrupted, the estimator is as it was.

        With unknown labels, the objective may have several minima. Networks train in float32. A
        linear fit raises ModelError if rounding stops it short, as a feature that hardly varies
        can. Subtract such a feature's mean.
        """
        trained, record = fit(X, y, sample_weight, self)
        return self._adopt(model_file.Saved(copy.deepcopy(self.get_params()), trained, record, {}))

    def predict(self, X: Any, *, known: Any = None) -> list[list[Label]]:
        """The most probable label list of each sequence.

        `known` fixes some labels. Its entry for a sequence is None, a dict from position
        (counted from 0) to label, or a list of labels with None for the unknown.
        """
        return Predictions(self._predict(self._trained.read(X), known))

    def predict_marginals(self, X: Any, *, known: Any = None) -> list[Floats]:
        """p(y_k | x) for each sequence, (K, C), with columns in the order of `classes_`."""
        return self._each(
            self._trained.read(X),
            known,
            lambda chain, edges: np.split(chain.marginals(), edges),
            np.empty((0, self._trained.states.size)),
        )

    def predict_top_k(self, X: Any, k: int = 5, *, known: Any = None) -> list[list[Labelling]]:
        """For each sequence, its k best (labels, log_prob), best first; fewer if fewer exist."""
        COUNT.check(k=k)

        def best(chain: ChainPosterior, _: Ints) -> Iterable[list[Labelling]]:
            for (paths, scores), log_z in zip(chain.top_k(k), chain.log_z(), strict=True):
                log_probs = np.minimum(scores - log_z, 0).tolist()
                yield list(map(Labelling, map(self._labels, paths), log_probs))

        return self._each(self._trained.read(X), known, best, [Labelling([], 0.0)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the known labels that are predicted. One new to the model is a mistake."""
        sequences = as_sequences(X, "X")
        inputs = self._trained.read(sequences)
        gold = read_labels(sequences, y, inputs.ptr, self._trained.states.labels)
        if not gold:
            raise ModelError("there is nothing to score: X has no positions")
        each = read_weights(sample_weight, "sample_weight", X, len(inputs.ptr) - 1, "sequences")
        weights = each.repeat(np.diff(inputs.ptr)) * [label is not None for label in gold]
        if not weights.any():
            raise ModelError("there is nothing to score: no label is known")
        guessed = (label for labels in self._predict(inputs, None) for label in labels)
        right = [a == b for a, b in zip(guessed, gold, strict=True)]
        return float(np.average(right, weights=weights))

    def feature_weights(self) -> dict[tuple[int, str | int, Label], float]:
        """(offset, feature, label) -> weight, for a linear model's weights that are not zero.

        The weight counts where the token at that offset from a label has the feature. An array's
        features are the indices of its columns, and a DataFrame's their names if none repeats.
        """
        trained = self._trained
        weights = trained.linear_weights()[0]
        reach = range(-trained.layout.radius, trained.layout.radius + 1)
        keys = itertools.product(reach, trained.features, trained.states.labels)
        flat = weights.ravel()
        return dict(zip(itertools.compress(keys, flat != 0), flat[flat != 0].tolist(), strict=True))

    @functools.cached_property
    def intercept_(self) -> Floats:
        """A linear model's bias for each of the `classes_`."""
        if self._trained.layout.hidden:
            raise AttributeError("only a linear model has an intercept_")
        return self._trained.linear_weights()[1].astype(np.float64)

    def graph(self, x: Any, *, split: bool = False) -> FactorGraph:
        """The model of one sequence as an editable graph; see `linear_chain_window`.

        Forbidden first and last labels add the factors named "first" and "last".
        """
        FLAG.check(split=split)
        return self._trained.graph(x, split)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trained model to one file, which appears whole or not at all."""
        model_file.write(path, self._fitted._replace(attrs=self.attrs_))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. The file holds numbers and JSON, and nothing in it is run."""
        saved = model_file.read(path)
        return cls(**saved.params)._adopt(saved)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as scikit-learn asks for them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters for the next `fit`."""
        check_names(params, self.get_params())
        vars(self).update(params)
        return self

    def get_metadata_routing(self) -> Any:
        """Where scikit-learn routes metadata, `fit` and `score` ask for `sample_weight`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            method.add_request(param="sample_weight", alias=True)
        return request

    def __sklearn_tags__(self) -> Any:
        """Not a classifier, to scikit-learn: it would try to stratify the label lists."""
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False))

    def __repr__(self) -> str:
        defaults = {f"{field.name}={field.default!r}" for field in fields(self)}
        shown = (f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({', '.join(s for s in shown if s not in defaults)})"

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._saved.plain() if hasattr(self, "_saved") else ()

    def _set_pickled_fields(self, *fields: Any) -> None:
        if fields:
            self._saved = model_file.Saved.of(*fields)

    def __getstate__(self) -> dict[str, Any]:
        """The parameters, the fitted attributes, and all that a subclass adds."""
        return attributes(self, but=("_saved",))

    def _adopt(self, saved: model_file.Saved) -> Self:
        self._saved, trained = saved, saved.trained
        self.classes_ = label_array(trained.states)
        self.n_features_in_ = trained.layout.width
        lateral = trained.layout.unpack(trained.weights)[0]
        self.transitions_ = np.where(trained.forbidden.transitions, -np.inf, lateral)
        self.transitions_.flags.writeable = False
        vars(self).pop("intercept_", None)
        self.objective_, self.loss_history_, self.validation_history_ = saved.record
        self.attrs_ = saved.attrs
        return self

    @property
    def _fitted(self) -> model_file.Saved:
        if not hasattr(self, "_saved"):
            from factorgraph.models.crf.not_fitted import NotFitted

            raise NotFitted("this WindowCRF is not fitted yet: call fit or WindowCRF.load")
        return self._saved

    @property
    def _trained(self) -> Trained:
        return self._fitted.trained

    def _labels(self, path: Ints) -> list[Label]:
        return list(map(self._trained.states.labels.__getitem__, path.tolist()))

    def _predict(self, inputs: Inputs, known: Any) -> list[list[Label]]:
        return self._each(
            inputs, known, lambda chain, edges: map(self._labels, np.split(chain.map(), edges)), []
        )

    def _each(
        self,
        inputs: Inputs,
        known: Any,
        query: Callable[[ChainPosterior, Ints], Iterable[Any]],
        empty: Any,
    ) -> list[Any]:
        """`query(chains, where they join)` by sequence, or `empty` for no positions."""
        answers: dict[int, Any] = {}
        for chosen, unary, lateral, lengths in self._trained.chains(inputs, known):
            chain = infer_chain(unary, lateral, lengths)
            if chain.impossible.any():
                raise EvidenceError(
                    f"sequence {chosen[chain.impossible.argmax()]} has no labelling that the "
                    "constraints" + (" allow" if known is None else " and its known labels allow")
                )
            answers.update(zip(chosen.tolist(), query(chain, lengths.cumsum()[:-1]), strict=True))
        count = len(inputs.ptr) - 1
        return [answers[q] if q in answers else copy.deepcopy(empty) for q in range(count)]


def trained_model(crf: WindowCRF) -> Trained:
    """The weights and layout of an estimator, which must be fitted."""
    return crf._trained
