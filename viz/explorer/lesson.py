"""An engine's run as pages: the findings, each message, each marginal, and log Z."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from factorgraph import Posterior, Step
from factorgraph.viz.explorer.sheets import sheet
from factorgraph.viz.explorer.worked import MOST_ROWS, Explanation, Worked
from factorgraph.viz.scene.messages import in_play, title
from factorgraph.viz.scene.words import listed
from factorgraph.viz.working.lines import Line, Lines
from factorgraph.viz.working.plain import Plain
from factorgraph.viz.working.tables import Scope, Tables


class Page(NamedTuple):
    """The picture marks its `source` and its `target`, and has arrows for the steps in `flow`."""

    title: str
    explanation: Explanation
    source: Scope = ()
    target: Scope = ()
    flow: Sequence[Step] = ()


class Lesson:
    """Page 0 has the findings, and page i the trace's message number i, counting from 1."""

    def __init__(self, plain: Plain, posterior: Posterior, titles: Mapping[int, str]) -> None:
        """The posterior is of a named engine, on the plain graph."""
        self._posterior, self.steps = posterior, posterior.trace()
        self.in_play = in_play(self.steps)
        self._tables = Tables(posterior)
        self._lines = Lines(self._tables, self.steps)
        self._worked = Worked(plain, self._tables, self.steps, titles)
        self._names = [name for name in plain.graph.variables if name not in plain.helpers]
        self._marginals = self._tables.free(self._names)
        if self._tables.method.one_at_a_time:  # A pass gives only the marginal of the last to go.
            lasts = {step.source[0] for step in self.steps if not step.target}
            self._marginals = tuple(name for name in self._marginals if name in lasts)

    def __len__(self) -> int:
        return len(self.steps) + len(self._marginals) + 2

    def place_of(self, name: Any) -> int:
        """The page of its marginal; or that of the findings, if those have decided it."""
        return 1 + len(self.steps) + self._marginals.index(name) if name in self._marginals else 0

    def page(self, index: int) -> Page:
        if index == 0:
            return self._findings()
        if index <= len(self.steps):
            return self._message(index - 1)
        if index < len(self) - 1:
            return self._marginal(self._marginals[index - 1 - len(self.steps)])
        return self._log_z()

    def _findings(self) -> Page:
        tables, rows = self._tables, {}
        weighted = {term.key for term in tables.terms if term.kind == "likelihoods"}
        for name in self._names:
            v, left, allowed = tables.graph.variables[name], tables.left[name], tables.allowed[name]
            causes = {
                "the finding": len(allowed) < len(v.states),
                "zeros in the tables": len(left) < len(allowed),
                "likelihoods, which are one more table": name in weighted,
            }
            if why := "; ".join(cause for cause, holds in causes.items() if holds):
                rows[name] = [listed([name]), listed([v.states[s] for s in left], 400), why]
        if not rows:
            text = "There are no findings, so every table takes part as it is."
            return Page("The findings", Explanation(text))
        text = (
            "Each table keeps only the cells of the states that are left. A variable with one "
            "state left then drops out, and neither sends nor gets a message."
        )
        sheets = [sheet(["variable", "states left", "by"], 1, rows.values())]
        return Page("The findings", Explanation(text, (), sheets), tuple(rows))

    def _message(self, i: int) -> Page:
        step, line = self.steps[i], self._lines.messages[i]
        heading = f"Message m{i + 1}: {title(step)}".replace("\n", " ")
        explanation = self._worked.explain(line, self._worked.message(i), f"m{i + 1}")
        if step.kind == "eliminate":
            return Page(heading, explanation, step.source[:1], step.table.scope, [step])
        return Page(heading, explanation, step.source, step.target, [step])

    def _marginal(self, name: Any) -> Page:
        line = self._lines.belief(self._lines.homes[name], (name,))
        marginal = self._posterior.marginal(name)
        explanation = self._worked.explain(line, self._tables.logs_of(marginal), "probability")
        arrived = [self.steps[t.key] for t in line.terms if t.kind == "message"]
        flow = [Step("marginal", line.node, (name,), marginal)] if line.summed else arrived
        return Page(f"The marginal of {listed([name])}", explanation, (), (name,), flow)

    def _log_z(self) -> Page:
        lines, worked, log_z = self._lines, self._worked, self._posterior.log_z()
        parts = [(f"the total of m{i + 1}", lines.messages[i]) for i in lines.inward]
        parts += [(f"the total at {listed(line.node, 400)}", line) for line in lines.roots]
        parts += [(worked.about(term), Line((), [term], ())) for term in lines.constants]
        totals = [worked.total(line) for _, line in parts] if len(parts) <= MOST_ROWS else []
        rows: list[list[Any]] = [[text, x] for (text, _), x in zip(parts, totals, strict=False)]
        note = ""
        if not math.isclose(sum(totals), log_z, rel_tol=1e-9, abs_tol=1e-6):
            rows, note = [], "Those numbers are too many, or too large, to be listed."
        rows += [["Z, their product", log_z], ["log Z", f"{log_z:z.6f}"]]
        text = (
            "Z is the weight of all that agrees with the findings. It is the product of the totals "
            "that the messages were divided by on their way in, of the total where they end, and "
            "of any table that the findings cut down to one number."
        )
        return Page("Z and log Z", Explanation(text, (), [sheet(["", "value"], 1, rows, note)]))
