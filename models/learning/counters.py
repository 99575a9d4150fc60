"""Choosing how rows are counted."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from factorgraph import EvidenceError, ModelError, TooExpensive
from factorgraph.engines.catalogue import as_settings, check_name
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import complete
from factorgraph.graph.network import structure_of
from factorgraph.inference.entry_points import as_order, as_task
from factorgraph.models.learning.chains import ChainRows, Observations, Spine, evidence_in
from factorgraph.models.learning.counted_graph import CountedGraph
from factorgraph.models.learning.counting import CompleteRows, Counter, Rows
from factorgraph.models.learning.gate_counts import GateRows
from factorgraph.models.learning.gates import fitted_gates
from factorgraph.models.learning.inferring import Inferring
from factorgraph.models.learning.objective import Data
from factorgraph.models.learning.parameters import Parameters
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.magnitudes import PRINTED

_NOTHING_OBSERVED = (
    "nothing is observed in any of the {}, so there is nothing to learn from. To learn an HMM, "
    "leave its observations out of the graph: "
    "fit_tables(hidden_markov_model(initial, transition, emission, length=2), [observations])"
)


class Counters:
    """Makes `Data` from rows on graphs that hold the parameters' start."""

    def __init__(
        self, parameters: Parameters, graphs: Iterable[FrozenGraph], options: Mapping[str, Any]
    ) -> None:
        """`graphs` show the model's structure, and `options` are for `plan`."""
        if "query" in options:
            raise ModelError(
                "fit_tables takes no query=: it needs the counts of the tables that it fits"
            )
        if "observed" in options:
            raise ModelError("fit_tables takes no observed=: each row says what it observes")
        own = dict(options)
        self._engine = own.pop("engine", "auto")
        check_name(self._engine)
        self._order = own.pop("order", "auto")
        as_order(parameters.frozen, self._order)
        self._parameters, self._options, self._settings = parameters, own, as_settings(own)
        self.is_network = all(map(parameters.keep_network, graphs))
        self._rounded: list[tuple[FrozenGraph, float]] = []  # each with the weight of its rows

    def spine_of(self, frozen: FrozenGraph, last: int | None = None) -> Spine | None:
        """If forward-backward may do the counting. A named engine runs its own method."""
        return Spine.of(frozen, last) if self.is_network and self._engine == "auto" else None

    def on_chain(
        self,
        spine: Spine,
        seen: Observations,
        weights: Floats,
        noun: str,
        likelihoods: Sequence[Floats] = (),
    ) -> Data:
        if not weights[seen.sequences].any():
            raise EvidenceError(_NOTHING_OBSERVED.format(noun))
        end = len(self._parameters.frozen.values)
        chain = ChainRows(spine, seen, likelihoods, weights, end, self._settings)
        is_complete = _is_complete(spine, seen, weights)
        return Data([chain], [], float(weights.sum()), is_complete, noun)

    def on_graph(self, frozen: FrozenGraph, rows: Rows, noun: str) -> Data:
        if (
            not _is_rounded(frozen)
            and rows.states.min(initial=0) < 0
            and (spine := self.spine_of(frozen))
            and np.isin(list(rows.log_weights), spine.variables).all()
        ):
            (sequences, variables, states), soft = evidence_in(
                rows.states, rows.log_weights, spine.size
            )
            seen = Observations(sequences, spine.times[variables], variables, states)
            return self.on_chain(spine, seen, rows.weights, noun, soft)
        return self.on_graphs([(frozen, rows)], noun)

    def on_graphs(self, parts: Iterable[tuple[FrozenGraph, Rows]], noun: str) -> Data:
        counters: list[Counter] = []
        normalisers: list[Counter] = []
        weight, observes, is_complete = 0.0, False, True
        for frozen, given in parts:
            rows = given.where(given.weights > 0)
            if not len(rows.weights):
                continue
            weight += rows.weights.sum()
            observes |= bool(rows.touched().any())
            inferring = cache(partial(self._inferring, frozen))
            if not self.is_network:
                normalisers.append(_normaliser(inferring(), rows))
            elif _is_rounded(frozen):
                self._rounded.append((frozen, float(rows.weights.sum())))
            are_complete = _are_complete(frozen, rows)
            if are_complete.any():
                counters += _of_complete_rows(frozen, rows.where(are_complete))
            if not are_complete.all():
                others, is_complete = rows.where(~are_complete), False
                counters.append(self._inferred(frozen, inferring(), others, noun))
        if not observes:
            raise EvidenceError(_NOTHING_OBSERVED.format(noun))
        return Data(counters, normalisers, float(weight), is_complete, noun)

    def log_z_of_rounding(self, values: Floats) -> float:
        """The rows' sum of log Z, which is not quite 0 if a network keeps some rounded tables.

        It is taken as 0 for a network that is too wide for inference, since counting needs none.
        """
        try:
            return sum(
                weight * self._inferring(frozen).log_z(values) for frozen, weight in self._rounded
            )
        except TooExpensive:
            return 0.0

    def _inferring(self, frozen: FrozenGraph) -> Inferring:
        graph = CountedGraph.of(frozen, self._parameters)
        task = as_task(graph.frozen, None, None, self._engine, None, self._order, self._options)
        if not isinstance(task.order, str):
            task = dataclasses.replace(task, order=graph.with_helpers(task.order))
        return Inferring(graph, task, self._parameters)

    def _inferred(
        self, frozen: FrozenGraph, inferring: Inferring, rows: Rows, noun: str
    ) -> Counter:
        """In a network, only the ancestors of the evidence are counted. The others sum to 1."""
        graph = inferring.graph
        factors: Ints = graph.factors
        if self.is_network:
            touched = set(rows.touched().nonzero()[0].tolist())
            ancestors = structure_of(frozen).ancestors_tables(touched)
            factors = factors[np.isin(graph.owners, list(ancestors))]
        one = noun.removesuffix("s")
        return inferring.counter(rows.distinct(), factors, lambda number: f"{one} {number}")


def _normaliser(inferring: Inferring, rows: Rows) -> Counter:
    """A row that observes nothing, with the weight of all."""
    blank = np.full_like(rows.states[:1], -1)
    once = Rows(blank, {}, rows.weights.sum(keepdims=True), rows.numbers[:1])
    return inferring.counter(once, inferring.graph.factors, lambda _: "the graph's own log Z")


def _are_complete(frozen: FrozenGraph, rows: Rows) -> Flags:
    has_helpers = len(frozen.visible) < len(frozen.sizes)
    states = rows.states[:, frozen.visible] if has_helpers else rows.states
    marks: Flags = states.min(axis=1, initial=0) >= 0
    return marks


def _of_complete_rows(frozen: FrozenGraph, rows: Rows) -> Iterator[Counter]:
    yield CompleteRows(frozen, _with_helpers(frozen, rows))
    if fitted_gates(frozen):
        yield GateRows(frozen, rows)


def _is_rounded(frozen: FrozenGraph) -> bool:
    return structure_of(frozen).rounding > PRINTED


def _with_helpers(frozen: FrozenGraph, rows: Rows) -> Rows:
    """Complete rows, with the states that they give the helpers of constraints."""
    if len(frozen.visible) == len(frozen.sizes):
        return rows
    states = rows.states.copy()
    complete(frozen.factors, frozen.sizes, states.T)
    return rows._replace(states=states)


def _is_complete(spine: Spine, seen: Observations, weights: Floats) -> bool:
    """Whether each sequence observes the chain itself, for as long as it observes anything."""
    on_chain = np.isin(seen.variables, spine.variables) & (seen.states < spine.size)
    found = np.bincount(seen.sequences[on_chain], minlength=len(weights))
    return bool((found == seen.lengths(len(weights)))[weights > 0].all())
