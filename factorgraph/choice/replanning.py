"""Nodes that plan as they go, for evidence, tables or a question that is not known beforehand."""

from __future__ import annotations

import numpy as np

from factorgraph.choice.cost_bound import WithinBound
from factorgraph.choice.planner import Planner
from factorgraph.choice.task import Asker
from factorgraph.engines.answers import Answer
from factorgraph.engines.catalogue import is_exact
from factorgraph.engines.node import Node
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.question import NO_TABLES, Question


class Replanning(Node):
    """Chooses a tree for each evidence. It shows the costs of `for_all`, which bound its own."""

    def __init__(self, planner: Planner, for_all: Node) -> None:
        self._planner, self.name, self.settings = planner, for_all.name, planner.task.settings
        self.operations, self.peak_bytes = for_all.operations, for_all.peak_bytes
        self.plan_bytes = 0.0

    @property
    def refusal(self) -> None:
        """Only a row's own tree can tell."""

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        tree = self._planner.choose(question, Asker(self._planner.task, evidence))
        return tree.checked().answer(question, evidence)


class OnOwnTables(Replanning):
    """Chooses a tree for each row, on a graph with the tables that its question carries."""

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        planner = self._planner.with_graph(question.row_tables.on(self._planner.task.graph))
        tree = within_bound(planner, Replanning(planner, self))
        return tree.answer(question._replace(row_tables=NO_TABLES), evidence)


def within_bound(planner: Planner, tree: Node) -> Node:
    """The tree, behind the graph's bound on costs if it has one."""
    task = planner.task
    if task.graph.cost_bound == np.inf:
        return tree
    for_map = Replanning(planner, tree) if is_exact(task.engine) else None
    return WithinBound(tree, task, for_map)
