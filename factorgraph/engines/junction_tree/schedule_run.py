"""One query on the table interpreter: in slices, with its large steps shared among threads."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from factorgraph.engines.junction_tree.compiled_schedule import CompiledSchedule, Numbers
from factorgraph.engines.junction_tree.schedule import Placement
from factorgraph.engines.packed_tables import AppliedEvidence
from factorgraph.graph.evidence import NO_WEIGHTS
from factorgraph.kernels.conditionals import Conditionals
from factorgraph.kernels.contraction import interpreter
from factorgraph.kernels.contraction.collection import collect
from factorgraph.kernels.contraction.decode import all_to_logs, decode
from factorgraph.kernels.contraction.program import LOGS, ONES
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.semirings import LOG_SUM, MAX, SUM, extremes_of
from factorgraph.kernels.simplification.entry_rows import EntryRows
from factorgraph.util.arrays import Flags, Floats, Ints, offsets
from factorgraph.util.parallel import SLICE, in_threads
from factorgraph.util.progress import Progress

_STEP_OVERHEAD = 500  # operations


class _Part(NamedTuple):
    """Some of a step's blocks, and the row of the output where their results start."""

    start: int
    end: int
    row: int


def _cut(kept: int, summed: int, wanted: int) -> tuple[int, list[_Part]]:
    """Cut `kept` rows, each a sum of `summed` blocks, into about as many parts as wanted.

    With few rows, each sum is also cut into pieces, which get rows of their own. Returns how many.
    """
    pieces = min(summed, wanted // kept) if 2 * kept <= wanted else 1
    count = kept * pieces
    rows = range(count) if pieces > 1 else sorted({kept * p // wanted for p in range(wanted)})
    edges = [row * summed // pieces for row in [*rows, count]]
    return pieces, list(map(_Part, edges, edges[1:], rows))


class ScheduleRun:
    """One query's tables. Leaving its `with` block hands the workspace back."""

    def __init__(
        self,
        compiled: CompiledSchedule,
        numbers: Numbers,
        applied: AppliedEvidence,
        threads: int | None,
        maximises: Flags | None = None,
        placement: Placement | None = None,
    ) -> None:
        """Put the evidence in place. The steps marked in `maximises` will not sum."""
        self._compiled = compiled
        self._workspace = compiled.workspace(placement)
        self._memory = compiled.memory(self._workspace, numbers)
        self._scratch = self._workspace.scratch
        self._constants, self._threads = applied.constants, threads
        self._maximises = compiled.no_steps if maximises is None else maximises
        mode = MAX if self._maximises[0] else LOG_SUM
        interpreter.begin(
            self._memory, applied.starts, numbers.lows, applied.unary, applied.active, mode
        )

    def __enter__(self) -> ScheduleRun:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._compiled.keep(self._workspace)

    def execute(self, todo: Ints) -> None:
        compiled = self._compiled
        if compiled.brief:
            interpreter.run(compiled.program, self._memory, self._scratch, todo, self._maximises)
            return
        work, large = compiled.schedule.work[todo], compiled.large[todo]
        spent = (work + _STEP_OVERHEAD).cumsum() // SLICE
        cuts = (large[1:] | large[:-1] | (spent[1:] != spent[:-1])).nonzero()[0] + 1
        with Progress("inference", work.sum()) as progress:
            for start, end in zip([0, *cuts.tolist()], [*cuts.tolist(), len(todo)], strict=True):
                if large[start]:
                    self._share(int(todo[start]), progress)
                else:
                    interpreter.run(
                        compiled.program,
                        self._memory,
                        self._scratch,
                        todo[start:end],
                        self._maximises,
                    )
                    progress.advance(work[start:end].sum())

    def _share(self, s: int, progress: Progress) -> None:
        """Run one step in parts. The parts depend on its shape alone, so threads change no bit."""
        compiled, memory = self._compiled, self._memory
        program = compiled.program
        t = compiled.schedule.given + s
        work = compiled.schedule.work[s]
        kept, summed = int(program.steps[s]["kept"]), int(program.steps[s]["summed"])
        width = int(program.operands[program.steps[s]["first"]]["cells"])
        result = memory.arena[int(memory.tables[t]["address"]) :][: kept * width]
        mode = interpreter.prepare(program, memory, s, self._maximises[s])
        if (tiles := int(program.steps[s]["tiles"])) and mode != LOG_SUM:
            kept, summed, width = tiles, 1, 0  # each finds its own place in the result
        pieces, parts = _cut(kept, summed, compiled.parts(s))
        out = np.empty(len(result) * pieces) if pieces > 1 else result
        spare = [self._scratch]

        def contract(part: _Part) -> tuple[float, float]:
            try:
                scratch = spare.pop()
            except IndexError:
                scratch = compiled.scratch()
            extremes = interpreter.contract(
                program, memory, scratch, s, mode, part.start, part.end, out[part.row * width :]
            )
            spare.append(scratch)
            progress.advance(work / len(parts))
            return extremes

        lows, highs = zip(
            *in_threads(contract, parts, compiled.threads(self._threads)), strict=True
        )
        low, high = min(lows), max(highs)
        if pieces > 1:
            add = {SUM: np.add, LOG_SUM: np.logaddexp, MAX: np.maximum}[mode]
            result[:] = add.reduce(out.reshape(kept, pieces, width), axis=1).ravel()
            low, high = extremes_of(result, mode)
        interpreter.settle(memory, t, mode, low, high)

    def log_table(self, t: int) -> Floats:
        """The logs of a step's output."""
        address, cells, form, _, _, scale = self._memory.tables[t].item()
        values = self._memory.arena[address : address + cells]
        if form != LOGS:
            values = np.log(values, out=np.full(cells, -np.inf), where=values > 0)
        return values + float(scale)

    def log_z(self) -> float:
        """After the upward pass."""
        address, _, form, _, _, scale = self._memory.tables.item(self._compiled.schedule.total)
        z = self._memory.arena.item(address)
        if form != LOGS:
            z = math.log(z) if z > 0 else -math.inf
        return float(z + scale + self._constants.item(0))

    def collect(self, tables: Ints, targets: Ints, index: Ints, out: Floats) -> None:
        """Add these beliefs to `out`, unless the evidence contradicts a fixed variable."""
        weights = (self._constants > -np.inf).astype(np.float64)
        collect(self._memory, tables, targets, index, weights, out, 1)

    def decode(self, states: Ints, start: int = 0, regrets: Floats = NO_WEIGHTS) -> None:
        """See `kernels.contraction.decode`. Each row of `states` ends with a 0, for the batch."""
        compiled = self._compiled
        decode(compiled.program, self._memory, compiled.traceback, start, states, regrets)

    def conditionals(self, order: Ints, sizes: Ints) -> Conditionals:
        """What an upward pass leaves, if each step eliminates one variable of this order.

        They are in the graph's variables, of which `sizes` counts the states that are kept.
        """
        schedule, back, memory = self._compiled.schedule, self._compiled.traceback, self._memory
        tables = schedule.inputs.take(back.steps)
        tables = tables.where(memory.tables["form"][tables.items] != ONES)
        all_to_logs(memory, tables.items)
        ptr, places = back.scopes.where(back.scopes.items < len(order))  # without the batch's axis
        addresses, states = memory.tables["address"].copy(), offsets(sizes)
        graph = FlatGraph(states, np.zeros(states[-1]), ptr, order[places], addresses, memory.logs)
        variables, messages = order[back.frontal.items], schedule.given + back.steps
        no_lists = EntryRows(np.full(len(addresses), -1), np.empty(0, np.int64))
        return Conditionals(
            graph, variables, tables, messages, no_lists, schedule.factors, memory.arena
        )
