"""A graph's distribution given evidence, by name and label."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from factorgraph._pickling import Picklable
from factorgraph.display.html import marginals_html, note_html
from factorgraph.engines.catalogue import engine_named, need_exact
from factorgraph.engines.trace import Step
from factorgraph.errors import (
    EngineError,
    FactorGraphError,
    ImpossibleEvidence,
    ModelError,
    TooExpensive,
    warn,
)
from factorgraph.graph.assignments import Assignment, Samples, bounded_by
from factorgraph.graph.evidence import Evidence, as_evidence
from factorgraph.graph.factor_graph import FactorGraph, thawed
from factorgraph.graph.factor_store import Constraint, Group
from factorgraph.graph.lookup import Selection, locate
from factorgraph.graph.marginals import Marginals
from factorgraph.graph.table import Table
from factorgraph.inference import diagnosis
from factorgraph.inference.bounds import Bounds
from factorgraph.inference.factor_beliefs import joined
from factorgraph.inference.factor_selection import Selected, select, split_constraint
from factorgraph.inference.inquiry import Inquiry
from factorgraph.inference.refusals import Planned, advise_query, planner_of, with_plan
from factorgraph.planning.question import MAP, TOP_K, TRACE, Question, all_marginals
from factorgraph.reductions.derived import joint_cells
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import (
    COUNT,
    NOT_NEGATIVE,
    as_list,
    as_mapping,
    generator,
    is_hashable,
    repeated,
)
from factorgraph.util.information import entropy, expected_terms, log_probability
from factorgraph.util.labels import Label, Name
from factorgraph.util.levelling import exact_sum
from factorgraph.util.sets import unique

F = TypeVar("F", bound=Callable[..., Any])

_MOST_SHOWN_WORK = 1e9  # a few seconds; showing a posterior in a notebook starts nothing longer
_MOST_PLANNED_TO_PRINT = 100  # variables; a larger graph could take seconds to plan


def _query(method: F) -> F:
    """A public query, whose refusals are explained."""

    @functools.wraps(method)
    def call(self: Posterior, *arguments: Any, **options: Any) -> Any:
        try:
            return method(self, *arguments, **options)
        except TooExpensive as error:
            self._explain(error, method.__name__ if options.get("time_limit") is None else "")
            raise

    return cast(F, call)


class Posterior(Picklable):
    """Plans and answers each query when it is asked. It keeps log Z, the marginals and the MAP.

    Make one with `factorgraph.infer` or `Plan.infer`. If the evidence is impossible, `log_z` is
    -inf and the other queries raise ImpossibleEvidence. A query that is out of reach raises
    TooExpensive, and leaves the others as they were.
    """

    _best: Assignment | None = None

    def __init__(self, plan: Planned, evidence: Evidence) -> None:
        self._plan, self._inquiry = plan, Inquiry(planner_of(plan), evidence)
        self._frozen = self._inquiry.graph

    def _explain(self, error: TooExpensive, call: str) -> None:
        """Give a refusal its plan, and name the calls that do work."""
        inquiry = self._inquiry
        if error.plan is not None:
            with_plan(error, self._plan, inquiry.question)
            advise_query(error, inquiry, inquiry.question, call)

    @property
    def engine(self) -> str:
        """The engine that gave the latest answer.

        Before any, it is the one that would answer the `query`, or else give all marginals.
        """
        inquiry = self._inquiry
        if inquiry.engine is not None:
            return inquiry.engine
        tree = inquiry.planner.own
        if inquiry.task.query is None and inquiry.is_exact:
            marginals = inquiry.planner.choose(inquiry.task.question, inquiry)
            tree = tree if marginals.refusal else marginals
        return tree.name

    @property
    def exact(self) -> bool:
        """False for "loopy" and "gibbs", whose marginals and log Z are estimates."""
        return self._inquiry.is_exact

    @property
    def converged(self) -> bool:
        """Whether the messages or chains settled in every run so far. With none yet, it runs."""
        if not self.exact and self._inquiry.converged is None:
            self._answer_the_query()
        return self._inquiry.converged is not False

    @property
    def plan(self) -> Any:
        """The `Plan` for its `query`, or else for the whole graph: what that costs, and why."""
        return self._plan

    @property
    def graph(self) -> FactorGraph:
        """The graph as it was when `infer` or `plan` was called. Editing it changes no result."""
        return thawed(self._frozen)

    @property
    def evidence(self) -> dict[Name, Label]:
        """The observed labels. Like likelihoods, sets of several are not among them."""
        return self._frozen.labels_of(self._inquiry.evidence.states)

    @_query
    def log_z(self) -> float:
        """The natural log of the total weight that agrees with the evidence."""
        return self._inquiry.log_z()

    @_query
    def log_z_bounds(self, *, time_limit: float | None = None) -> Bounds:
        """A lower and an upper bound on log Z that always hold, and an estimate between them.

        They are equal where the exact value is in reach. They get `time_limit` seconds, or else a
        fixed amount of work. A second call goes on from the first, and never gives wider bounds.
        """
        self._need("log_z_bounds")
        NOT_NEGATIVE.or_none().check(time_limit=time_limit)
        return Bounds(*self._inquiry.log_z_bounds(time_limit))

    def marginal(self, name: Name) -> Table:
        """p(name | evidence)."""
        v, scope, states, span = self._frozen.heading(name)
        if (known := self._inquiry.known_marginals) is not None:
            self._inquiry.recall("marginals")
            return Table(scope, states, known[span])
        try:  # `_query` would slow down a loop over known marginals.
            return Table(scope, states, self._inquiry.marginal(v))
        except TooExpensive as error:
            self._explain(error, "marginal")
            raise

    @_query
    def standard_error(self, name: Name) -> Table:
        """Of each probability in `marginal(name)`, from "gibbs". An exact engine gives zeros."""
        self._need("standard_error")
        v = self._frozen.variables.find(name)
        return self._table(np.array([v]), self._inquiry.standard_error(v))

    @_query
    def marginals(self) -> Mapping[Name, Table]:
        """Name -> Table for every variable; an observed one is one-hot."""
        return Marginals(self._frozen, self._inquiry.marginals(self._frozen.visible))

    @_query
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
        flat = self._inquiry.marginals(numbers)
        return sliding_window_view(flat, sizes[0])[frozen.offsets[numbers]]

    @_query
    def factor_marginal(self, factor: Selection) -> Table:
        """The joint distribution of a factor's variables, with axes in its scope's order."""
        frozen = self._frozen
        found = locate(frozen.variables, frozen.factors, factor)
        if isinstance(found, Group):
            raise ModelError("factor_marginal takes one factor; for a group, use expected_counts")
        if constraint := split_constraint(frozen, found):
            return self._constraint_marginal(constraint)
        if self._counts_states:
            return self.joint(list(frozen.named(frozen.scopes.row(found))))
        return self._table(frozen.scopes.row(found), self.expected_counts(found))

    @property
    def _counts_states(self) -> bool:
        """Whether its engine samples, and so has joints but no expected counts."""
        return not self.exact and engine_named(self._inquiry.task.engine).can("joint")

    def _constraint_marginal(self, constraint: Constraint) -> Table:
        frozen, numbers = self._frozen, np.array(constraint.scope)
        if self.exact or self._counts_states:
            return self.joint(list(frozen.named(numbers)))
        joint_cells(frozen, self._inquiry.task.settings, numbers)
        logs = joined(frozen, constraint, self._inquiry.belief)
        if logs.max() == -np.inf:
            raise self._inquiry.impossible()
        return self._table(numbers, np.exp(logs - logs.max())).normalize()

    @_query
    def expected_counts(self, factors: Selection | Iterable[Selection]) -> Any:
        """d log Z / d log table, for a factor, a group or a list, shaped like the tables given."""
        selected = select(self._frozen, factors)
        if isinstance(selected, Selected) and len(ids := selected.request.factors) == 1:
            return selected.shaped(self._inquiry.belief(int(ids[0])))
        return selected.shaped(self._inquiry.counts(selected.request))

    @_query
    def map(self, *, time_limit: float | None = None) -> Assignment:
        """A most probable state of every variable. Ties go the same way on every run.

        With a `time_limit` in seconds, a search may give only the best found by then. It then
        warns, and the result's `optimal` and `upper_bound` say how good it is. A named engine that
        is no search raises TooExpensive if it is not done in time.
        """
        NOT_NEGATIVE.or_none().check(time_limit=time_limit)
        if time_limit is not None:
            self._need("time_limit")
        if self._best is not None:
            self._inquiry.recall("map")
            return self._best
        answer = self._inquiry.best(MAP, time_limit)
        (best,) = self._assignments([answer.values])
        if best.log_score == -np.inf:
            raise EngineError(
                f"{self.engine} max-product found only an assignment of weight zero; for one that "
                'is possible, use engine="auto", with a time_limit if the model is wide'
            )
        if self.exact:
            best = bounded_by(best, best.log_score + answer.gap)
        if self.exact and not best.optimal:
            _warn_unproved(best)
        else:
            self._best = best
        return best

    @_query
    def top_k(self, k: int, names: Iterable[Name] | None = None) -> list[Assignment]:
        """The k most probable assignments, best first; fewer if fewer are possible.

        With `names`, they are of those variables and sum over the rest, as in `marginal_map`.
        """
        self._need("top_k")
        COUNT.check(k=k)
        if names is not None:
            return self._best_sums(self._subset("top_k", names), int(k), None)[:k]
        found = self._inquiry.ask(TOP_K._replace(number=int(k))).values[:k]
        ranked = sorted(self._assignments(found), key=lambda each: -each.log_score)
        return [bounded_by(each, ranked[0].log_score) for each in ranked]

    @_query
    def joint(self, names: Iterable[Name]) -> Table:
        """The joint distribution of any variables, with axes in the order asked."""
        numbers = self._subset("joint", names)
        return self._table(numbers, self._inquiry.joint(numbers))

    @_query
    def marginal_map(self, names: Iterable[Name], *, time_limit: float | None = None) -> Assignment:
        """The most probable states of these variables, summing over the rest.

        Its `log_score` is the log of that sum, exactly. A `time_limit` is as for `map`.
        """
        numbers = self._subset("marginal_map", names)
        NOT_NEGATIVE.or_none().check(time_limit=time_limit)
        (best,) = self._best_sums(numbers, 1, time_limit)
        if not best.optimal:
            _warn_unproved(best)
        return best

    def _best_sums(self, numbers: Ints, k: int, time_limit: float | None) -> list[Assignment]:
        answer = self._inquiry.best(Question("marginal_map", numbers, k), time_limit)
        frozen, scores = self._frozen, (answer.total - answer.regrets).tolist()
        if answer.gap and frozen.is_steep:  # The search's own sums may have lost digits.
            scores = [self._inquiry.log_sum(numbers, states) for states in answer.values]
        index = dict(zip(frozen.named(numbers), numbers.tolist(), strict=True))
        return [
            Assignment(frozen, index, states, score, answer.total + answer.gap)
            for states, score in zip(answer.values, scores, strict=True)
        ]

    @_query
    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Samples:
        """Samples of all variables. They are exact and independent, except with "gibbs"."""
        self._need("sample")
        COUNT.check(count=count)
        rng, count, inquiry = generator(seed), int(count), self._inquiry
        cells = min(count, 10**100) * max(len(self._frozen.sizes), 1)
        inquiry.task.settings.check(f"{count:,} samples", 0, 8.0 * cells)
        return Samples(self._frozen, inquiry.sample(count, rng), inquiry.evidence.log_weights)

    @_query
    def entropy(self) -> float:
        """In nats: log Z less the expected log-factors and log-likelihoods."""
        self._need("entropy")
        inquiry, frozen = self._inquiry, self._frozen
        expected = inquiry.ask(Question("expected_log_weight")).values
        if len(weighted := inquiry.evidence.weighted(frozen).nonzero()[0]):
            cells, weights = frozen.spans(weighted), inquiry.evidence.log_weights
            terms = expected_terms(inquiry.marginals(weighted)[cells], weights[cells])
            expected = np.append(expected, terms.sum())
        levels, log_z = inquiry.log_z_terms()
        return float(entropy(log_z, exact_sum(np.append(expected, -levels))))

    @_query
    def log_prob(self, assignment: Mapping[Any, Label]) -> float:
        """log p(assignment | evidence). A partial assignment sums over the other variables.

        As in evidence, a name may have a set of labels, of which one holds.
        """
        self._need("log_prob")
        inquiry, labels = self._inquiry, as_mapping(assignment, "an assignment")
        both = inquiry.evidence.joined(as_evidence(self._frozen, labels))
        levels, log_z = inquiry.log_z_terms()
        if log_z == -np.inf:
            raise inquiry.impossible()
        if both is None:
            return -np.inf
        if both.states.min(initial=0) >= 0:
            terms = self._frozen.log_terms(both.states, both.log_weights)
        else:
            terms = np.append(*inquiry.given(both).log_z_terms())
        return float(log_probability(exact_sum(np.append(terms, -levels)), log_z))

    @_query
    def mutual_information(
        self, target: Name | list[Name], names: Iterable[Name] | None = None
    ) -> dict[Name, float]:
        """Name -> how much observing that variable would tell about the target, in nats.

        A list of targets stands for their joint state. The largest comes first. By default it ranks
        every other variable that is not observed. That takes a pass for each state of the target.
        """
        self._need("mutual_information")
        tests = None if names is None else self._subset("mutual_information", names)
        listed: Any = [target] if is_hashable(target) else target
        targets = self._subset("mutual_information", listed)
        return diagnosis.mutual_information(self._inquiry, targets, tests)

    @_query
    def evidence_impact(self, target: Name) -> dict[Name, Table]:
        """For each variable with evidence of any kind: the target's marginal without that.

        That takes a pass for each state of the target. A finding takes a plan of its own if its
        tables have zeros or are gates, or if no one factor has all its unobserved neighbours.
        """
        self._need("evidence_impact")
        t = self._frozen.variables.find(target)
        found, names = diagnosis.evidence_impact(self._inquiry, t), self._frozen.variables.names
        return {names[v]: self._table(np.array([t]), values) for v, values in found.items()}

    @_query
    def sensitivity(
        self, target: Name, label: Label, factors: Selection | Iterable[Selection]
    ) -> Any:
        """d p(target = label | evidence) / d log table, shaped like `expected_counts`."""
        self._need("sensitivity")
        return diagnosis.sensitivity(self._inquiry, target, label, factors)

    @_query
    def trace(self) -> list[Step]:
        """Every message that the engine computes for sum-product, in order.

        With a query, those are the messages on its part of the graph.
        """
        inquiry, query = self._inquiry, self._inquiry.task.query
        self._answer_the_query()
        if inquiry.known_log_z == -np.inf:
            raise inquiry.impossible()
        if query is None:
            inquiry.question = inquiry.task.question
            tree = inquiry.planner.own.checked()
        else:  # The part for a MAP lacks states that count in a sum.
            tree = inquiry.tree_for(query if query.sums else all_marginals(self._frozen))
        steps: list[Step] = inquiry.ask(TRACE, tree).values
        return steps

    def __repr__(self) -> str:
        summary = f"{len(self._frozen.visible):,} variables, {len(self.evidence):,} observed"
        is_known = self._inquiry.engine or len(self._frozen.sizes) <= _MOST_PLANNED_TO_PRINT
        engine = self.engine if is_known else self._inquiry.task.engine
        if self.exact:
            return f"Posterior({summary}, engine={engine!r}, exact)"
        states = {None: "not run yet", True: "converged", False: "not converged"}
        state, log_z = states[self._inquiry.converged], engine_named(engine).estimate_name
        return f"Posterior({summary}, engine={engine!r}, approximate, {state}; log Z is {log_z})"

    def _repr_html_(self) -> str:
        """Log Z and the marginals of its query, unless those would keep the reader waiting."""
        inquiry, question = self._inquiry, self._inquiry.task.question
        if question.query != "marginals":
            return note_html(repr(self), f"Planned for {question.query}().")
        if inquiry.known_marginals is None and inquiry.planner.own.operations > _MOST_SHOWN_WORK:
            return note_html(repr(self), "Call marginals() to run it; it may take a while.")
        try:
            marginals = Marginals(self._frozen, inquiry.marginals(question.subjects))
        except FactorGraphError as error:
            return note_html(repr(self), str(error))
        log_z = "" if inquiry.known_log_z is None else f", log Z = {inquiry.known_log_z:.6g}"
        names = self._frozen.named(question.subjects)
        return marginals_html(repr(self) + log_z, marginals, names, self.evidence)

    def _pickled_fields(self) -> tuple[Any, ...]:
        inquiry = self._inquiry
        states, log_weights, sets = inquiry.evidence
        answers = inquiry.known_log_z, inquiry.known_marginals, self._best, inquiry.converged
        return self._plan, states, log_weights, *answers, sets, inquiry.engine or ""

    def _set_pickled_fields(self, *fields: Any) -> None:
        plan, states, log_weights, log_z, marginals, best, converged, sets, engine = fields
        evidence, planner = Evidence(states, log_weights, sets), planner_of(plan)
        # Earlier releases stored None for the engine. Such a posterior keeps its plan's, if any.
        keeps_engine = engine is None and planner.whole_engine is not None
        if not keeps_engine and (assumed := planner.task.assumed) and assumed.equals(evidence):
            evidence = assumed  # It then takes the same routes as the original.
        Posterior.__init__(self, plan, evidence)
        inquiry = self._inquiry
        inquiry.converged, inquiry.engine = converged, engine or None
        if self._frozen.is_steep:  # Its answers are found again, with their levels apart.
            return
        inquiry.known_log_z, inquiry.known_marginals = log_z, marginals
        if best is not None:  # The first release stored no bound.
            self._best = bounded_by(best, best.log_score) if self.exact else best

    def _answer_the_query(self) -> None:
        """Run the plan's own question, which shows whether the evidence is possible."""
        query = self._inquiry.task.query
        with contextlib.suppress(ImpossibleEvidence):
            if not self.exact and (query is None or query.query == "sample"):
                self.marginals()
            elif query is None or query.query in ("log_z", "sample"):
                self.log_z()
            elif query.query == "map":
                self.map()
            else:
                self._inquiry.marginals(query.subjects)

    def _need(self, query: str) -> None:
        need_exact(self._inquiry.task.engine, query)

    def _subset(self, query: str, names: Iterable[Name]) -> Ints:
        self._need(query)
        listed = as_list(names, "the variables")
        numbers = self._frozen.variables.find_all(listed)
        if len(unique(numbers)) < len(numbers):
            raise ModelError(f"{query} was given {repeated(listed)!r} twice")
        return numbers

    def _table(self, numbers: Ints, flat: Floats) -> Table:
        store = self._frozen.variables
        states = tuple(store.states[v] for v in numbers)
        return Table(store.named(numbers), states, flat.reshape([each.size for each in states]))

    def _assignments(self, rows: Sequence[Ints]) -> list[Assignment]:
        frozen = self._frozen
        scored = zip(rows, frozen.log_scores(rows, self._inquiry.evidence.log_weights), strict=True)
        return [Assignment(frozen, frozen.variables.index, *each) for each in scored]


def _warn_unproved(best: Assignment) -> None:
    warn(
        "the search stopped before it proved this assignment best: it scores "
        f"{best.log_score:.8g}, and none scores more than {best.upper_bound:.8g}"
    )


def inquiry_of(posterior: Posterior) -> Inquiry:
    """For pictures, which show the posterior's query and its likelihoods."""
    return posterior._inquiry
