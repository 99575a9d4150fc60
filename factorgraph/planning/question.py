"""What is asked of a graph, and what is known of the evidence when that is planned."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from factorgraph.graph.evidence import NO_WEIGHTS, Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.base import count_cells
from factorgraph.util.arrays import Flags, Floats, Ints, ranges

Query = Literal[
    "log_z",
    "marginals",
    "expected_counts",
    "expected_log_weight",
    "joint",
    "marginal_map",
    "map",
    "top_k",
    "sample",
    "trace",
]

_SMALL_CELLS = 2**12
_NONE = np.empty(0, np.int64)


class Request(NamedTuple):
    """Add the belief of factor `factors[i]` at `targets[i]` of an array with `size` entries."""

    factors: Ints
    targets: Ints
    size: int

    def cells_in(self, frozen: FrozenGraph) -> tuple[Ints, Ints]:
        """Its cells that belong to a table, and where each is among the graph's values."""
        targets, firsts = np.unique(self.targets, return_index=True)
        factors = self.factors[firsts]
        cells = frozen.cells[factors]
        return ranges(targets, cells), ranges(frozen.starts[factors], cells)

    def split(self, cells: int) -> tuple[Request, Request]:
        """The requests for its first cells, which end with some table, and for the rest."""
        factors, targets, size = self
        early = targets < cells
        rest = Request(factors[~early], targets[~early] - cells, size - cells)
        return Request(factors[early], targets[early], cells), rest


class RowTables(NamedTuple):
    """Log tables that differ by row. They stand in for tables that the graph holds as zeros.

    `values` is (rows, cells), or (cells,) for one row. Along its last axis the tables lie as the
    counts of the request `layout` would.
    """

    layout: Request
    values: Floats

    def on(self, frozen: FrozenGraph) -> FrozenGraph:
        """The graph with the tables of one row."""
        values, (theirs, ours) = frozen.values.copy(), self.layout.cells_in(frozen)
        values[ours] = self.values[theirs]
        return frozen.with_values(values)

    def without(self, others: Ints) -> RowTables:
        """The same, but for these factors."""
        factors, targets, size = self.layout
        kept = ~np.isin(factors, others)
        layout = Request(factors[kept], targets[kept], size)
        return RowTables(layout, self.values) if kept.any() else NO_TABLES


NO_TABLES = RowTables(Request(_NONE, _NONE, 0), np.empty((0, 0)))


class Question(NamedTuple):
    """A query, and its subjects: variables, or for expected counts, factors.

    A plan depends on those two alone. The other fields are arguments of the run. The subjects of
    marginals are in rising order.
    """

    query: Query
    subjects: Ints = _NONE
    number: int = 0
    """How many assignments or samples are wanted."""
    rng: np.random.Generator | None = None
    request: Request = Request(_NONE, _NONE, 0)
    """Where expected counts go."""
    row_weights: Floats | None = None
    """How many times each row of a batch counts in a sum of those."""
    by_row: int = 0
    """How many of the request's first cells each row gets for itself, in place of their sum."""
    row_tables: RowTables = NO_TABLES
    row_numbers: Ints | None = None
    """How errors name the rows."""
    deadline: float = math.inf
    """The time of `clock.now` at which bounds will do, for log Z, a MAP or a marginal MAP."""
    budget: float = math.inf
    """The operations after which they will."""
    unfinished: dict[Any, Any] | None = None
    """Where a search that stops with only bounds leaves what it needs to go on."""
    limits: Callable[[], Iterable[float]] | None = None
    """Rising limits on a search's operations. Each may take work to find, so they are lazy."""
    is_possible: bool = False
    """Whether an earlier answer has shown that the evidence is possible."""

    @property
    def sums(self) -> bool:
        """Whether it sums over the other variables, and doesn't maximise."""
        return self.query not in ("map", "top_k")

    @property
    def is_anytime(self) -> bool:
        """Whether it takes bounds for an answer, once its time or its work is up."""
        return self.deadline < math.inf or self.budget < math.inf

    @property
    def needs_maxima(self) -> bool:
        """Whether it takes the maximum or the logarithm of a joint state's weight."""
        return not self.sums or self.query == "expected_log_weight"

    @property
    def is_local(self) -> bool:
        """Whether its answer depends only on what is connected to its subjects."""
        return self.query in ("marginals", "expected_counts", "joint")

    @property
    def is_separable(self) -> bool:
        """Whether each subject can be answered by itself."""
        return self.query in ("marginals", "expected_counts")

    def is_narrow(self, frozen: FrozenGraph) -> bool:
        """Whether it is local, and leaves out some of the graph's variables or factors."""
        everything = frozen.starts if self.query == "expected_counts" else frozen.visible
        return self.is_local and len(self.subjects) != len(everything)

    def covers(self, other: Question) -> bool:
        """Whether a plan for this question will do for the other."""
        if other.query != self.query:
            return False
        if other.subjects is self.subjects or other.subjects.tobytes() == self.subjects.tobytes():
            return True
        return self.is_separable and bool(np.isin(other.subjects, self.subjects).all())

    def about(self, subjects: Ints) -> Question:
        return Question(self.query, subjects, *self[2:])

    def of_rows(self, rows: slice | int) -> Question:
        """For some of a batch's rows, or for one."""
        weights, numbers, tables = self.row_weights, self.row_numbers, self.row_tables
        return self._replace(
            row_weights=None if weights is None else weights[rows],
            row_numbers=None if numbers is None else numbers[rows],
            row_tables=RowTables(tables.layout, tables.values[rows])
            if tables.layout.size
            else tables,
        )

    def counting(self, request: Request) -> Question:
        """The question for these expected counts, on the same rows and under the same limits."""
        return self._replace(query="expected_counts", subjects=request.factors, request=request)


LOG_Z, MAP, TOP_K = Question("log_z"), Question("map"), Question("top_k")
SAMPLE, COUNTS, TRACE = Question("sample"), Question("expected_counts"), Question("trace")


def all_marginals(frozen: FrozenGraph) -> Question:
    return Question("marginals", frozen.visible)


def about_all(query: Query, frozen: FrozenGraph) -> Question:
    """All marginals, or the counts of all factors but those kinds whose tables would be large."""
    if query == "marginals":
        return all_marginals(frozen)
    is_small = np.ones(len(frozen.starts), bool)
    for f, kind in frozen.factors.kinds.items():
        is_small[f] = count_cells(kind.shape) <= _SMALL_CELLS
    return Question(query, is_small.nonzero()[0])


class Known(NamedTuple):
    """What all evidence that a plan will get has in common.

    It includes the `assumed` evidence, and observes the `sliced` variables. It may also say
    anything at all about the `open` ones. `states` has each state that it always observes, or -1.
    """

    assumed: Evidence | None
    sliced: Flags
    open: Flags
    states: Ints

    @staticmethod
    def just(evidence: Evidence) -> Known:
        none = np.zeros(len(evidence.states), bool)
        return Known(evidence, none, none, evidence.states)

    @staticmethod
    def beyond(assumed: Evidence | None, evidence: Evidence, frozen: FrozenGraph) -> Known:
        """Which variables the evidence, or each of its rows, says more about than was assumed."""
        observed, weighted = evidence.states >= 0, evidence.weighted(frozen)
        if assumed is not None:
            observed &= assumed.states < 0
            if len(assumed.log_weights):
                weights = evidence.log_weights if len(evidence.log_weights) else np.zeros(1)
                changed = weights != assumed.log_weights
                weighted[...] = np.logical_or.reduceat(changed, frozen.offsets[:-1], axis=-1)
        return Known(assumed, observed, weighted, evidence.states)

    def assuming_states(self) -> Known:
        """For a plan that may prune by the observed states, and so holds only for those."""
        weights = NO_WEIGHTS if self.assumed is None else self.assumed.log_weights
        unseen = self.states < 0
        return Known(Evidence(self.states, weights), self.sliced & unseen, self.open, self.states)

    def on(self, frozen: FrozenGraph) -> Known:
        """For a lowered form of the graph, of whose helpers nothing is ever known."""
        more = len(frozen.sizes) - len(self.states)
        if not more:
            return self
        sliced, open_ = (np.append(flags, np.zeros(more, bool)) for flags in self[1:3])
        states = np.append(self.states, np.full(more, -1))
        return Known(self.assumed and self.assumed.on(frozen), sliced, open_, states)

    def key(self) -> Hashable:
        """Within one plan, evidence with equal keys can share its trees."""
        assumed = self.assumed and self.assumed.states.tobytes()
        return assumed, self.sliced.tobytes(), self.open.tobytes()
