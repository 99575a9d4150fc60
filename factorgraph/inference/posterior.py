"""A graph's distribution given evidence. Each query is written once, on the solver's answers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from factorgraph._pickling import Picklable
from factorgraph.display.html import posterior_html
from factorgraph.engines.answers import Beliefs, Request
from factorgraph.errors import ImpossibleEvidence, ModelError, TooExpensive, warn
from factorgraph.graph.assignments import Assignment, Samples
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.lookup import Selection
from factorgraph.graph.marginals import Marginals
from factorgraph.graph.table import Table
from factorgraph.inference import diagnosis, posterior_counts
from factorgraph.inference.bounded_maxima import best_by_bounds
from factorgraph.inference.conflicts import explain
from factorgraph.inference.factor_beliefs import FactorBeliefs
from factorgraph.inference.joint_queries import joint_cells
from factorgraph.inference.posterior_routes import PosteriorRoutes
from factorgraph.inference.solver import need_exact
from factorgraph.inference.trace import Step
from factorgraph.planning.forms import Needs, keeps_maxima, wide_gates
from factorgraph.planning.question import LOG_Z, MAP, SAMPLE, TOP_K, Question
from factorgraph.util import clock
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import COUNT, NOT_NEGATIVE, as_list, generator, repeated
from factorgraph.util.information import entropy, expected_terms, log_probability
from factorgraph.util.labels import Label, Name

if TYPE_CHECKING:
    from factorgraph.graph.factor_graph import FactorGraph
    from factorgraph.graph.frozen_graph import FrozenGraph
    from factorgraph.inference.plans import Plan


class Posterior(Picklable):
    """Answers queries when asked, and keeps log Z, the marginals and the MAP assignment.

    Make one with `factorgraph.infer` or `Plan.infer`. If the evidence is impossible, `log_z` is
    -inf and the other queries raise ImpossibleEvidence.
    """

    _log_z: float | None = None
    _flat: Floats | None = None
    _best: Assignment | None = None
    _converged: bool | None = None
    _forms_planned = 0  # for the counts of single factors

    def __init__(self, plan: Plan, evidence: Evidence) -> None:
        self._plan, self._evidence = plan, evidence
        self._frozen, self._settings = plan._frozen, plan._settings
        self._method, self._routes = plan._route.method, PosteriorRoutes(plan._router, evidence)
        self._singles: dict[int, Floats] = {}  # the marginals so far, until `_flat` has them all

    @property
    def engine(self) -> str:
        """The engine that runs."""
        return self._method.name

    @property
    def exact(self) -> bool:
        """False for "loopy", whose marginals are approximate and log Z is Bethe's estimate."""
        return self._method.exact

    @property
    def converged(self) -> bool:
        """Whether the messages settled in every run so far, making one if there was none."""
        if not self.exact and self._converged is None:
            self._answer_the_query()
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
        """The observed labels. Like likelihoods, sets of several are not among them."""
        return self._frozen.labels_of(self._evidence.states)

    def log_z(self) -> float:
        """The natural log of the total weight that agrees with the evidence."""
        if self._log_z is None:
            log_z, marginals, converged = self._routes.start(LOG_Z).log_z()
            self._note(converged)
            if len(marginals) and log_z > -np.inf:
                self._flat = marginals
            self._log_z = log_z
        else:
            self._routes.mind_rounding(LOG_Z)
        return self._log_z

    def marginal(self, name: Name) -> Table:
        """p(name | evidence)."""
        store = self._frozen.variables
        v = store.find(name)
        return Table((store.names[v],), (store.states[v],), self._marginal(v))

    def marginals(self) -> Mapping[Name, Table]:
        """Name -> Table for every variable; an observed one is one-hot."""
        return Marginals(self._frozen.source, self._marginals(self._frozen.visible))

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
        return posterior_counts.factor_marginal(self, factor)

    def expected_counts(self, factors: Selection | Iterable[Selection]) -> Any:
        """d log Z / d log table, for a factor, a group or a list, shaped like the tables given."""
        return posterior_counts.expected_counts(self, factors)

    def map(self, *, time_limit: float | None = None) -> Assignment:
        """A most probable state of every variable. Ties go the same way on every run.

        With a `time_limit` in seconds, it may be only the best found by then. It then warns, and
        the result's `optimal` and `upper_bound` say how good it is.
        """
        NOT_NEGATIVE.or_none().check(time_limit=time_limit)
        deadline = math.inf
        if time_limit is not None:
            need_exact(self._method, "time_limit")
            deadline = clock.now() + time_limit
        if self._best is not None:
            if self._keeps_maxima:
                self._routes.mind_rounding(MAP)
            return self._best
        best = self._best_until(deadline)
        if self.exact and not best.optimal:
            warn(
                "the search stopped before it proved this assignment best: it scores "
                f"{best.log_score:.8g}, and none scores more than {best.upper_bound:.8g}"
            )
        else:
            self._best = best
        return best

    def _best_until(self, deadline: float) -> Assignment:
        if not self._keeps_maxima:
            return self._in_a_form_for_maxima(1, lambda other: [other._best_until(deadline)])[0]
        states, converged, gap = self._routes.start(MAP).map(deadline)
        self._note(converged)
        if states is None:
            raise self._impossible()
        best = self._assignment(states)
        if best.log_score == -np.inf:
            warn(f"{self.engine} max-product found only an assignment of weight zero")
        return best._bounded_by(best.log_score + gap) if self.exact else best

    def top_k(self, k: int) -> list[Assignment]:
        """The k most probable assignments, best first; fewer if fewer are possible."""
        need_exact(self._method, "top_k")
        COUNT.check(k=k)
        if not self._keeps_maxima:
            return self._in_a_form_for_maxima(k, lambda other: other.top_k(k))
        route = self._routes.route(TOP_K)
        sizes = route.engine.problem.pruned.sizes
        most = int(min(k, np.exp2(min(np.log2(sizes).sum(), 62)) + 1))
        self._settings.check(f"top_k({k:,})", 0, most * (40.0 * len(sizes) + 1000))
        found = self._routes.start(TOP_K).top_k(max(most, 1))
        if not found:
            raise self._impossible()
        return _ranked(map(self._assignment, found[:k]))

    def joint(self, names: Iterable[Name]) -> Table:
        """The joint distribution of any variables, with axes in the order asked."""
        numbers = self._subset("joint", names)
        joint_cells(self._frozen, self._settings, numbers)
        case = self._routes.start(Question("joint", numbers))
        return self._table(numbers, self._checked(case.joint(numbers)))

    def marginal_map(self, names: Iterable[Name]) -> Assignment:
        """The most probable states of these variables, summing over the rest.

        Its `log_score` is the log of that sum.
        """
        numbers = self._subset("marginal_map", names)
        log_score, states = self._routes.start(Question("marginal_map", numbers)).marginal_map(
            numbers
        )
        if log_score == -np.inf:
            raise self._impossible()
        index = dict(zip(self._frozen.named(numbers), numbers.tolist(), strict=True))
        return Assignment(self._frozen, index, states, log_score, log_score)

    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Samples:
        """Independent, exact samples of all variables."""
        need_exact(self._method, "sample")
        COUNT.check(count=count)
        rng = generator(seed)
        cells = min(count, 10**100) * max(len(self._frozen.sizes), 1)
        self._settings.check(f"{count:,} samples", 0, 8.0 * cells)
        case = self._routes.start(SAMPLE)
        if self._log_z is None:
            self._log_z = case.log_z().log_z
        self._need_possible()
        states, source = case.sample(count, rng), self._frozen.source
        if states.shape[1] > len(source.sizes):
            states = states[:, : len(source.sizes)].astype(source.state_type)
        return Samples(source, states, self._evidence.on(source).log_weights)

    def entropy(self) -> float:
        """In nats: log Z less the expected log-factors and log-likelihoods."""
        need_exact(self._method, "entropy")
        if not self._keeps_maxima:
            return self._in_another_form(Needs(maxima=True)).entropy()
        frozen, weights = self._frozen, self._evidence.log_weights
        everything = Request(np.arange(len(frozen.starts)), frozen.starts, len(frozen.values))
        counts = posterior_counts.stored_counts(self, everything)
        expected = expected_terms(counts, frozen.values).sum()
        if len(weighted := self._evidence.weighted(frozen).nonzero()[0]):
            cells = frozen.spans(weighted)
            expected += expected_terms(self._marginals(weighted)[cells], weights[cells]).sum()
        return float(entropy(self.log_z(), expected))

    def log_prob(self, assignment: Mapping[Any, Label]) -> float:
        """log p(assignment | evidence). A partial assignment sums over the other variables."""
        need_exact(self._method, "log_prob")
        given = self._frozen.states_of(assignment, "an assignment")
        seen, weights, _ = self._evidence
        self._need_possible()
        if ((given >= 0) & (seen >= 0) & (given != seen)).any():
            return -np.inf
        states = np.maximum(given, seen)
        whole = states[: len(self._frozen.source.sizes)].min(initial=0) >= 0
        log_weight = (
            self._frozen.log_score(states, weights)
            if whole
            else self._given(Evidence(states, weights)).log_z()
        )
        return float(log_probability(log_weight, self.log_z()))

    def mutual_information(
        self, target: Name, names: Iterable[Name] | None = None
    ) -> dict[Name, float]:
        """Name -> how much observing that variable would tell about the target, in nats.

        The largest comes first. By default it ranks every other variable that is not observed.
        That takes one pass for each state of the target.
        """
        need_exact(self._method, "mutual_information")
        return diagnosis.mutual_information(self, target, names)

    def evidence_impact(self, target: Name) -> dict[Name, Table]:
        """For each variable with evidence of any kind: the target's marginal without that."""
        need_exact(self._method, "evidence_impact")
        return diagnosis.evidence_impact(self, target)

    def sensitivity(
        self, target: Name, label: Label, factors: Selection | Iterable[Selection]
    ) -> Any:
        """d p(target = label | evidence) / d log table, shaped like `expected_counts`."""
        need_exact(self._method, "sensitivity")
        return diagnosis.sensitivity(self, target, label, factors)

    def trace(self) -> list[Step]:
        """Every message that the engine computes for sum-product, in order.

        With a query, those are the messages on its part of the graph.
        """
        self._answer_the_query()
        if self._log_z == -np.inf:
            raise self._impossible()
        route, query = self._plan._route, self._plan._asked.query
        if query and not query.sums:  # its part lacks states that count in a sum
            query = Question.about_all("marginals", self._frozen)
        return self._routes.case_on(self._routes.route(query) if query else route).trace()

    def __repr__(self) -> str:
        summary = (
            f"{len(self._frozen.variables.index):,} variables, {len(self.evidence):,} observed"
        )
        if self.exact:
            return f"Posterior({summary}, engine={self.engine!r}, exact)"
        state = {None: "not run yet", True: "converged", False: "not converged"}[self._converged]
        return (
            f"Posterior({summary}, engine={self.engine!r}, approximate, {state}; log Z is "
            f"{self._method.estimate_name})"
        )

    def _repr_html_(self) -> str:
        return posterior_html(self)

    def _pickled_fields(self) -> tuple[Any, ...]:
        states, log_weights, sets = self._evidence.on(self._frozen.source)
        answers = self._log_z, self._flat, self._best, self._converged
        return self._plan, states, log_weights, *answers, sets

    def _set_pickled_fields(self, *fields: Any) -> None:
        plan, states, log_weights, *answers, sets = fields
        self._log_z, self._flat, self._best, self._converged = answers
        Posterior.__init__(self, plan, Evidence(states, log_weights, sets).on(plan._frozen))
        if self._best is not None and self.exact:  # earlier versions stored no bound
            self._best = self._best._bounded_by(self._best.log_score)

    def _given(self, evidence: Evidence) -> Posterior:
        """On evidence that includes ours."""
        return Posterior(self._plan, evidence)

    def _in_another_form(self, needs: Needs, source: FrozenGraph | None = None) -> Posterior:
        plan = self._plan._in_another_form(needs, self._evidence, source)
        return Posterior(plan, plan._asked.assumed or self._evidence)

    @cached_property
    def _keeps_maxima(self) -> bool:
        return keeps_maxima(self._frozen, self._evidence.states)

    def _in_a_form_for_maxima(
        self, k: int, query: Callable[[Posterior], list[Assignment]]
    ) -> list[Assignment]:
        """The k best: through bounds if some gates are wide, or else with the gates as tables."""
        gates = wide_gates(self._frozen.source, self._evidence.states) if self.exact else []
        if gates and (found := best_by_bounds(self, gates, k)) is not None:
            return _ranked(found)
        try:
            other = self._in_another_form(Needs(maxima=True))
        except TooExpensive as error:
            if gates:
                error.args = (
                    f"bounds on the wide gates prove no assignment best; {error.args[0]}",
                )
            raise
        found = query(other)
        self._converged = other._converged and self._converged is not False
        return found

    def _answer_the_query(self) -> None:
        """Run the plan's own question, which shows whether the evidence is possible."""
        query = self._plan._asked.query
        with contextlib.suppress(ImpossibleEvidence):
            if query is None or query.kind in ("log_z", "sample"):
                self.log_z()
            elif query.kind == "map":
                self.map()
            else:
                self._marginals(query.subjects)

    def _marginal(self, v: int) -> Floats:
        if v in self._singles:
            self._routes.mind_rounding(Question("marginals", np.array([v])))
            return self._singles[v]
        return self._marginals(np.array([v]))[self._frozen.span(v)]

    def _marginals(self, variables: Ints) -> Floats:
        """The array over all states, right at least for `variables`."""
        question = Question("marginals", variables)
        if self._flat is not None:
            self._routes.mind_rounding(question)
            return self._flat
        frozen = self._frozen
        if len(variables) > 1 and variables is not frozen.visible:
            question = question.about(np.unique(variables))
        everything = len(question.subjects) == len(frozen.visible)
        beliefs, known = self._routes.start(question).marginals(
            None if everything else question.subjects
        )
        flat = self._checked(beliefs)
        if known is None:
            self._flat = flat
        else:
            self._singles |= {v: flat[frozen.span(v)].copy() for v in known.tolist()}
        return flat

    @cached_property
    def _tabulated(self) -> Posterior | None:
        return posterior_counts.with_small_tables(self)

    @cached_property
    def _factor_beliefs(self) -> FactorBeliefs:
        return FactorBeliefs(self._frozen, room=self._settings.memory_limit / 64)

    def _checked(self, beliefs: Beliefs) -> Floats:
        if self._log_z is None and not math.isnan(beliefs.log_z):
            self._log_z = beliefs.log_z
        if beliefs.log_z == -np.inf:
            raise self._impossible()
        self._note(beliefs.converged)
        return beliefs.values

    def _note(self, converged: bool) -> None:
        self._converged = converged and self._converged is not False
        if not converged:
            warn(self._plan._route.engine.convergence_warning())

    def _impossible(self) -> ImpossibleEvidence:
        self._log_z = -np.inf if self.exact else self._log_z
        return ImpossibleEvidence(partial(explain, self._frozen, self._evidence, self._settings))

    def _need_possible(self) -> None:
        if self.log_z() == -np.inf:
            raise self._impossible()

    def _subset(self, query: str, names: Iterable[Name]) -> Ints:
        need_exact(self._method, query)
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


def _ranked(best: Iterable[Assignment]) -> list[Assignment]:
    """The k best in order. The first bounds them all."""
    ranked = sorted(best, key=lambda each: -each.log_score)
    return [each._bounded_by(ranked[0].log_score) for each in ranked]
