"""What the page shows when a label of a window chain is clicked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from factorgraph import FactorGraph
from factorgraph.viz.explorer import Json
from factorgraph.viz.explorer.sheets import sheet
from factorgraph.viz.scene.window import Term, has_input, labels_of, offset_name, terms_of
from factorgraph.viz.scene.words import distinct


class Offsets:
    """For each label of a window chain, what each offset adds to its scores."""

    def __init__(self, graph: FactorGraph, summands: Sequence[Any]) -> None:
        """`summands` are what `linear_chain_window` kept of the terms that it summed."""
        self._graph, self._summands = graph, summands
        names = labels_of(graph)
        terms = terms_of(graph, [factor.id for factor in graph.factors]) if names else None
        self.positions = {} if terms is None else {name: k for k, name in enumerate(names, 1)}
        self._factors: dict[int, dict[int, Term]] = {k: {} for k in self.positions.values()}
        self.titles: dict[int, str] = {}  # by the factor's id
        for id, term in (terms or {}).items():
            self.titles[id] = (
                offset_name(*term.offsets) if len(term.offsets) == 1 else "all offsets"
            )
            self._factors[term.position][id] = term

    def of(self, name: Any) -> Json:
        """A row for each offset, and one for their sum."""
        graph, k = self._graph, self.positions[name]
        record, states = graph.attrs["window"], graph.variables[name].states
        tables = {id: graph.factor(id).log_table for id in self._factors[k]}
        total = sum(tables.values(), np.zeros(len(states)))
        scores, note = self._scores(k, tables, total)
        rows = []
        for d in sorted(record["offsets"]):
            is_dropped = record["form"] == "offsets" and not has_input(graph, k + d)
            cells = _numbers(scores[d]) if d in scores else ["0" * is_dropped] * len(states)
            rows.append([offset_name(d), self._guard(k + d), *cells])
        rows.append(["sum", "", *_numbers(total)])
        head = ["term", "reads", *distinct(states, 30)]
        return sheet(head, 2, rows, note, title="What each offset adds")

    def _scores(self, k: int, tables: dict[int, Any], total: Any) -> tuple[dict[int, Any], str]:
        """By offset, as far as they are known, and a word on them."""
        record = self._graph.attrs["window"]
        if record["form"] == "window":
            return {}, "One scorer reads the whole window, so no offset has a score of its own."
        indicator = f"1[1 ≤ {k} + d ≤ {record['length']}]"
        guard = f"Log scores. The guard {indicator} keeps or drops the term at offset d."
        if record["split"]:
            return {self._factors[k][id].offsets[0]: table for id, table in tables.items()}, guard
        kept = {
            term.offsets[0]: term.scores[k - 1 - term.first]
            for term in self._summands
            if 0 <= k - 1 - term.first < len(term.scores)
        }
        if self._summands and np.array_equal(sum(kept.values(), np.zeros_like(total)), total):
            return kept, guard
        return {}, f"{guard} This graph holds only their sum; build it with split=True to see each."

    def _guard(self, position: int) -> str:
        record = self._graph.attrs["window"]
        if 1 <= position <= record["length"]:
            return f"x{position}"
        if record["padded"]:
            return "start" if position < 1 else "end"
        return "zeros" if record["form"] == "window" else "dropped"


def _numbers(values: Any) -> list[str]:
    return [f"{x:z.3f}".replace("inf", "∞").replace("-", "\N{MINUS SIGN}") for x in values.tolist()]
