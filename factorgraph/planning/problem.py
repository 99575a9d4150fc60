"""What engines plan from, each part worked out once and only if some engine asks for it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.errors import EngineError
from factorgraph.planning.elimination_orders import Strategy, find_order
from factorgraph.planning.join_tree import Buckets, JoinTree, join_tree
from factorgraph.planning.pruning import Structure
from factorgraph.planning.settings import Settings
from factorgraph.planning.spanning_forest import Search, search
from factorgraph.util.arrays import Ints


class Outline:
    """A structure and settings, with an order: a heuristic's name, or the variables themselves."""

    def __init__(self, structure: Structure, settings: Settings, order: str | Ints) -> None:
        self.structure, self.settings, self.order = structure, settings, order
        self._trees: dict[tuple[bool, int], JoinTree] = {}

    def pruned(self) -> Outline:
        structure = self.structure.pruned()
        return (
            self if structure is self.structure else Outline(structure, self.settings, self.order)
        )

    @cached_property
    def search(self) -> Search:
        return search(self.structure)

    def forest(self, engine: str) -> Search:
        """The search, for an engine that can't have cycles."""
        if self.search.closing is None:
            return self.search
        names = [repr(name) for name in self.structure.model.titles(self.search.cycle())]
        shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
        cycle = " - ".join([*shown, names[0]])
        raise EngineError(
            f"{engine} needs a graph without cycles, but this one has the cycle {cycle}; use auto"
        )

    @cached_property
    def buckets(self) -> Buckets:
        structure, settings = self.structure, self.settings
        if isinstance(self.order, str):
            return Buckets(
                structure,
                find_order(structure, Strategy(self.order, settings.restarts, settings.seed)),
            )
        return Buckets(structure, self.order[structure.free[self.order]])

    def tree(self, merge: bool, lanes: int) -> JoinTree:
        """With no lanes, the plain tree without partial products."""
        if (merge, lanes) not in self._trees:
            self._trees[merge, lanes] = join_tree(self.buckets, merge, lanes)
        return self._trees[merge, lanes]

    @cached_property
    def copied_bytes(self) -> float:
        """A bound on the memory for tied tables that pruning or merging has to copy apart."""
        structure, model = self.structure, self.structure.model
        if not len(model.tied):
            return 0.0
        cut = (structure.sizes < model.sizes)[model.scopes.items]
        apart = np.bincount(structure.merged) > 1
        apart[structure.merged[model.scopes.owners()[cut]]] = True
        apart &= np.bincount(structure.merged[model.tied], minlength=len(apart)) > 0
        sizes = np.where(structure.sliced, model.sizes, structure.sizes)
        return 16.0 * float(structure.full_scopes.products(sizes)[apart].sum())
