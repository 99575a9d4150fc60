"""A variable that is worked out from many others, by reading them one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from factorgraph.errors import ModelError
from factorgraph.graph.decompositions import (
    Decomposition,
    automaton_chain,
    is_one_table,
)
from factorgraph.graph.kinds.base import Kind, check_length
from factorgraph.util.arrays import Floats, Ints, offsets


class Stepwise(Kind):
    """An automaton starts in state 0 and reads the inputs. It ends in the last variable's state.

    `steps[i][state, the state of input i]` is its next state. For the OR of three bits, the steps
    are [[0, 1]] and then twice [[0, 1], [1, 1]].
    """

    is_constraint = True
    is_conditional = True

    steps: list[Ints]

    def log_values(self, states: Sequence[Ints]) -> Floats:
        reached = np.zeros((), np.int64)
        for step, state in zip(self.steps, states, strict=False):
            reached = step[reached, state]
        return np.where(reached == states[-1], 0.0, -np.inf)

    def decomposed(self, order: Ints) -> Decomposition:
        return automaton_chain(self.steps)


class Fold(Stepwise):
    """Any such automaton, as for a maximum or a k-of-n gate.

    `moves` has the steps end to end, and `widths` the number of states between each two inputs.
    """

    name = "fold"
    FIELDS: ClassVar = {"caption": str, "widths": int, "moves": int}

    def __init__(
        self, shape: tuple[int, ...], caption: NDArray[np.str_], widths: Ints, moves: Ints
    ) -> None:
        super().__init__(shape, caption=caption, widths=widths, moves=moves)
        if len(shape) < 2 or not widths.all():
            raise ModelError("a fold needs one or more inputs, and a state between each two")
        check_length(widths, len(shape) - 2, "widths")
        before, after = np.append(1, widths), np.append(widths, shape[-1])
        ptr = offsets(before * shape[:-1]).tolist()
        check_length(moves, ptr[-1], "moves")
        if (np.maximum.reduceat(moves, ptr[:-1]) >= after).any():
            raise ModelError("a move leads to a state that the next step lacks")
        self.steps = [moves[ptr[i] : ptr[i + 1]].reshape(-1, n) for i, n in enumerate(shape[:-1])]

    @classmethod
    def of(cls, caption: str, steps: list[Ints], outputs: int) -> Self:
        """From its steps, and the number of the last variable's states."""
        shape = *(step.shape[1] for step in steps), outputs
        widths = np.array([len(step) for step in steps[1:]], np.int64)
        return cls(shape, np.array(caption), widths, np.concatenate(steps, axis=None))

    @property
    def caption(self) -> str:
        return str(self.fields["caption"])

    def decomposed(self, order: Ints) -> Decomposition:
        return Decomposition.whole() if is_one_table(self.shape) else super().decomposed(order)

    def reordered(self, states: Sequence[Ints]) -> Self:
        steps = [step[:, old] for step, old in zip(self.steps, states, strict=False)]
        steps[-1] = states[-1].argsort()[steps[-1]]
        return self.of(self.caption, steps, self.shape[-1])
