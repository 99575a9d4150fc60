"""Many rows of evidence on a junction tree at once.

The row becomes the innermost axis of every table. So the kernel loops over rows where it is
fastest, and needs no other code for it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.base import Engine
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.estimates import estimate
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.batch_run import BatchRun
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Ints

_BATCH_SIZES = (128, 64, 32, 8)
_WORTH_THREADS = 1.5e7  # operations, past which even few rows make two batches
_MOST_KEPT = 4
_PER_CELL = 10  # operations of packing a row's table and passing its messages
_MOST_BYTES = 32 * 2**20


class SideBySide(Wrapper):
    """Answers log Z, marginals, expected counts and the MAP, for `batch_size` rows at a time."""

    def __init__(self, engine: JunctionTreeEngine) -> None:
        super().__init__(engine)
        self._engine, self.batch_size = engine, engine.batch_size

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        run = BatchRun(self._engine, question, evidence)
        values: Any = None
        match question.query:
            case "marginals":
                log_z, values = run.marginals()
                values = values[self._engine.frozen.cells_of(question.subjects)]
            case "expected_counts":
                log_z, values = run.counts()
            case "map":
                scores, values = run.map()
                log_z = np.where(scores == -np.inf, scores, np.nan)
            case _:
                log_z = run.log_z()
        return Answer(self.name, log_z, values)


def side_by_side(engine: Engine, rows: int, varying: Ints) -> SideBySide | None:
    """A junction tree that takes many rows at once in the engine's place, if that is worthwhile.

    It is not where tables are so large that this would cost memory and gain nothing. The tables of
    the `varying` factors will differ by row.
    """
    if not engine.takes_rows_together or engine.peak_bytes > _MOST_BYTES:
        return None
    share = rows / 2 if rows * engine.operations > _WORTH_THREADS else rows
    largest = min((size for size in _BATCH_SIZES if size >= share), default=_BATCH_SIZES[0])
    kept, key = engine.shared.setdefault("side by side", {}), (largest, varying.tobytes())
    if (batched := kept.get(key, engine)) is engine:
        batched = _planned(engine, largest, varying)
        if len(kept) >= _MOST_KEPT:
            kept.clear()
    if batched is not None and batched.frozen is not engine.frozen:
        batched = batched.with_graph(engine.frozen)
    kept[key] = batched
    return batched and SideBySide(batched)


def _planned(engine: Engine, largest: int, varying: Ints) -> JunctionTreeEngine | None:
    pruned, settings = engine.problem.pruned, engine.settings.beside(engine.plan_bytes)
    unsliced = PrunedGraph(engine.frozen, pruned.alive, np.zeros_like(pruned.sliced))
    order = None if pruned.sliced.any() else engine.elimination_order()
    problem = Problem(unsliced, settings, "auto", order)
    method = type(engine) if isinstance(engine, JunctionTreeEngine) else ShaferShenoy
    # The engine was planned with zeros for the varying tables, which it may have found cheap.
    in_turn = engine.operations + _PER_CELL * engine.frozen.cells[varying].sum()
    most_work = 2 * in_turn + settings.costs.row_overhead
    # Each batch reads the shared tables whole, so large ones are worth more rows in a layer.
    shared = _BATCH_SIZES[0] * engine.frozen.values.nbytes if len(varying) else 0
    room = np.clip(shared, _MOST_BYTES, 4 * _MOST_BYTES)
    for batch_size in _BATCH_SIZES[_BATCH_SIZES.index(largest) :]:
        batched = estimate(method, problem, batch_size, varying)
        if not isinstance(batched, JunctionTreeEngine):
            return None
        fits = batched.peak_bytes <= min(room, settings.memory_limit / 4)
        if fits and batched.operations / batch_size <= most_work:
            return batched
    return None
