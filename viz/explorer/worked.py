"""One message or marginal as a sum that can be checked by hand.

The result is always the engine's own. Its working is shown only if it gives that result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from factorgraph import Step
from factorgraph.util.arrays import Floats
from factorgraph.viz.explorer import Json
from factorgraph.viz.explorer.sheets import sheet
from factorgraph.viz.scene.words import distinct, listed
from factorgraph.viz.working.lines import Line
from factorgraph.viz.working.tables import Scope, Tables, Term, cells_of, product

MOST_PLAIN_CELLS = 2**12
"""A gate or a constraint with no more cells is stepped through as its table."""

MOST_ROWS = 100
_MOST_WITH_ZEROS = 24  # rows
_MOST_FIXED = 12  # variables that a term's description names


class Explanation(NamedTuple):
    text: str
    terms: Sequence[Json] = ()
    sheets: Sequence[Json] = ()


class _Arithmetic(NamedTuple):
    """A line's terms, their product on its scope, and that summed down. All are logs."""

    columns: list[Floats]
    product: Floats
    sums: Floats


class Worked:
    """For the `steps` of one trace. `titles` are those of the factors, by id."""

    def __init__(self, tables: Tables, steps: Sequence[Step], titles: Mapping[int, str]) -> None:
        self._tables, self._steps, self._titles = tables, steps, titles
        factors = (f for f in tables.graph.factors if f.kind != "dense" and tables.free(f.scope))
        self._wide = {f.id: {*f.scope} for f in factors if cells_of(f) > MOST_PLAIN_CELLS}

    def message(self, i: int) -> Floats:
        """The logs of step i's table, scaled to sum to 1 on the states that are left."""
        return _scaled(self._tables.logs_of(self._steps[i].table))

    def total(self, line: Line) -> float:
        """The log of the sum of its whole product, or NaN if that is too large to work out."""
        return _total(found.sums) if (found := self._arithmetic(line)) else np.nan

    def explain(self, line: Line, result: Floats, symbol: str) -> Explanation:
        """`result` sums to 1, and `symbol` is the heading of its column."""
        found, outcome = self._arithmetic(line), {symbol: result} if line.kept else {}
        if found is None or not _gives(found.sums, result) or self._hides_helpers(line):
            sheets = [self._sheet("The result", line.kept, outcome)] if line.kept else []
            is_whole = found is None and len(line.kept) == 1
            return Explanation(self._why_not(line, found), self._terms(line) * is_whole, sheets)
        terms, total = self._terms(line), _total(found.sums)
        columns = {term["symbol"]: x for term, x in zip(terms, found.columns, strict=True)}
        columns["product"] = found.product
        acts = ["Multiply these tables" if terms else "Nothing has come in, so start from ones"]
        if line.summed:
            sheets = [
                self._sheet("The product", line.scope, columns),
                self._sheet("The sum", line.kept, {"sum": found.sums} | outcome, total),
            ]
            acts.append(f"sum out {listed(line.summed, 400)}")
        else:
            sheets = [self._sheet("The product", line.scope, columns | outcome, total)]
        acts.append("divide by the total." if line.kept else "keep that number, a factor of Z.")
        return Explanation(", then ".join(acts), terms, sheets)

    def about(self, term: Term) -> str:
        if term.kind == "likelihoods":
            return f"the likelihoods of {listed([term.key])}"
        if term.divides:
            return "what this clique sent, since that has come back within the message before"
        if term.kind == "message":
            return f"the message from {listed(self._steps[term.key].source, 400)}"
        fixed = [x for x in self._tables.graph.factor(term.key).scope if x not in term.scope]
        at = [f"{listed([name])} = {self._labels(name)[0]}" for name in fixed[:_MOST_FIXED]]
        at += ["…"] * (len(fixed) > _MOST_FIXED)
        return self._titles[term.key] + f", at {', '.join(at)}" * bool(at)

    def _arithmetic(self, line: Line) -> _Arithmetic | None:
        tables = self._tables
        if (columns := tables.columns(line.terms, line.scope, self.message)) is None:
            return None
        whole = product(line.terms, columns, tables.shape(line.scope))
        sums = np.logaddexp.reduce(whole.reshape(*tables.shape(line.kept), -1), axis=-1)
        return _Arithmetic(columns, whole, np.asarray(sums))

    def _hides_helpers(self, line: Line) -> bool:
        """Any working gives a table on no variable, so that of helpers must be told apart."""
        return not line.kept and self._gate(line, near_only=True) is not None

    def _gate(self, line: Line, near_only: bool) -> int | None:
        """The id of a wide factor: if possible, one that shares a variable with the line."""
        near = (id for id, scope in self._wide.items() if not scope.isdisjoint(line.scope))
        return next(near, None if near_only else next(iter(self._wide), None))

    def _why_not(self, line: Line, found: _Arithmetic | None) -> str:
        if (gate := self._gate(line, near_only=found is None)) is not None:
            ending = "Below is the result, summed down to the model's own variables."
            return (
                f"This runs inside {self._titles[gate]}. That is too wide for a table, so the "
                "engine reads it one variable at a time, through helper variables. "
            ) + (ending if line.kept else "This message is about those alone.")
        if found is None:
            return "This product has too many cells to show. Below is its result."
        return "Its terms span too wide a range to be shown one by one. Below is its result."

    def _terms(self, line: Line) -> list[Json]:
        """Each has a `symbol` for its column, and the `factor` or the `page` that it comes from."""
        terms, counts = [], Counter[str]()
        for term in line.terms:
            counts[term.kind] += 1
            origin: Json = {"symbol": f"w{counts[term.kind]}", "page": 0}
            if term.kind == "message":
                origin = {"symbol": f"{'÷ ' * term.divides}m{term.key + 1}", "page": term.key + 1}
            elif term.kind == "factor":
                origin = {"symbol": f"f{counts[term.kind]}", "factor": term.key}
            terms.append(origin | {"text": self.about(term)})
        return terms

    def _labels(self, name: Any) -> list[str]:
        labels = distinct(self._tables.graph.variables[name].states, 60)
        return [labels[state] for state in self._tables.left[name]]

    def _sheet(
        self, title: str, scope: Scope, columns: dict[str, Floats], total: float | None = None
    ) -> Json:
        """A row for each joint state. Of many, those that end in zero are left out.

        With a `total`, the last two columns are before and after the division by it.
        """
        shape, last = self._tables.shape(scope), list(columns.values())[-1].ravel()
        kept = np.flatnonzero((last > -np.inf) | (last.size <= _MOST_WITH_ZEROS))
        notes = [f"{last.size - len(kept):,} rows of 0 are left out."] * (len(kept) < last.size)
        if len(kept) > MOST_ROWS:
            notes.append(f"These are the first {MOST_ROWS} of {len(kept):,} rows.")
        labels = list(map(self._labels, scope))
        cells = (np.unravel_index(i, shape) for i in kept[:MOST_ROWS])
        rows: list[list[Any]] = [
            [*map(list.__getitem__, labels, cell), *(x[cell] for x in columns.values())]
            for cell in cells
        ]
        if total is not None and scope:
            rows.append(["total", *[""] * (len(scope) + len(columns) - 3), total, 0.0])
        return sheet([*distinct(scope, 60), *columns], len(scope), rows, *notes, title=title)


def _total(logs: Floats) -> float:
    return float(np.logaddexp.reduce(logs, axis=None))


def _scaled(logs: Floats) -> Floats:
    return np.asarray(logs - total) if (total := _total(logs)) > -np.inf else logs


def _gives(sums: Floats, result: Floats) -> bool:
    is_possible = _total(sums) > -np.inf
    return is_possible and np.allclose(np.exp(_scaled(sums)), np.exp(result), 1e-6, 1e-300)
