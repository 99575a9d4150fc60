"""One evidence on a plan: its questions by number, and the answers that are kept."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar, cast

import numpy as np

from factorgraph.choice.cost_bound import no_solution
from factorgraph.choice.planner import Planner
from factorgraph.choice.replanning import within_bound
from factorgraph.choice.task import Asker
from factorgraph.engines.answers import NO_LEVELS, Answer
from factorgraph.engines.catalogue import engine_named, is_exact
from factorgraph.engines.node import Node
from factorgraph.errors import ImpossibleEvidence, TooExpensive, attempt, warn
from factorgraph.graph.evidence import Evidence
from factorgraph.inference.conflicts import explain
from factorgraph.inference.factor_beliefs import FactorBeliefs
from factorgraph.inference.unfinished import Unfinished
from factorgraph.planning.question import COUNTS, LOG_Z, SAMPLE, Question, Request
from factorgraph.reductions.derived import joint_cells
from factorgraph.util import clock
from factorgraph.util.arrays import Floats, Ints, offsets
from factorgraph.util.progress import by_deadline
from factorgraph.util.sets import unique

T = TypeVar("T")

_MOST_PROVED = 8


class Inquiry(Asker):
    """A `Posterior` checks the arguments, and asks this. All goes through `run`."""

    engine: str | None = None
    """The engine that gave the latest answer."""
    question: Question | None = None
    """The latest that was put to the plan, unless another inquiry has been asked since."""
    converged: bool | None = None
    known_log_z: float | None = None
    known_marginals: Floats | None = None
    """An array over all states, once every variable's marginal is known."""
    _log_z_terms: tuple[Floats, float] | None = None
    _errors: Floats | None = None  # of the marginals so far, and NaN for the others
    _bounds = -math.inf, math.inf  # on log Z, the tightest so far
    _is_possible = _search_failed = False

    def __init__(self, planner: Planner, evidence: Evidence) -> None:
        super().__init__(planner.task, evidence)
        self.planner, self.graph = planner, planner.task.graph
        self._singles: dict[int, Floats] = {}  # the marginals so far, until all are known
        self._engines: dict[str | int, str] = {}  # that gave each kept query or single marginal
        self._unfinished = Unfinished()
        self._proved: dict[tuple[str, bytes, int], Answer] = {}

    def given(self, evidence: Evidence) -> Inquiry:
        """On the same plan, with evidence that includes ours."""
        self.question = None
        return Inquiry(self.planner, evidence)

    def tree_for(self, question: Question) -> Node:
        """Raises TooExpensive if there is none within the limits."""
        self.question = question
        return self.planner.choose(question, self).checked()

    def run(self, tree: Node, question: Question) -> Answer:
        """The answer, with a warning if it needs one. Its log Z may be -inf."""
        if self._is_possible:
            question = question._replace(is_possible=True)
        answer = within_bound(self.planner, tree).answer(question, self.evidence)
        self.engine = answer.engine
        if answer.log_z != -np.inf:
            self._is_possible |= self.is_exact and answer.gap_below < math.inf
            self.converged = answer.converged and self.converged is not False
            if not answer.converged:
                warn(engine_named(answer.engine).convergence_warning(self.task.settings))
        return answer

    def ask(self, question: Question, tree: Node | None = None) -> Answer:
        """As `run`, but it raises ImpossibleEvidence, and keeps any log Z that comes with it."""
        return self._noted(question, self.run(tree or self.tree_for(question), question))

    def _noted(self, question: Question, answer: Answer) -> Answer:
        if answer.log_z == -np.inf:
            raise self.impossible()
        is_log_z = question.query != "marginal_map" and not math.isnan(answer.log_z)
        if is_log_z and self.known_log_z is None:
            self._keep_log_z(answer)
        self._engines[question.query] = answer.engine
        return answer

    def _narrowly(self, question: Question, ask: Callable[[Node], T]) -> T:
        """Ask the question's own tree, unless it is time to try a search for all subjects."""
        may_search = self.spent and not self._search_failed
        if may_search and (search := self.planner.search_for_all(question, self)):
            if not isinstance(found := attempt(ask, search), TooExpensive):
                return found
            self._search_failed = True
        return ask(self.tree_for(question))

    def recall(self, kept: str | int) -> None:
        """A kept answer names its engine, as it did when it was new."""
        self.engine = self._engines.get(kept, self.engine)

    def impossible(self) -> ImpossibleEvidence:
        self.known_log_z = -np.inf
        if self.graph.cost_bound < np.inf:
            return no_solution(self.graph, self.evidence)
        return ImpossibleEvidence(partial(explain, self.graph, self.evidence, self.task.settings))

    # ---- the queries

    def log_z(self, tree: Node | None = None) -> float:
        if self.known_log_z is not None:
            self.recall("log_z")
            return self.known_log_z
        answer = self.run(tree or self.tree_for(LOG_Z), LOG_Z)
        if answer.values is not None and answer.log_z > -np.inf:
            self._keep_marginals(self.graph.visible, answer)
        return self._keep_log_z(answer)

    def _keep_log_z(self, answer: Answer) -> float:
        self.known_log_z, self._engines["log_z"] = answer.total, answer.engine
        self._log_z_terms = answer.levels, float(answer.log_z)
        return self.known_log_z

    def log_z_terms(self) -> tuple[Floats, float]:
        """Log Z as its huge levels and the rest, for a difference that must keep its digits."""
        total = self.log_z()
        return self._log_z_terms or (NO_LEVELS, total)

    def marginals(self, variables: Ints) -> Floats:
        """An array over all states, which is right at least for these variables."""
        graph = self.graph
        if self.known_marginals is not None:
            self.recall("marginals")
            return self.known_marginals
        subjects = variables if variables is graph.visible else unique(variables)
        self._find_marginals(subjects)
        if self.known_marginals is not None:
            return self.known_marginals
        flat = np.zeros(graph.offsets[-1])
        flat[graph.spans(subjects)] = np.concatenate(
            [[], *map(self._singles.get, subjects.tolist())]
        )
        return flat

    def marginal(self, v: int) -> Floats:
        if self.known_marginals is not None:
            self.recall("marginals")
        elif v in self._singles:
            self.recall(v)
        else:
            self._find_marginals(np.array([v]))
        flat = self.known_marginals
        return self._singles[v] if flat is None else flat[self.graph.span(v)]

    def standard_error(self, v: int) -> Floats:
        """Of its marginal. A pickle doesn't keep these, but the same seed gives them again."""
        marginal, span = self.marginal(v), self.graph.span(v)
        if self.is_exact:
            return np.zeros(len(marginal))
        if self._errors is None or np.isnan(self._errors[span]).any():
            self._find_marginals(np.array([v]))
        return cast(Floats, self._errors)[span].copy()

    def _find_marginals(self, subjects: Ints) -> None:
        question = Question("marginals", subjects)

        def ask(tree: Node) -> None:
            wide = tree.widened(question)
            self._keep_marginals(wide.subjects, self.ask(wide, tree))

        self._narrowly(question, ask)

    def _keep_marginals(self, subjects: Ints, answer: Answer) -> None:
        graph, values = self.graph, answer.values
        is_all = len(subjects) == len(graph.visible)
        self._engines |= dict.fromkeys(
            ["marginals"] if is_all else subjects.tolist(), answer.engine
        )
        if answer.errors is not None:
            self._errors = (
                np.full(graph.offsets[-1], np.nan) if self._errors is None else self._errors
            )
            self._errors[graph.spans(subjects)] = answer.errors
        if len(values) == graph.offsets[-1]:
            self.known_marginals = values
        elif is_all:
            flat = np.zeros(graph.offsets[-1])
            flat[graph.spans(subjects)] = values
            self.known_marginals = flat
        elif len(subjects) == 1:
            self._singles[int(subjects[0])] = values.copy()  # A view would keep all states.
        else:
            ptr = offsets(graph.sizes[subjects]).tolist()
            self._singles |= {
                v: values[ptr[i] : ptr[i + 1]] for i, v in enumerate(subjects.tolist())
            }

    def joint(self, variables: Ints) -> Floats:
        joint_cells(self.graph, self.task.settings, variables)
        table: Floats = self.ask(Question("joint", variables)).values
        return table

    def counts(self, request: Request, tree: Node | None = None) -> Floats:
        """Factor beliefs, laid out as dense tables."""
        self.task.settings.check("factor marginals", 0, 16.0 * request.size)
        counts: Floats = self.ask(COUNTS.counting(request), tree).values
        return counts

    def belief(self, f: int) -> Floats:
        """One factor's belief, flat. Those that come with it are kept, for a loop over all."""
        if (found := self._beliefs.get(f)) is not None:
            self.recall("beliefs")
            return found

        def ask(tree: Node) -> Floats:
            request = self._beliefs.window(f, lambda factors: tree.serves(COUNTS.about(factors)))
            counts = self.counts(request, tree)
            self._engines["beliefs"] = self._engines[COUNTS.query]
            return self._beliefs.keep(f, request, counts)

        return self._narrowly(COUNTS.about(np.array([f])), ask)

    @cached_property
    def _beliefs(self) -> FactorBeliefs:
        return FactorBeliefs(self.graph, room=self.task.settings.memory_limit / 64)

    def within(self, question: Question, time_limit: float | None) -> Answer:
        """An answer that may have a gap. A search goes on from where the last one stopped.

        Planning doesn't count against the time limit, unless a search needs it. For log Z, with no
        time limit there is a budget of work.
        """
        if question.query == "log_z" and time_limit is None:
            question = question._replace(budget=self.task.settings.costs.bounding)
        elif time_limit is None or time_limit == math.inf:
            return self.run(self.tree_for(question), question)
        seconds = math.inf if time_limit is None else time_limit
        plan = partial(self.tree_for, question._replace(deadline=clock.now() + seconds))
        with self._unfinished.resumed(question, plan) as earlier:
            tree = earlier.tree
            question = question._replace(deadline=clock.now() + seconds, unfinished=earlier.goals)
            if self.task.is_automatic or tree.is_metered:
                return self.run(tree, question)
        return self._in_time(tree, question)

    def _in_time(self, tree: Node, question: Question) -> Answer:
        is_instant = tree.effort <= self.task.settings.costs.instant
        deadline = math.inf if is_instant else question.deadline
        if answer := by_deadline(deadline, partial(self.run, tree, question)):
            return answer
        raise TooExpensive(
            f"{tree.name} has no answer until it ends, and was not done by time_limit"
        )

    def best(self, question: Question, time_limit: float | None) -> Answer:
        """The MAP or a marginal MAP, as `within` gives it. The latest few with proofs are kept."""
        key = question.query, question.subjects.tobytes(), question.number
        answer = self._proved.pop(key, None) or self.within(question, time_limit)
        self.engine = self._noted(question, answer).engine
        if self.is_exact and not answer.gap:
            self._proved = dict([*self._proved.items(), (key, answer)][-_MOST_PROVED:])
        return answer

    def log_sum(self, variables: Ints, states: Ints) -> float:
        """Of all that agree with these variables' places in a state of every variable."""
        fixed = self.evidence.states.copy()
        fixed[variables] = states[variables]
        return self.given(self.evidence._replace(states=fixed)).log_z()

    def log_z_bounds(self, time_limit: float | None) -> tuple[float, float, float]:
        """The lower bound, an estimate, and the upper bound."""
        if self.known_log_z is None:
            answer = self.within(LOG_Z, time_limit)
            if answer.gap or answer.gap_below:
                lower = max(self._bounds[0], answer.total - answer.gap_below)
                upper = min(self._bounds[1], answer.total + answer.gap)
                self._bounds = lower, upper
                return lower, min(max(answer.total, lower), upper), upper
            self._keep_log_z(answer)
        log_z = self.log_z()
        return log_z, log_z, log_z

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """Its tree takes log Z too, which shows whether there is anything to sample."""
        tree = self.tree_for(SAMPLE)
        if self.is_exact and self.known_log_z in (None, -np.inf):
            self.ask(LOG_Z, tree)
        samples: Ints = self.ask(SAMPLE._replace(number=count, rng=rng), tree).values
        return samples

    @property
    def is_exact(self) -> bool:
        return is_exact(self.task.engine)
