"""Choosing tables for one question: simplify, divide if that pays, and find each part an engine."""

from __future__ import annotations

import contextlib
import math

from factorgraph.choice.form import Form, problem_for, rough_work
from factorgraph.choice.joints import for_joint, for_marginal_map
from factorgraph.engines.base import Engine
from factorgraph.engines.catalogue import engine_named
from factorgraph.engines.combinators import Split
from factorgraph.engines.estimates import able_to, estimate, for_any_graph, named_or_cheapest
from factorgraph.engines.junction_tree.conditioning import Conditioning
from factorgraph.engines.junction_tree.direct_elimination import MOST_EDGES, DirectElimination
from factorgraph.engines.junction_tree.elimination import Elimination, SparseElimination
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.node import Node, Refused
from factorgraph.planning.division import divided
from factorgraph.planning.meter import Exhausted, Meter
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.part import Part
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Known, Question
from factorgraph.planning.simplification import Simplifier
from factorgraph.planning.spanning_forest import is_forest
from factorgraph.reductions.base import Reduced
from factorgraph.reductions.masking import masked
from factorgraph.reductions.rejection import MOST_ERROR, Rejection
from factorgraph.reductions.simplified import Simplified, SimplifiedInPlace
from factorgraph.util.progress import Progress


class TablePlanner:
    """Plans on one form, for what is `known` of the evidence.

    A `reused` tree will run many times, so its speed counts for more than its planning. Planning
    raises Exhausted once the `meter` is spent, or at a part whose rough work passes the `ceiling`.
    """

    def __init__(
        self,
        form: Form,
        known: Known,
        reused: bool,
        meter: Meter | None = None,
        ceiling: float = math.inf,
    ) -> None:
        task = form.task
        self.form, self.known, self.reused = form, known, reused
        held = task.settings.held + (form.whole.plan_bytes if form.whole else 0.0)
        self.settings = task.settings.but(once=not reused, held=held)
        self._task, self._costs, self._meter, self._ceiling = task, form.costs, meter, ceiling
        self.simplifier = Simplifier(form.frozen, known.on(form.frozen), task.query is not None)

    def choose(self, question: Question) -> Node:
        """The cheapest tree that keeps to the limits, or else one that says why it is refused."""
        whole = self.form.whole
        if whole is None or whole.refusal or self.form.never_on_whole(question):
            return self._on_parts(question)
        cheaper = self.cheaper_than(self.form.work_on_whole(question), question)
        return cheaper or self.form.on_the_whole(question)

    def up_to(self, ceiling: float) -> TablePlanner:
        """The same planner with a ceiling."""
        twin = object.__new__(TablePlanner)
        vars(twin).update(vars(self), _ceiling=ceiling)
        return twin

    def cheaper_than(self, work: float, question: Question, budget: float = 0.0) -> Node | None:
        """A tree that takes less work, if planning finds one within the budget, or half of that."""
        tables = TablePlanner(self.form, self.known, self.reused, Meter(budget or work / 2), work)
        with contextlib.suppress(Exhausted):
            tree = tables._on_parts(question)
            return tree if not tree.refusal and tree.effort < work else None
        return None

    def part(self, question: Question) -> Part:
        """What the question needs of the graph."""
        part = self.simplifier.part(question)
        return self.simplifier.part(question) if self._turns_lenient(part) else part

    def _turns_lenient(self, part: Part) -> bool:
        """Whether rows that sum to 1 only as printed digits do will count as 1 from now on.

        With no query they are kept as they are written, unless that would mean a long wait.
        """
        simplifier = self.simplifier
        if simplifier.lenient or not simplifier.frozen.children:
            return False
        if rough_work(part.pruned, self._costs, self._costs.long_wait) < math.inf:
            return False
        self.simplifier = Simplifier(simplifier.frozen, simplifier.known, lenient=True)
        return True

    def reduced(self, part: Part, node: Node) -> Node:
        return Reduced(Simplified(part, self.settings), node)

    def _on_parts(self, question: Question) -> Node:
        """A tree on the part that the question needs. Many subjects may go in groups."""
        form, name = self.form, self._task.engine
        if question.query == "map" and name != "auto" and engine_named(name).is_metered:
            return self._undivided(self.simplifier.everything(question))
        if question.query == "sample" and (tree := self._by_rejection(question)):
            return tree
        part = self.simplifier.part(question)
        if form.frozen.factors.soft:  # A gate that is off falls apart, which changes every cost.
            part = self._narrowed(part)
        if direct := self._direct(part):
            return direct
        if self._is_most_of_a_cheap_whole(part):
            return form.on_the_whole(question)
        if self._turns_lenient(part):
            return self._on_parts(question)
        is_divisible = name == "auto" and question.is_separable and len(question.subjects) > 1
        gain = self._clear_gain(part) if is_divisible else 0.0
        if gain and (groups := self._in_groups(question, to_beat=gain, budget=gain / 2)):
            return groups
        return self._in_groups_if_better(question, self._undivided(self._narrowed(part), part))

    def _by_rejection(self, question: Question) -> Node | None:
        """Samples need no engine for rounded rows, since rejection makes up for the rounding."""
        simplifier = self.simplifier
        if simplifier.lenient or not simplifier.frozen.children or not self._task.is_automatic:
            return None
        twin = self.up_to(self._ceiling)
        twin.simplifier = Simplifier(simplifier.frozen, simplifier.known, lenient=True)
        part = twin.simplifier.part(question)
        if not (tree := twin._direct(part)):
            part = twin._narrowed(part)
        if part.error > MOST_ERROR:
            return None
        tree = tree or twin._undivided(part)
        return Rejection(part, tree) if part.error else tree

    def _in_groups_if_better(self, question: Question, tree: Node) -> Node:
        """Try to divide the subjects of a refused or costly tree. This can take long to plan.

        It tries for as long as it may pay only if the user gave a `query`. A named engine gets the
        question undivided, if it can take that.
        """
        costs, is_auto = self._costs, self._task.engine == "auto"
        is_costly = tree.refusal or (is_auto and tree.effort > costs.costly_tables)
        if not (is_costly and question.is_separable and len(question.subjects) > 1):
            return tree
        to_beat = math.inf if tree.refusal and is_auto else tree.operations
        if self._task.query is None and tree.refusal:
            to_beat, budget = min(to_beat, self.settings.work_limit), costs.brief_planning
        else:
            to_beat = min(to_beat, costs.order_search_gain * self.settings.work_limit)
            budget = max(to_beat / 2, costs.brief_planning if tree.refusal else 0.0)
        return self._in_groups(question, to_beat, budget) or tree

    def _is_most_of_a_cheap_whole(self, part: Part) -> bool:
        """If so, the whole graph's engine costs little more, and serves later questions too."""
        form, question = self.form, part.question
        if self._task.query is not None or form.whole is not None or not question.is_separable:
            return False
        if 2 * len(part.factors) <= len(form.frozen.starts) or not form.whole_looks_cheap:
            return False
        return not form.planned_whole().refusal and form.prefers_whole(question, spent=0.0)

    def on_all_directly(self, question: Question) -> Node | None:
        """For the whole graph as it stands, if that is small. A forest has engines of its own."""
        form = self.form
        if len(form.frozen.scopes.items) > MOST_EDGES or not self._task.is_automatic:
            return None
        return None if form.is_forest else self._if_small(self.simplifier.everything(question))

    def _direct(self, part: Part) -> Node | None:
        question = part.question
        if self.reused or not self._task.is_automatic:
            return None
        is_settled = question.query == "sample" and not part.has_choice
        if question.query not in ("log_z", "marginals") and not is_settled:
            return None
        is_all = part.is_complete and len(question.subjects) > 1
        return None if is_all and self.form.is_forest else self._if_small(part)

    def _if_small(self, part: Part) -> Node | None:
        direct = DirectElimination.if_small(part, self.settings)
        return direct and Reduced(SimplifiedInPlace(part, self.settings), direct)

    def _narrowed(self, part: Part) -> Part:
        if self._meter:
            self._meter.charge(self._costs.planning(part.free_edges))
        return self.simplifier.after_propagating_zeros(part)

    def _undivided(self, part: Part, before: Part | None = None) -> Node:
        """`before` is the part as it was before its zeros were propagated."""
        form, question = self.form, part.question
        if before not in (None, part) and (direct := self._direct(part)):
            return direct
        is_all = part.is_complete and question.is_separable
        if is_all and form.whole is not None and form.whole.refusal and self._saves_nothing(part):
            return form.whole
        node = self._engine(part)
        is_all = is_all and part.is_whole and self.known is self._task.known
        if is_all and form.whole is None and part.lost is None and self._serves_all(node):
            form.whole = node.lead  # Nothing was left out, so it will do for other questions too.
            return node
        # A refusal is kept, and would hold the part's memory for nothing.
        return node if isinstance(node, Refused) else self.reduced(part, node)

    def _saves_nothing(self, part: Part) -> bool:
        """Whether the part couples the same states as the whole graph does."""
        if not isinstance(whole := self.form.whole, Engine):
            return part.is_whole and self.known is self._task.known
        both = part.pruned.arc_consistent(), whole.problem.pruned.arc_consistent()
        ours, theirs = (each.couplings.products(each.sizes).sum() for each in both)
        return bool(ours == theirs)

    def _serves_all(self, node: Node) -> bool:
        name = self._task.engine
        if node.refusal or name not in ("auto", node.name):
            return False
        return not engine_named(node.name).one_at_a_time

    # ---- one part

    def _engine(self, part: Part) -> Node:
        task, question, ceiling = self._task, part.question, self._ceiling
        may_pass = ceiling < math.inf and not is_forest(part.pruned)
        if may_pass and rough_work(part.pruned, self._costs, ceiling) == math.inf:
            raise Exhausted("a part that is too large to be worth planning")
        if question.query == "joint":
            return for_joint(part, self.settings, task.engine)
        one_pass = self.settings.but(one_pass=True)
        if question.query == "marginal_map":
            return for_marginal_map(part, self.settings)
        settings = self.settings if question.is_local else one_pass
        problem = problem_for(part.whole, part.pruned, task.order, settings, part)
        if task.engine == "auto" and not problem.is_forest():
            problem = problem.arc_consistent()
            if question.query in ("top_k", "sample"):
                why = "only elimination keeps the conditionals that this query reads"
                return masked(for_any_graph(question, problem).because(why))
            if question.query in ("log_z", "marginals") and len(question.subjects) <= 2:
                lean = Problem(problem.pruned, one_pass, problem.heuristic, problem.order)
                if engine := self._in_few_passes(part, lean):
                    is_log_z = question.query == "log_z"
                    return masked(Conditioning.if_faster(engine) if is_log_z else engine)
                problem.order = lean.order
        return masked(able_to(question, named_or_cheapest(task.engine, problem)))

    def _in_few_passes(self, part: Part, problem: Problem) -> Node | None:
        """Elimination takes the least work, but a batch of small rows is faster side by side."""
        question, costs, lean = part.question, self._costs, estimate(Elimination.planned, problem)
        if isinstance(lean, SparseElimination):
            return lean
        work = lean.work(question)
        if not isinstance(lean, Elimination):
            return None
        lean.allow_for(part.numbers(question.subjects))
        if self.settings.excess(work, lean.peak_bytes, lean.plan_bytes):
            return None
        if self.reused and work <= costs.per_rough_cell * costs.plan_cells:
            return None
        if question.query == "log_z" and lean.upward_cells > costs.cache_cells:
            merged = estimate(ShaferShenoy, problem)
            is_ready = isinstance(merged, ShaferShenoy) and not merged.refusal
            if is_ready and 3 * merged.upward_cells < lean.upward_cells:  # type: ignore[attr-defined]
                return merged.because("its cliques send far fewer cells to memory than buckets do")
        return lean.because("this query takes only a pass or two, each towards one variable")

    # ---- many subjects, in groups

    def _clear_gain(self, part: Part) -> float:
        """The work below which groups are taken at once, with no plan made to compare them to."""
        costs, cells = self._costs, rough_cells(part.pruned)
        if cells > self.settings.roomy_cells:
            return costs.wide_planning
        return costs.per_rough_cell * cells if cells > 10 * costs.plan_cells else 0.0

    def _in_groups(self, question: Question, to_beat: float, budget: float) -> Node | None:
        """None if that would be no cheaper, or planning it would take more than the budget.

        The tree is refused only if one subject alone is too much.
        """
        with contextlib.suppress(Exhausted):
            return self._cheaper_groups(question, to_beat, budget)
        return None

    def _cheaper_groups(self, question: Question, to_beat: float, budget: float) -> Node | None:
        """All groups get a rough estimate before any is planned, but for one that may not fit."""
        costs, settings = self._costs, self.settings
        meter = Meter(budget, advance=self._meter.charge if self._meter else None)
        groups: list[tuple[float, Part, Node | None]] = []
        total = 0.0
        for part, cells in divided(self.simplifier, question, settings, meter):
            if len(part.question.subjects) == len(question.subjects):
                return None
            work, tree = costs.per_rough_cell * cells, None
            if settings.work_limit < work <= costs.order_search_gain * to_beat:
                if (tree := self._group(part, is_first=not groups)).refusal:
                    return tree
                work = tree.operations
            if (total := total + work) > to_beat:
                return None
            meter.charge(0 if self._meter else costs.planning(part.free_edges))
            groups.append((work, part, tree))
        return self._split(question, groups)

    def _split(
        self, question: Question, groups: list[tuple[float, Part, Node | None]]
    ) -> Node | None:
        """The costliest groups are planned first, so that a refusal comes early."""
        subjects, trees, total = [], [], 0.0
        with Progress("planning", len(groups)) as progress:
            for _, part, planned in progress.each(sorted(groups, key=lambda group: -group[0])):
                tree = planned or self._group(part, is_first=part is groups[0][1])
                total += tree.operations
                if tree.refusal or total > self.settings.work_limit:
                    return None
                subjects.append(part.question.subjects)
                trees.append(tree)
        split = Split(self.form.frozen, question, subjects, trees)
        return None if split.refusal else split

    def _group(self, part: Part, is_first: bool) -> Node:
        """The first group checks that the evidence is possible, for all of them."""
        part = self._narrowed(part)
        return Reduced(Simplified(part, self.settings, not is_first), self._engine(part))
