"""Choosing how a batch's rows run: on one tree or each on its own, and side by side or in turn."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.choice.planner import Planner
from factorgraph.choice.replanning import OnOwnTables, Replanning, within_bound
from factorgraph.choice.task import Asker
from factorgraph.engines.base import Engine
from factorgraph.engines.combinators import EachRow
from factorgraph.engines.junction_tree.side_by_side import side_by_side
from factorgraph.engines.node import Node
from factorgraph.planning.observed_rows import ObservedRows
from factorgraph.planning.question import LOG_Z, NO_TABLES, Known, Question, RowTables
from factorgraph.reductions.base import Reduced
from factorgraph.reductions.masking import Masked, masked
from factorgraph.reductions.simplified import parts_of
from factorgraph.util.arrays import Ints
from factorgraph.util.magnitudes import is_steep, may_round

_GAIN_SIDE_BY_SIDE = 16  # how much faster an operation on small tables then is


class RowsAsker(Asker):
    """One tree serves all rows, unless their evidence together would need far more than each."""

    is_batch = True
    _tables = NO_TABLES

    def __init__(self, planner: Planner, rows: ObservedRows) -> None:
        self.task, self._planner, self._rows = planner.task, planner, rows
        self.rows = max(len(rows), 1)
        self._latest: tuple[Node, Node] | None = None

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """How many rows observe each variable, and how many have any new evidence on it."""
        observed, touched = np.zeros((2, len(self.task.sliced)), np.int64)
        for _, block in self._rows.blocks():
            known = Known.beyond(self.task.assumed, block, self.task.graph)
            observed += known.sliced.sum(axis=0)
            touched += (known.sliced | known.open).sum(axis=0)
        return observed, touched

    @cached_property
    def known(self) -> Known:
        if not len(self._rows):
            return self.task.known
        observed, touched = self._counts
        sliced = observed == len(self._rows)
        return Known(self.task.assumed, sliced, (touched > 0) & ~sliced, self._rows.common())

    def tree_for(self, question: Question) -> tuple[Question, Node]:
        """A tree that takes rows, and the question with all marginals that come with it."""
        planner, graph = self._planner, self.task.graph
        tree = planner.choose(question, self)
        if question.query == "marginals":
            if not tree.refusal:
                question = tree.widened(question)
            elif self.task.query is not None and self.task.query.covers(question):
                question = self.task.query
        latest = self._latest
        if latest is None or latest[0] is not tree:
            if tree.refusal or not self._suits_all_rows(tree, question):
                return question, EachRow(within_bound(planner, Replanning(planner, tree)), graph)
            bounded = within_bound(planner, tree)
            together = self._together(tree) if bounded is tree else None
            latest = self._latest = tree, together or EachRow(bounded, graph)
        return question, latest[1]

    def _suits_all_rows(self, tree: Node, question: Question) -> bool:
        """Whether it costs about what the first row would, with a tree of its own."""
        if not parts_of(tree) or self._planner.describes(tree):
            return True
        if np.isin(self._counts[1], [0, len(self._rows)]).all():
            return True
        if tree.is_metered:
            return False
        if tree.operations <= self.task.settings.costs.row_planning:
            return True
        first = Asker(self.task, next(self._rows[0:1].rows()))
        return tree.operations <= 4 * self._planner.choose(question, first).operations

    def _together(self, tree: Node) -> Node | None:
        """Side by side, rows share their tables, so none can have its steep ones masked."""
        masks = [node for node in tree.walk() if isinstance(node, Masked)]
        if masks and (parts_of(tree) or any(mask.highest for mask in masks)):
            return None
        tables = self._tables
        if (together := _side_by_side(tree, len(self._rows), tables.layout.factors)) is None:
            return None
        in_turn = len(self._rows) * (tree.operations + self.task.settings.costs.row_overhead)
        if _GAIN_SIDE_BY_SIDE * in_turn < together.operations:
            return None
        if not masks and not is_steep(tables.values):
            return together
        question, highest = LOG_Z._replace(row_tables=tables), tables.values.max(initial=0)
        for first, block in self._rows.blocks():
            own = question.of_rows(slice(first, first + len(block.states)))
            if may_round(highest, together.answer(own, block).log_z):
                return None
        return together


class RowTablesAsker(RowsAsker):
    """For rows that have tables of their own, where the planner's graph has zeros.

    Simplifying reads the numbers, so no part would hold for all rows. They go side by side on the
    whole graph, or else each is planned on a graph with its own tables.
    """

    def __init__(self, planner: Planner, rows: ObservedRows, tables: RowTables) -> None:
        super().__init__(planner, rows)
        self._tables = tables

    def tree_for(self, question: Question) -> tuple[Question, Node]:
        planner, graph = self._planner, self.task.graph
        question, whole = question._replace(row_tables=self._tables), self._whole
        if question.query == "marginals" and whole is not None:
            question = whole.widened(question)
        if self._on_whole is not None and planner.form.suits(question, self.task.known):
            return question, self._on_whole
        return question, EachRow(OnOwnTables(planner, whole or planner.own), graph)

    @cached_property
    def _whole(self) -> Node | None:
        form = self._planner.form
        if self.task.query is not None and not form.whole_looks_cheap:
            return None
        whole = form.planned_whole()
        return None if whole.refusal else form.above(masked(whole))

    @cached_property
    def _on_whole(self) -> Node | None:
        is_bounded = self.task.graph.cost_bound < np.inf
        return None if self._whole is None or is_bounded else self._together(self._whole)


def _side_by_side(tree: Node, rows: int, varying: Ints) -> Node | None:
    """The same reductions over an engine that takes many rows at once."""
    if isinstance(tree, Masked):
        return _side_by_side(tree.engine, rows, varying)
    if isinstance(tree, Reduced):
        inner = _side_by_side(tree.inner, rows, varying)
        return inner and Reduced(tree.reduction, inner)
    if isinstance(tree, Engine) and len(tree.frozen.sizes):
        return side_by_side(tree, rows, varying)
    return None
