"""Graph cut: the MAP of a two-state model with attractive pairs, at any width."""

from __future__ import annotations

from factorgraph.engines.answers import Best
from factorgraph.engines.graph_cut.minimum_cut import FlowNetwork
from factorgraph.engines.metered import MeteredEngine
from factorgraph.errors import EngineError
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import pruned_by


class GraphCut(MeteredEngine):
    """With sliced variables, only each call's evidence shows whether the graph suits it."""

    name = "graph-cut"
    takes_any_graph = takes_helpers = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        items, count = len(self.frozen.scopes.items), len(self.frozen.sizes)
        self.operations = 50.0 * (items + count)
        self.peak_bytes = 64.0 * items + 120.0 * count + 4.0 * self.frozen.offsets[-1]
        self._network = None
        if not problem.pruned.sliced.any() and not self.excess():
            self._network = FlowNetwork(problem.pruned.arc_consistent())

    @property
    def rounds(self) -> bool:
        """Whether huge entries cost the others precision."""
        return self._network is not None and self._network.rounds

    def pack(self) -> FlowNetwork | None:
        pruned = self.problem.pruned
        if self.frozen is pruned.frozen or self._network is None:
            return self._network
        return FlowNetwork(pruned.with_graph(self.frozen).arc_consistent())

    def map(self, evidence: Evidence) -> Best:
        network = self.numbers or FlowNetwork(pruned_by(self.frozen, evidence).arc_consistent())
        if network.rounds:
            raise EngineError(
                "graph-cut would lose digits to the huge entries where a pair agrees; use auto"
            )
        with self.metered() as meter:
            return Best(network.best(evidence, meter))
