"""Reusing trees: whether one will do for a later question, and which ones a plan keeps."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from factorgraph.engines.node import Node
from factorgraph.planning.question import Known, Question
from factorgraph.reductions.base import Reduction

_MOST_KEPT = 64


def fits(tree: Node | Reduction, question: Question, known: Known) -> bool:
    """Whether what was planned for one question and evidence is right for these too.

    This is the one place that asks. A tree passes it on to each reduction above its engines.
    """
    return tree.serves(question) and tree.holds_for(question, known)


class KeptTrees:
    """The latest trees that were planned, as many as fit in `room` bytes."""

    def __init__(self, room: float) -> None:
        self._room = room
        self._trees: dict[Hashable, Node] = {}

    def get(self, key: Hashable, plan: Callable[[], Node]) -> Node:
        """The dict is replaced and never changed, so that threads may share it."""
        if (tree := self._trees.get(key)) is None:
            self._trees = self._latest()  # Older ones go before the new one takes its room.
            tree = plan()
            self._trees = {key: tree} | self._trees
        return tree

    def _latest(self) -> dict[Hashable, Node]:
        latest, room = {}, self._room
        for key, tree in list(self._trees.items())[: _MOST_KEPT - 1]:
            room -= tree.plan_bytes + (0 if tree.is_metered or tree.refusal else tree.peak_bytes)
            if room < 0:
                break
            latest[key] = tree
        return latest

    def __reduce__(self) -> tuple[type, tuple[float]]:
        """An executor's task plans what it needs by itself."""
        return KeptTrees, (self._room,)
