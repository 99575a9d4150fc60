"""A graph's distribution given evidence. Each query is written once, on the solver's answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from factorgraph._pickling import Picklable
from factorgraph.display.html import posterior_html
from factorgraph.errors import ImpossibleEvidence, ModelError, warn
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.assignments import Assignment, Samples
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_store import Constraint, Group
from factorgraph.graph.lookup import Selection, locate
from factorgraph.graph.marginals import Marginals
from factorgraph.graph.table import Table
from factorgraph.inference.conflicts import explain
from factorgraph.inference.factor_beliefs import FactorBeliefs
from factorgraph.inference.factor_selection import Selected, select, split_constraint
from factorgraph.inference.information import entropy, expected_terms, log_probability
from factorgraph.inference.joint_queries import joint, joint_cells, marginal_map
from factorgraph.inference.precision import Precise
from factorgraph.inference.solver import Solver
from factorgraph.inference.trace import Step, steps_of
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import COUNT, as_list, generator, repeated
from factorgraph.util.labels import Label, Name
from factorgraph.util.magnitudes import ROUNDING

if TYPE_CHECKING:
    from factorgraph.graph.factor_graph import FactorGraph
    from factorgraph.inference.plans import Plan

_STEP_BYTES = 600  # of the objects in one Step


class Posterior(Picklable):
    """Answers queries when asked, and keeps log Z, the marginals and the MAP assignment.

    Make one with `factorgraph.infer` or `Plan.infer`. If the evidence is impossible, `log_z` is
    -inf and the other queries raise ImpossibleEvidence.
    """

    _log_z: float | None = None
    _flat: Floats | None = None
    _best: Assignment | None = None
    _converged: bool | None = None

    def __init__(self, plan: Plan, evidence: Evidence) -> None:
        self._plan, self._evidence = plan, evidence
        self._engine, self._frozen = plan._engine, plan._frozen
        self._settings = self._engine.settings
        self._precise: Precise | None = None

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
        return self._frozen.labels_of(self._evidence.states)

    def log_z(self) -> float:
        """The natural log of the total weight that agrees with the evidence."""
        solver = self._start()
        if self._log_z is None:
            log_z, marginals, converged = solver.log_z(self._evidence)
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
        frozen = self._frozen
        found = locate(frozen.variables, frozen.factors, factor)
        if isinstance(found, Group):
            raise ModelError("factor_marginal takes one factor; for a group, use expected_counts")
        if constraint := split_constraint(frozen, found):
            return self._constraint_marginal(constraint)
        return self._table(frozen.scopes.row(found), self._factor_belief(found))

    def expected_counts(self, factors: Selection | Iterable[Selection]) -> Any:
        """d log Z / d log table, for a factor, a group or a list, shaped like the tables given."""
        selected = select(self._frozen, factors)
        if isinstance(selected, Selected) and len(selected.request.factors) == 1:
            return selected.shaped(self._factor_belief(int(selected.request.factors[0])).ravel())
        return selected.shaped(self._counts(selected.request))

    def map(self) -> Assignment:
        """A most probable state of every variable. Ties go the same way on every run."""
        solver = self._start()
        if self._best is None:
            states, converged = solver.engine_for("map").map(self._evidence)
            self._note(converged)
            if states is None:
                raise self._impossible()
            self._best = self._assignment(states)
            if self._best.log_score == -np.inf:
                warn(f"{self.engine} max-product found only an assignment of weight zero")
        return self._best

    def top_k(self, k: int) -> list[Assignment]:
        """The k most probable assignments, best first; fewer if fewer are possible."""
        self._plan._solver.need_exact("top_k")
        COUNT.check(k=k)
        sizes = self._plan._pruned.sizes
        most = int(min(k, np.exp2(min(np.log2(sizes).sum(), 62)) + 1))
        self._settings.check(f"top_k({k:,})", 0, most * (40.0 * len(sizes) + 1000))
        found = self._start().engine_for("top_k").top_k(self._evidence, max(most, 1))
        if not found:
            raise self._impossible()
        return sorted(
            (self._assignment(states) for states in found[:k]), key=lambda each: -each.log_score
        )

    def joint(self, names: Iterable[Name]) -> Table:
        """The joint distribution of any variables, with axes in the order asked."""
        numbers = self._subset("joint", names)
        return self._table(numbers, self._checked(joint(self._start(), self._evidence, numbers)))

    def marginal_map(self, names: Iterable[Name]) -> Assignment:
        """The most probable states of these variables, summing over the rest.

        Its `log_score` is the log of that sum.
        """
        numbers = self._subset("marginal_map", names)
        log_score, states = marginal_map(self._start(), self._evidence, numbers)
        if log_score == -np.inf:
            raise self._impossible()
        index = dict(zip(self._frozen.named(numbers), numbers.tolist(), strict=True))
        return Assignment(self._frozen, index, states, log_score)

    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Samples:
        """Independent, exact samples of all variables."""
        self._plan._solver.need_exact("sample")
        COUNT.check(count=count)
        rng = generator(seed)
        cells = min(count, 10**100) * max(len(self._frozen.sizes), 1)
        self._settings.check(f"{count:,} samples", 0, 8.0 * cells)
        self._need_possible()
        states = self._start().engine_for("sample").sample(self._evidence, count, rng)
        return Samples(self._frozen, states, self._evidence.log_weights)

    def entropy(self) -> float:
        """In nats: log Z less the expected log-factors and log-likelihoods."""
        self._plan._solver.need_exact("entropy")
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
        self._plan._solver.need_exact("log_prob")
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
            else self._start().log_z(Evidence(states, weights)).log_z
        )
        return float(log_probability(log_weight, self.log_z()))

    def trace(self) -> list[Step]:
        """Every message that the engine computes for sum-product, in order."""
        edges = self._plan._pruned.couplings.items
        steps = 2.0 * (_STEP_BYTES * len(edges) + 8 * self._frozen.sizes[edges].sum())
        self._settings.check("a trace", 0, 0, self._engine.plan_bytes + steps)
        self._need_possible()
        return steps_of(self._frozen, self._start().trace(self._evidence))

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

    def _start(self) -> Solver:
        """The solver for this evidence. Each query starts here, so that each warns if need be."""
        if self._precise is None:
            self._precise = self._plan._precision.for_evidence(self._evidence)
        if self._precise.rounds:
            warn(ROUNDING)
        return self._precise.solver

    def _marginals(self, variables: Any = None) -> Floats:
        """The array over all states, right at least for `variables`."""
        solver = self._start()
        if self._flat is not None:
            return self._flat
        engine = solver.engine_for("marginals")
        if variables is not None and engine.one_at_a_time:
            return self._checked(engine.marginals(self._evidence, np.asarray(variables)))
        self._flat = self._checked(engine.marginals(self._evidence))
        return self._flat

    def _counts(self, request: Request) -> Floats:
        self._settings.check("factor marginals", 0, 16.0 * request.size)
        return self._checked(self._start().expected_counts(self._evidence, request))

    @cached_property
    def _factor_beliefs(self) -> FactorBeliefs:
        return FactorBeliefs(self._frozen, room=self._settings.memory_limit / 64)

    def _factor_belief(self, id: int) -> Floats:
        self._start()
        return self._factor_beliefs.of(id, self._counts)

    def _constraint_marginal(self, constraint: Constraint) -> Table:
        numbers = np.array(constraint.scope)
        if self.exact:
            return self.joint(list(self._frozen.named(numbers)))
        joint_cells(self._start(), numbers)
        logs = self._factor_beliefs.joined(constraint, self._counts)
        if logs.max() == -np.inf:
            raise self._impossible()
        return self._table(numbers, np.exp(logs - logs.max())).normalize()

    def _checked(self, beliefs: Beliefs) -> Floats:
        if self._log_z is None:
            self._log_z = beliefs.log_z
        if beliefs.log_z == -np.inf:
            raise self._impossible()
        self._note(beliefs.converged)
        return beliefs.values

    def _note(self, converged: bool) -> None:
        self._converged = converged and self._converged is not False
        if not converged:
            warn(self._engine.convergence_warning())

    def _impossible(self) -> ImpossibleEvidence:
        return ImpossibleEvidence(partial(explain, self._frozen, self._evidence, self._settings))

    def _need_possible(self) -> None:
        if self.log_z() == -np.inf:
            raise self._impossible()

    def _subset(self, query: str, names: Iterable[Name]) -> Ints:
        self._plan._solver.need_exact(query)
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
