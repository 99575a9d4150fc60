"""From a graph with kinds to the graph of tables that engines read.

The lowered graph has the variables and the factor ids of its `source`, and after those the helpers
and the pieces of its decompositions. A factor that is decomposed leaves the constant 1 at its id.
A piece that is large and mostly zeros stays a list of entries: see `FactorStore.listed`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from factorgraph.errors import TooExpensive
from factorgraph.graph.decompositions import Decomposition, Piece
from factorgraph.graph.factor_store import Constraint
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.base import Kind, count_cells, too_large
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.util.arrays import Column, Floats, Ints, Ragged, offsets, stack
from factorgraph.util.labels import as_states

_FEWEST_LISTED_CELLS = 4096
_CELLS_PER_ENTRY = 8


class Lowering:
    """Give each kind a form with `tabulate` or `decompose`, and then call `graph`.

    The dense tables that it makes may have `most_cells` together.
    """

    def __init__(self, source: FrozenGraph, most_cells: float, lists: bool = True) -> None:
        self._source, self._most_cells, self._lists = source, most_cells, lists
        self._sizes: list[int] = source.sizes.tolist()
        self._unobserved = np.full(len(source.sizes), -1)
        self._values: list[Floats] = []
        self._end = len(source.values)
        self._made: dict[Any, Any] = {}  # so that tied factors share their tables
        self._rows: list[tuple[Sequence[int], Ints, Ints]] = []  # ids, new scopes, new starts
        self._blank: list[int] = []  # the ids that become the constant 1
        self._count = len(source.starts)
        self._listed: dict[int, Ints] = {}
        self._chains: list[Constraint] = []
        self._soft: dict[int, int] = {}
        self._indirect: set[int] = set()

    def tabulate(self, f: int, observed: Ints | None = None, purpose: str = "") -> None:
        """One dense table. Given every variable's observed state or -1, it leaves those out."""
        kind, scope = self._source.factors.kinds[f], self._source.scopes.row(f)
        given = (self._unobserved if observed is None else observed)[scope]
        free = scope[given < 0]
        if len(free) < len(scope):
            self._indirect.add(f)

        def made() -> int:
            self._check_room(f, free, purpose)
            return self._stored(kind.table_given(given).ravel())

        start = self._once((id(kind), given.tobytes()), made)
        self._rows.append((range(f, f + 1), free, np.array([start])))

    def needs_helpers(self, f: int) -> bool:
        return bool(self._decomposition(f).helpers)

    def _decomposition(self, f: int) -> Decomposition:
        kind, order = self._source.factors.kinds[f], self._source.scopes.row(f).argsort()
        key = id(kind), "decomposed", order.tobytes()
        try:
            found: Decomposition = self._once(key, lambda: kind.decomposed(order))
        except TooExpensive as error:
            raise TooExpensive(f"{self._source.title(f)}: {error}") from None
        return found

    def decompose(self, f: int) -> None:
        kind, scope = self._source.factors.kinds[f], self._source.scopes.row(f)
        found = self._decomposition(f)
        if not found.pieces:
            self.tabulate(f)
        elif not found.helpers:
            self._place(f, f, scope, found.pieces[0], kind)
        else:
            if not kind.keeps_maxima(self._unobserved[: len(scope)]):
                self._soft[self._count] = f
            self.substitute(Constraint(kind.name, tuple(scope.tolist()), range(f, f + 1)), found)

    def decompose_all(self, ids: list[int]) -> None:
        """For factors with one kind. If that needs no helpers, all take the first one's form."""
        first, *others = ids
        self.decompose(first)
        if not others or self.needs_helpers(first):
            for f in others:
                self.decompose(f)
            return
        starts = self._rows[-1][2].repeat(len(others))
        self._rows.append((others, self._source.scopes.take(np.array(others)).items, starts))
        if first in self._listed:
            self._listed |= dict.fromkeys(others, self._listed[first])

    def substitute(self, factor: Constraint, decomposition: Decomposition) -> None:
        """Put a chain in the place of a factor, or of a constraint's own parts.

        Pieces are shared by their `id`, so the caller must keep the decomposition until the end.
        """
        self._blank += factor.ids
        self._indirect.add(factor.ids.start)
        first, count = len(self._sizes), self._count
        self._sizes += decomposition.helpers
        variables = np.array([*factor.scope, *range(first, len(self._sizes))])
        for piece in decomposition.pieces:
            self._place(self._count, factor.ids.start, variables[piece.scope], piece)
            self._count += len(piece.starts)
        self._chains.append(Constraint(factor.kind, factor.scope, range(count, self._count)))

    def _place(
        self, f: int, owner: int, scope: Ints, piece: Piece, kind: Kind | None = None
    ) -> None:
        """Give the factors from f on this piece of the factor `owner`."""
        first = scope if scope.ndim == 1 else scope[0]
        shape = [] if piece.cells is None else [self._sizes[v] for v in first.tolist()]

        def made() -> int:
            if f in self._listed and kind is not None and piece.logs is kind.stored:
                return int(self._source.starts[f])
            if f in self._listed or piece.cells is None:
                return self._stored(piece.logs)
            self._check_room(owner, first, "")
            return self._stored(piece.dense(shape))

        if piece.cells is not None and self._lists and is_worth_listing(shape, len(piece.logs)):
            self._listed |= dict.fromkeys(range(f, f + len(piece.starts)), piece.cells)
        start = self._once(id(piece), made)
        self._rows.append((range(f, f + len(piece.starts)), scope.ravel(), start + piece.starts))

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _stored(self, logs: Floats) -> int:
        self._values.append(logs)
        self._end += len(logs)
        return self._end - len(logs)

    def _check_room(self, f: int, scope: Ints, purpose: str) -> None:
        shape, title = [self._sizes[v] for v in scope], self._source.title(f)
        if len(shape) > MAX_SCOPE or count_cells(shape) > self._most_cells:
            raise TooExpensive(purpose + too_large(title, shape, self._most_cells))
        if (cells := self._end - len(self._source.values) + math.prod(shape)) > self._most_cells:
            what = f"{title} and those before it"
            raise TooExpensive(purpose + too_large(what, [cells], self._most_cells))

    def graph(self) -> FrozenGraph:
        source, count = self._source, len(self._source.starts)
        variables = source.variables
        if helpers := self._sizes[len(source.sizes) :]:
            variables = variables.copy()
            for size, run in itertools.groupby(helpers):
                variables.add_helpers(len(list(run)), as_states(size, "a helper"))
        scopes, starts = self._columns()
        values = np.concatenate([source.values, *self._values]) if self._values else source.values
        factors = source.factors.sharing(
            scope_ptr=Column(scopes.ptr),
            scope_items=Column(scopes.items),
            starts=Column(starts),
            values=Column(values),
            kinds={},
            listed=self._listed,
            soft=self._soft,
            constraints=_without(source.factors.constraints, self._indirect)
            | {chain.ids.start: chain for chain in self._chains},
            hidden=source.factors.hidden | set(range(count, self._count)),
        )
        lowered = FrozenGraph(variables, factors, source.attrs)
        lowered.lowered_from = source.like(source.factors)  # a twin, so that `source` can keep it
        lowered.indirect = frozenset(self._indirect)
        return lowered

    def _columns(self) -> tuple[Ragged, Ints]:
        """The scopes and starts of all factors: the source's, but for the new rows."""
        source = self._source
        new_ids, items, starts = zip(*self._rows, strict=True)
        ids = np.fromiter(itertools.chain(*new_ids, self._blank), np.int64)
        counts = np.fromiter(map(len, new_ids), np.int64)
        lengths = (np.fromiter(map(len, items), np.int64) // counts).repeat(counts)
        new = Ragged(offsets(np.pad(lengths, (0, len(self._blank)))), np.concatenate(items))
        ones = np.full(len(self._blank), self._stored(np.zeros(1)) if self._blank else 0)
        row = np.arange(self._count)
        row[ids] = len(source.starts) + np.arange(len(ids))
        all_starts = np.concatenate([source.starts, *starts, ones])
        return stack(source.scopes, new).take(row), all_starts[row]


def is_worth_listing(shape: Sequence[int], entries: int) -> bool:
    """Whether a table with so many cells that have weight is better kept as a list of them."""
    return math.prod(shape) >= max(_FEWEST_LISTED_CELLS, _CELLS_PER_ENTRY * entries)


def _without(constraints: Mapping[int, Constraint], ids: set[int]) -> dict[int, Constraint]:
    return {id: each for id, each in constraints.items() if id not in ids}
