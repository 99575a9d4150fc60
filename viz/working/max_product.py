"""Max-product along the inward half of a trace, and then the way back that picks the states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from factorgraph import ModelError, Step
from factorgraph.util.arrays import Floats
from factorgraph.viz.working.lines import Line, Lines
from factorgraph.viz.working.tables import MOST_CELLS, Tables, product


def max_product(tables: Tables, steps: Sequence[Step], best: Mapping[Any, Any]) -> list[Step]:
    """The inward steps with maxima in the place of sums, and then "decode" steps.

    Such a step has the states of its `source` fixed, and picks those of its `target` by the largest
    cell of its table. Where cells tie, it goes on with the states of `best`, the engine's own MAP.
    """
    lines = Lines(tables, steps)
    sent: dict[int, Floats] = {}
    variables = tables.graph.variables

    def scores(line: Line) -> Floats:
        if (columns := tables.columns(line.terms, line.scope, sent.__getitem__)) is None:
            raise ModelError(f"a table of more than {MOST_CELLS:,} cells is too large to animate")
        return product(line.terms, columns, tables.shape(line.scope))

    def place(name: Any) -> int:
        return int(tables.left[name].searchsorted(variables[name].states.index(best[name])))

    result = []
    for i in lines.inward:
        line = lines.messages[i]
        sent[i] = scores(line).reshape(*tables.shape(line.kept), -1).max(axis=-1)
        result.append(steps[i]._replace(table=tables.table_of(line.kept, sent[i])))
    for line in (*lines.roots, *(lines.messages[i] for i in reversed(lines.inward))):
        if line.summed:
            table = tables.table_of(line.summed, scores(line)[tuple(map(place, line.kept))])
            result.append(Step("decode", line.kept, line.summed, table))
    return result
