"""A graph's distribution given evidence. Each query is written once, on the solver's answers."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from factorgraph._pickling import Picklable
from factorgraph.display.html import posterior_html
from factorgraph.errors import FactorGraphWarning, ImpossibleEvidence, ModelError
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.assignments import Assignment, Samples
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_store import Group
from factorgraph.graph.lookup import Selection, locate
from factorgraph.graph.marginals import Marginals
from factorgraph.graph.table import Table
from factorgraph.inference.conflicts import ConflictSearch
from factorgraph.inference.factor_selection import constraint_scope, select
from factorgraph.inference.information import entropy, expected_terms, log_probability
from factorgraph.inference.joint_queries import joint, marginal_map
from factorgraph.inference.trace import Step, steps_of
from factorgraph.util.arrays import Floats, Ints, offsets
from factorgraph.util.checks import as_list, generator, is_count, repeated
from factorgraph.util.labels import Label, Name

if TYPE_CHECKING:
    from factorgraph.graph.factor_graph import FactorGraph
    from factorgraph.inference.plans import Plan

_HUGE = 1e11  # a log weight this large is rounded at 1e-5
_MOST_KEPT_CELLS = 2**22  # up to this size, one run gives all factors' marginals, which are kept


class Posterior(Picklable):
    """Answers queries when asked, and keeps log Z, the marginals and the MAP assignment.

    Make one with `factorgraph.infer` or `Plan.infer`. If the evidence is impossible, `log_z` is
    -inf and the other queries raise ImpossibleEvidence.
    """

    _log_z: float | None = None
    _flat: Floats | None = None
    _best: Assignment | None = None
    _factor_beliefs: tuple[Floats, Ints] | None = None
    _converged: bool | None = None

    def __init__(self, plan: Plan, evidence: Evidence) -> None:
        self._plan, self._evidence = plan, evidence
        self._solver, self._engine, self._frozen = plan._solver, plan._engine, plan._frozen

    @property
    def engine(self) -> str:
        """The engine that runs."""
        return self._engine.name

    @property
    def exact(self) -> bool:
        """False for "loopy", whose marginals are approximate and log Z is Bethe's estimate."""
        return self._engine.exact

    @property
    def converged(self) -> bool:
        """Whether the messages settled in every run so far, making one if there was none."""
        if not self.exact and self._converged is None:
            self.log_z()
        return self._converged is not False

    @property
    def plan(self) -> Plan:
        """How it runs, and what that costs."""
        return self._plan

    @property
    def graph(self) -> FactorGraph:
        """The graph as it was when inference was planned. Editing it changes no result."""
        return self._plan.graph

    @property
    def evidence(self) -> dict[Name, Label]:
        """The observed labels."""
        store, states = self._frozen.variables, self._evidence.states
        seen = (states >= 0).nonzero()[0].tolist()
        return {store.names[v]: store.states[v].labels[states[v]] for v in seen}

    def log_z(self) -> float:
        """The natural log of the total weight that agrees with the evidence."""
        if self._log_z is None:
            log_z, marginals, converged = self._solver.log_z(self._evidence)
            self._note(converged)
            if len(marginals) and log_z > -np.inf:
                self._flat = marginals
            self._log_z = log_z
        return self._log_z

    def marginal(self, name: Name) -> Table:
        """p(name | evidence)."""
        store = self._frozen.variables
        v = store.find(name)
        return Table(
            (store.names[v],), (store.states[v],), self._marginals([v])[self._frozen.span(v)]
        )

    def marginals(self) -> Mapping[Name, Table]:
        """Name -> Table for every variable; an observed one is one-hot."""
        return Marginals(self._frozen, self._marginals())

    def marginal_array(self, names: Iterable[Name] | None = None) -> Floats:
        """(len(names), states) for variables with equally many states; all by default."""
        frozen = self._frozen
        numbers = frozen.visible if names is None else frozen.variables.find_all(names)
        sizes = frozen.sizes[numbers]
        if not len(numbers):
            return np.empty((0, 0))
        if (sizes != sizes[0]).any():
            odd = int((sizes != sizes[0]).argmax())
            first, other = frozen.named(numbers[[0, odd]])
            raise ModelError(
                f"one array needs equally many states, but {first!r} has {sizes[0]} and "
                f"{other!r} has {sizes[odd]}; use marginals()"
            )
        return sliding_window_view(self._marginals(numbers), sizes[0])[frozen.offsets[numbers]]

    def factor_marginal(self, factor: Selection) -> Table:
        """The joint distribution of a factor's variables, with axes in its scope's order."""
        if isinstance(locate(self._frozen.variables, self._frozen.factors, factor), Group):
            raise ModelError("factor_marginal takes one factor; for a group, use expected_counts")
        if (names := constraint_scope(self._frozen, factor)) is not None:
            return self.joint(names)
        frozen = self._frozen
        selected = select(self._frozen, factor)
        (f,) = selected.request.factors
        if self._factor_beliefs is None and frozen.cells.sum() <= min(
            _MOST_KEPT_CELLS, self._solver.settings.memory_limit / 64
        ):
            ptr = offsets(frozen.cells)
            self._factor_beliefs = (
                self._counts(Request(np.arange(len(ptr) - 1), ptr[:-1], int(ptr[-1]))),
                ptr,
            )
        if self._factor_beliefs is None:
            return self._table(frozen.scopes.row(f), self._counts(selected.request))
        flat, ptr = self._factor_beliefs
        return self._table(frozen.scopes.row(f), flat[ptr[f] : ptr[f + 1]])

    def expected_counts(self, factors: Selection | Iterable[Selection]) -> Any:
        """d log Z / d log table, for a group or one factor, shaped like the tables given."""
        selected = select(self._frozen, factors)
        return selected.shaped(self._counts(selected.request))

    def map(self) -> Assignment:
        """A most probable state of every variable. Ties go the same way on every run."""
        if self._best is None:
            states, converged = self._solver.engine_for("map").map(self._evidence)
            self._note(converged)
            if states is None:
                raise self._impossible()
            self._best = self._assignment(states)
            _mind_rounding(self._best.log_score)
            if self._best.log_score == -np.inf:
                warnings.warn(
                    f"{self.engine} max-product found only an assignment of weight zero",
                    FactorGraphWarning,
                    stacklevel=2,
                )
        return self._best

    def top_k(self, k: int) -> list[Assignment]:
        """The k most probable assignments, best first; fewer if fewer are possible."""
        self._solver.need_exact("top_k")
        if not is_count(k):
            raise ModelError(f"k must be a whole number, not {k!r}")
        sizes = self._plan._pruned.sizes
        most = int(min(k, np.exp2(min(np.log2(sizes).sum(), 62)) + 1))
        self._solver.settings.check(f"top_k({k:,})", 0, most * (40.0 * len(sizes) + 1000))
        found = self._solver.engine_for("top_k").top_k(self._evidence, max(most, 1))
        if not found:
            raise self._impossible()
        return sorted(
            (self._assignment(states) for states in found[:k]), key=lambda each: -each.log_score
        )

    def joint(self, names: Iterable[Name]) -> Table:
        """The joint distribution of any variables, with axes in the order asked."""
        numbers = self._subset("joint", names)
        return self._table(numbers, self._checked(joint(self._solver, self._evidence, numbers)))

    def marginal_map(self, names: Iterable[Name]) -> Assignment:
        """The most probable states of these variables, summing over the rest.

        Its `log_score` is the log of that sum.
        """
        numbers = self._subset("marginal_map", names)
        log_score, states = marginal_map(self._solver, self._evidence, numbers)
        if log_score == -np.inf:
            raise self._impossible()
        index = dict(zip(self._frozen.named(numbers), numbers.tolist(), strict=True))
        return Assignment(self._frozen, index, states, log_score)

    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Samples:
        """Independent, exact samples of all variables."""
        self._solver.need_exact("sample")
        if not is_count(count):
            raise ModelError(f"the number of samples must be a whole number, not {count!r}")
        self._solver.settings.check(f"{count:,} samples", 0, 32.0 * count * len(self._frozen.sizes))
        self._need_possible()
        states = self._solver.engine_for("sample").sample(self._evidence, count, generator(seed))
        return Samples(self._frozen, states, self._evidence.log_weights)

    def entropy(self) -> float:
        """In nats: log Z less the expected log-factors and log-likelihoods."""
        self._solver.need_exact("entropy")
        frozen, weights = self._frozen, self._evidence.log_weights
        counts = self._counts(
            Request(np.arange(len(frozen.starts)), frozen.starts, len(frozen.values))
        )
        expected = expected_terms(counts, frozen.values).sum()
        if len(weights):
            weighted = np.logical_or.reduceat(weights != 0, frozen.offsets[:-1]).nonzero()[0]
            expected += expected_terms(self._marginals(weighted), weights).sum()
        return float(entropy(self.log_z(), expected))

    def log_prob(self, assignment: Mapping[Any, Label]) -> float:
        """log p(assignment | evidence). A partial assignment sums over the other variables."""
        self._solver.need_exact("log_prob")
        given = self._frozen.states_of(assignment, "an assignment")
        seen, weights = self._evidence
        self._need_possible()
        if ((given >= 0) & (seen >= 0) & (given != seen)).any():
            return -np.inf
        states = np.maximum(given, seen)
        whole = states.min(initial=0) >= 0
        log_weight = (
            self._frozen.log_score(states, weights)
            if whole
            else self._solver.log_z(Evidence(states, weights)).log_z
        )
        return float(log_probability(log_weight, self.log_z()))

    def trace(self) -> list[Step]:
        """Every message that the engine computes for sum-product, in order."""
        self._need_possible()
        return steps_of(self._frozen, self._solver.trace(self._evidence))

    def __repr__(self) -> str:
        summary = (
            f"{len(self._frozen.variables.index):,} variables, {len(self.evidence):,} observed"
        )
        if self.exact:
            return f"Posterior({summary}, engine={self.engine!r}, exact)"
        state = {None: "not run yet", True: "converged", False: "not converged"}[self._converged]
        return (
            f"Posterior({summary}, engine={self.engine!r}, approximate, {state}; log Z is "
            f"{self._engine.estimate_name})"
        )

    def _repr_html_(self) -> str:
        return posterior_html(self)

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._plan, *self._evidence, self._log_z, self._flat, self._best, self._converged

    def _set_pickled_fields(self, *fields: Any) -> None:
        plan, states, log_weights, self._log_z, self._flat, self._best, self._converged = fields
        Posterior.__init__(self, plan, Evidence(states, log_weights))

    def _marginals(self, variables: Any = None) -> Floats:
        """The array over all states, right at least for `variables`."""
        if self._flat is not None:
            return self._flat
        engine = self._solver.engine_for("marginals")
        if variables is not None and engine.one_at_a_time:
            return self._checked(engine.marginals(self._evidence, np.asarray(variables)))
        self._flat = self._checked(engine.marginals(self._evidence))
        return self._flat

    def _counts(self, request: Request) -> Floats:
        self._solver.settings.check("factor marginals", 0, 16.0 * request.size)
        return self._checked(self._solver.expected_counts(self._evidence, request))

    def _checked(self, beliefs: Beliefs) -> Floats:
        if self._log_z is None:
            self._log_z = beliefs.log_z
        if beliefs.log_z == -np.inf:
            raise self._impossible()
        self._note(beliefs.converged)
        _mind_rounding(beliefs.log_z)
        return beliefs.values

    def _note(self, converged: bool) -> None:
        self._converged = converged and self._converged is not False
        if not converged:
            warnings.warn(self._engine.convergence_warning(), FactorGraphWarning, stacklevel=3)

    def _impossible(self) -> ImpossibleEvidence:
        return ImpossibleEvidence(
            ConflictSearch(self._frozen, self._evidence, self._solver.settings)
        )

    def _need_possible(self) -> None:
        if self.log_z() == -np.inf:
            raise self._impossible()
        _mind_rounding(self.log_z())

    def _subset(self, query: str, names: Iterable[Name]) -> Ints:
        self._solver.need_exact(query)
        listed = as_list(names, "the variables")
        numbers = self._frozen.variables.find_all(listed)
        if len(np.unique(numbers)) < len(numbers):
            raise ModelError(f"{query} was given {repeated(listed)!r} twice")
        return numbers

    def _table(self, numbers: Ints, flat: Floats) -> Table:
        store = self._frozen.variables
        states = tuple(store.states[v] for v in numbers)
        return Table(store.named(numbers), states, flat.reshape([each.size for each in states]))

    def _assignment(self, states: Ints) -> Assignment:
        frozen = self._frozen
        return Assignment(
            frozen,
            frozen.variables.index,
            states,
            frozen.log_score(states, self._evidence.log_weights),
        )


def _mind_rounding(log_weight: float) -> None:
    if _HUGE < abs(log_weight) < np.inf:
        warnings.warn(
            f"the log weights are about {log_weight:.2g}, so large that rounding may swamp the "
            "differences between states; use -inf to forbid a state, and leave out huge constants",
            FactorGraphWarning,
            stacklevel=4,
        )
