"""Choosing how rows are counted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from factorgraph import EvidenceError, ModelError, Plan, TooExpensive
from factorgraph.engines.catalogue import as_settings, check_name
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import complete
from factorgraph.graph.network import structure_of
from factorgraph.inference.entry_points import as_order, plan_without_query
from factorgraph.models.learning.chains import ChainRows, Observations, Spine
from factorgraph.models.learning.counting import CompleteRows, Counter, InferredRows, Rows
from factorgraph.models.learning.objective import Data
from factorgraph.models.learning.parameters import Parameters
from factorgraph.util.arrays import Flags, Floats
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
        as_order(parameters.frozen, own.pop("order", "auto"))
        self._parameters, self._options, self._settings = parameters, options, as_settings(own)
        self.is_network = all(map(parameters.keep_network, graphs))
        self._rounded: list[tuple[FrozenGraph, float]] = []  # each with the weight of its rows

    def spine_of(self, frozen: FrozenGraph, last: int | None = None) -> Spine | None:
        """If forward-backward may do the counting. A named engine runs its own method."""
        return Spine.of(frozen, last) if self.is_network and self._engine == "auto" else None

    def on_chain(self, spine: Spine, seen: Observations, weights: Floats, noun: str) -> Data:
        if not weights[seen.sequences].any():
            raise EvidenceError(_NOTHING_OBSERVED.format(noun))
        end = len(self._parameters.frozen.values)
        chain = ChainRows(spine, seen, weights, end, self._settings)
        is_complete = _is_complete(spine, seen, weights)
        return Data([chain], [], float(weights.sum()), is_complete, noun)

    def on_graph(self, frozen: FrozenGraph, rows: Rows, noun: str) -> Data:
        if (
            not rows.log_weights
            and not _is_rounded(frozen)
            and rows.states.min(initial=0) < 0
            and (spine := self.spine_of(frozen))
        ):
            sequences, variables = (rows.states >= 0).nonzero()
            states = rows.states[sequences, variables].astype(np.int64)
            seen = Observations(sequences, spine.times[variables], variables, states)
            return self.on_chain(spine, seen, rows.weights, noun)
        return self.on_graphs([(frozen, rows)], noun)

    def on_graphs(self, parts: Iterable[tuple[FrozenGraph, Rows]], noun: str) -> Data:
        counters: list[Counter] = []
        normalisers: list[Counter] = []
        weight, observes = 0.0, False
        for frozen, rows in parts:
            if not rows.weights.all():
                rows = rows.take(rows.weights.nonzero()[0])
            if not len(rows.weights):
                continue
            weight += rows.weights.sum()
            observes |= bool(_touched(rows).any())
            factors = self._parameters.factors_of(frozen)
            whole = None if self.is_network else self._plan(frozen)
            if whole is not None:
                blank = np.full((1, len(frozen.sizes)), -1, frozen.state_type)
                once = Rows(blank, {}, rows.weights.sum(keepdims=True), rows.numbers[:1])
                normalisers.append(InferredRows(whole, once, factors))
            elif _is_rounded(frozen):
                self._rounded.append((frozen, float(rows.weights.sum())))
            if (rows.states.min(axis=0)[frozen.visible] >= 0).all():
                counters.append(CompleteRows(frozen, _with_helpers(frozen, rows)))
                continue
            if self.is_network:  # the others sum to 1, so the rows say nothing about them
                touched = set(_touched(rows).nonzero()[0].tolist())
                factors = factors[
                    np.isin(factors, [*structure_of(frozen).ancestors_tables(touched)])
                ]
            cheapest = self._plan_for(frozen, rows.states.min(axis=0) >= 0, whole)
            counters.append(InferredRows(cheapest, rows.distinct(), factors))
        if not observes:
            raise EvidenceError(_NOTHING_OBSERVED.format(noun))
        is_complete = all(isinstance(counter, CompleteRows) for counter in counters)
        return Data(counters, normalisers, float(weight), is_complete, noun)

    def log_z_of_rounding(self, values: Floats) -> float:
        """The rows' sum of log Z, which is not quite 0 if a network keeps some rounded tables.

        It is taken as 0 for a network that is too wide for inference, since counting needs none.
        """
        try:
            return sum(
                weight * self._plan(frozen.with_values(values)).infer().log_z()
                for frozen, weight in self._rounded
            )
        except TooExpensive:
            return 0.0

    def _plan(self, frozen: FrozenGraph, **more: Any) -> Plan:
        return plan_without_query(frozen, **self._options, **more)

    def _plan_for(self, frozen: FrozenGraph, always: Flags, whole: Plan | None) -> Plan:
        """Where that saves work, one that slices out the variables that are `always` observed."""
        if not always.any():
            return whole or self._plan(frozen)
        sliced = self._plan(frozen, observed=list(frozen.named(always.nonzero()[0])))
        return whole if whole and whole.operations <= sliced.operations else sliced


def _is_rounded(frozen: FrozenGraph) -> bool:
    return structure_of(frozen).rounding > PRINTED


def _with_helpers(frozen: FrozenGraph, rows: Rows) -> Rows:
    """Complete rows, with the states that they give the helpers of constraints."""
    if len(frozen.visible) == len(frozen.sizes):
        return rows
    states = rows.states.copy()
    complete(frozen.factors, frozen.sizes, states.T)
    return rows._replace(states=states)


def _touched(rows: Rows) -> Flags:
    """The variables on which some row has evidence."""
    marks: Flags = rows.states.max(axis=0) >= 0
    marks[list(rows.log_weights)] = True
    return marks


def _is_complete(spine: Spine, seen: Observations, weights: Floats) -> bool:
    """Whether each sequence observes the chain itself, for as long as it observes anything."""
    on_chain = np.isin(seen.variables, spine.variables)
    found = np.bincount(seen.sequences[on_chain], minlength=len(weights))
    return bool((found == seen.lengths(len(weights)))[weights > 0].all())
