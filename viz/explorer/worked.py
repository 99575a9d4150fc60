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
from factorgraph.viz.working.plain import Plain
from factorgraph.viz.working.tables import Scope, Tables, Term, product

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
    """For the `steps` of one trace on the `plain` graph. `titles` are those of its origins."""

    def __init__(
        self, plain: Plain, tables: Tables, steps: Sequence[Step], titles: Mapping[int, str]
    ) -> None:
        self._plain, self._tables, self._steps, self._titles = plain, tables, steps, titles

    def message(self, i: int) -> Floats:
        """The logs of step i's table, scaled to sum to 1 on the states that are left."""
        return _scaled(self._tables.logs_of(self._steps[i].table))

    def total(self, line: Line) -> float:
        """The log of the sum of its whole product, or NaN if that is too large to work out."""
        return _total(found.sums) if (found := self._arithmetic(line)) else np.nan

    def explain(self, line: Line, result: Floats, symbol: str) -> Explanation:
        """`result` sums to 1, and `symbol` is the heading of its column."""
        found, outcome = self._arithmetic(line), {symbol: result} if line.kept else {}
        if found is None or not _gives(found.sums, result):
            why = "Its terms span too wide a range" if found else "Its product has too many cells"
            sheets = [self._sheet("The result", line.kept, outcome)] if line.kept else []
            return Explanation(f"{why} to be shown row by row.", self._terms(line), sheets)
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
        return Explanation(self._inside(line) + ", then ".join(acts), terms, sheets)

    def about(self, term: Term) -> str:
        if term.kind == "likelihoods":
            return f"the likelihoods of {listed([term.key])}"
        if term.divides:
            return "what this clique sent, since that has come back within the message before"
        if term.kind == "message":
            step = self._steps[term.key]
            node = "the factor on " * (step.kind == "factor-to-variable") + listed(step.source, 400)
            return f"the message from {node}"
        scope = self._plain.graph.factor(term.key).scope
        title = self._titles[self._plain.origins[term.key]]
        if term.key in self._plain.pieces:
            title = f"the piece on {listed(scope, 400)} of {title}"
        fixed = [name for name in scope if name not in term.scope]
        at = [f"{listed([name])} = {self._labels(name)[0]}" for name in fixed[:_MOST_FIXED]]
        at += ["…"] * (len(fixed) > _MOST_FIXED)
        return title + f", at {', '.join(at)}" * bool(at)

    def _arithmetic(self, line: Line) -> _Arithmetic | None:
        tables = self._tables
        if (columns := tables.columns(line.terms, line.scope, self.message)) is None:
            return None
        whole = product(line.terms, columns, tables.shape(line.scope))
        sums = np.logaddexp.reduce(whole.reshape(*tables.shape(line.kept), -1), axis=-1)
        return _Arithmetic(columns, whole, np.asarray(sums))

    def _inside(self, line: Line) -> str:
        """A word on the wide factor whose pieces or helpers it is about, if there is one."""
        plain, own = self._plain, {term.key for term in line.terms if term.kind == "factor"}
        helpers = plain.helpers.keys() & line.scope
        origins = [plain.origins[id] for id in own & plain.pieces] + [
            plain.helpers[x] for x in helpers
        ]
        if not origins:
            return ""
        text = f"This runs inside {self._titles[min(origins)]}, which is too wide for one table. "
        return text + "A helper variable carries what its pieces have read so far. " * bool(helpers)

    def _terms(self, line: Line) -> list[Json]:
        """Each has a `symbol` for its column, and the `factor` or the `page` that it comes from."""
        terms, counts = [], Counter[str]()
        for term in line.terms:
            counts[term.kind] += 1
            origin: Json = {"symbol": f"w{counts[term.kind]}", "page": 0}
            if term.kind == "message":
                origin = {"symbol": f"{'÷ ' * term.divides}m{term.key + 1}", "page": term.key + 1}
            elif term.kind == "factor":
                origin = {
                    "symbol": f"f{counts[term.kind]}",
                    "factor": self._plain.origins[term.key],
                }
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
