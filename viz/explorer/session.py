"""Answers the page's requests, whichever way they arrive. `page/protocol.d.ts` has their types."""

from __future__ import annotations

import dataclasses
import inspect
import json
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from factorgraph import FactorGraph, FactorGraphError, ImpossibleEvidence, ModelError, Step, compare
from factorgraph.comparing.report import cells_of, notes_of
from factorgraph.engines import ENGINES
from factorgraph.engines.catalogue import names_that_can
from factorgraph.errors import brief_conflict
from factorgraph.models.builders.window_chain import SUMMANDS
from factorgraph.util.checks import FLAG, as_mapping, is_count, one_of
from factorgraph.viz.diagram import VIEWS, Options, diagram
from factorgraph.viz.explorer import Json, document
from factorgraph.viz.explorer.findings import Findings
from factorgraph.viz.explorer.picture import Picture
from factorgraph.viz.explorer.tables import Offsets, table_of, title_of
from factorgraph.viz.scene import messages
from factorgraph.viz.scene.words import distinct, listed, shown
from factorgraph.viz.source import tikz

T = TypeVar("T")

_MOST_CELLS, _MOST_SAVED_CELLS = 20_000, 4_000_000  # of one table, and of all in a saved page
_MOST_TRACED_BYTES = 2**29
_LEAST_WORK = 2e9  # that each engine may do in a comparison: a second or two


class Session:
    """One graph, as it stood at the start, and the evidence so far. Threads take turns."""

    def __init__(
        self,
        graph: FactorGraph,
        evidence: Any,
        likelihoods: Any,
        looks: Options,
        options: Mapping[str, Any],
    ) -> None:
        self.title, self._looks = "model", looks
        self._graph = graph.copy()
        self._variables = list(self._graph.variables.values())
        self._numbers = {name: i for i, name in enumerate(graph.variables)}
        self._factors = {factor.id: factor for factor in self._graph.factors}
        self._offsets = Offsets(self._graph, SUMMANDS.get(graph, ()))
        self._pictures = {looks.view: Picture(self._graph, looks)}
        self.findings = Findings(
            self._graph,
            as_mapping({} if evidence is None else evidence, "evidence"),
            as_mapping({} if likelihoods is None else likelihoods, "likelihoods"),
            options,
        )
        self._trace: tuple[Any, list[Step]] = None, []  # what it is of, and the steps
        self._turn = threading.RLock()

    def reply(self, request: Any) -> Json:
        """{"result": ...} or {"error": why}, for a request like {"ask": "table", "factor": 3}."""
        try:
            with self._turn:
                return {"result": self._handler(request)()}
        except ImpossibleEvidence as error:
            conflict = [self._numbers[name] for name in brief_conflict(error)]
            return {"error": f"{error}. Nothing has changed", "conflict": conflict}
        except FactorGraphError as error:
            return {"error": str(error)}

    def saved_page(self, view: str | None = None) -> str:
        """With the replies to all that needs no new inference."""
        most = max(1, min(_MOST_CELLS, _MOST_SAVED_CELLS // max(len(self._factors), 1)))
        with self._turn:
            saved = {
                "model": self._ask_model() | ({"view": view} if view else {}),
                "answer": self._ask_answer(),
                **{f"picture {view}": self._ask_picture(view) for view in VIEWS},
                **{f"table {id}": self._table(id, most) for id in self._factors},
                **{f"offsets {v}": self._ask_offsets(v) for v in self._labels()},
            }
        return document.page(self.title, saved)

    def _handler(self, request: Any) -> Callable[[], Any]:
        arguments = dict(request) if isinstance(request, dict) else {}
        handler = getattr(self, f"_ask_{arguments.pop('ask', None)}", None)
        if handler is None or arguments.keys() != inspect.signature(handler).parameters.keys():
            raise ModelError(f"the explorer has no such request: {json.dumps(request):.80}")
        return lambda: handler(**arguments)

    def _ask_model(self) -> Json:
        names, labels = distinct(list(self._numbers), 200), self._looks.labels or {}
        return {
            "title": self.title,
            "view": self._looks.view,
            "variables": [
                {
                    "name": name,
                    "label": shown(labels.get(v.name, "")),
                    "states": distinct(v.states, 200),
                }
                for name, v in zip(names, self._variables, strict=True)
            ],
            "factors": {
                id: {
                    "title": title_of(f, self._offsets),
                    "scope": [self._numbers[name] for name in f.scope],
                }
                for id, f in self._factors.items()
            },
            "labels": self._labels(),
            "engines": names_that_can("trace"),
        }

    def _ask_picture(self, view: Any) -> Json:
        return self._picture(view).data()

    def _ask_answer(self) -> Json:
        return self.findings.answer

    def _ask_observe(self, variable: Any, state: Any) -> Json:
        v = _item(self._variables, variable, "variable")
        if state is not None:
            _item(v.states, state, "state")
        self.findings.observe(v.name, state)
        return self.findings.answer

    def _ask_clear(self) -> Json:
        self.findings.clear()
        return self.findings.answer

    def _ask_mark(self, on: Any) -> Json:
        FLAG.check(on=on)
        self.findings.mark_map(bool(on))
        return self.findings.answer

    def _ask_table(self, factor: Any) -> Json:
        if not is_count(factor) or factor not in self._factors:
            raise ModelError(f"there is no factor {factor!r:.40}")
        return self._table(factor, _MOST_CELLS)

    def _ask_offsets(self, variable: Any) -> Json:
        name = _item(self._variables, variable, "variable").name
        if name not in self._offsets.positions:
            raise ModelError(f"{name!r} is no label of a window chain")
        return self._offsets.of(name)

    def _ask_step(self, engine: Any, index: Any, view: Any) -> Json:
        """An index past the end gives the last step."""
        steps = self._steps(engine)
        if not steps or not is_count(index):
            return {"count": len(steps), "step": None}
        step = steps[index := min(index, len(steps) - 1)]
        source = step.source[:1] if step.kind == "eliminate" else step.source
        cells = messages.largest_cells(step)
        described = {
            "index": index,
            "title": messages.title(step).replace("\n", " "),
            "source": [self._numbers[name] for name in source],
            "target": [self._numbers[name] for name in step.target],
            "scope": listed(step.table.scope, 400),
            "cells": [[cell.label, cell.value] for cell in cells],
            "rest": messages.cells_left_out(step),
            "arrows": self._picture(view).arrows(step, messages.in_play(steps)),
        }
        return {"count": len(steps), "step": described}

    def _ask_compare(self) -> Json:
        findings = self.findings
        limit = max(_LEAST_WORK, 4.0 * findings.posterior.plan.operations)
        options = {"work_limit": limit, **findings.options, "engines": list(ENGINES)}
        del options["engine"]
        with warnings.catch_warnings(action="ignore"):  # the report's notes tell the same
            report = compare(
                self._graph, findings.evidence, likelihoods=findings.likelihoods, **options
            )
        head, *rows = cells_of(report)
        ran = [cells for cells, row in zip(rows, report.rows, strict=True) if not row.skipped]
        return {"head": head, "rows": ran, "notes": notes_of(report)[::-1]}

    def _ask_file(self, kind: Any, view: Any) -> str:
        one_of("evid", "tex", "html").check(kind=kind)
        one_of(*VIEWS).check(view=view)
        if kind == "evid":
            return self.findings.as_uai()
        if kind == "html":
            return self.saved_page(view)
        marks_map = self.findings.answer["best"] is not None
        looks = dataclasses.replace(self._looks, view=view, mark_map=marks_map)
        return tikz.source(diagram(self._graph, self.findings.posterior, looks, tikz.MEDIUM))

    def _picture(self, view: Any) -> Picture:
        one_of(*VIEWS).check(view=view)
        if view not in self._pictures:
            self._pictures[view] = Picture(self._graph, dataclasses.replace(self._looks, view=view))
        return self._pictures[view]

    def _table(self, id: int, most: int) -> Json:
        table = table_of(self._factors[id], most)
        return table | {"asLogs": True} if self._offsets.positions else table

    def _labels(self) -> list[int]:
        return [self._numbers[name] for name in self._offsets.positions]

    def _steps(self, engine: Any) -> list[Step]:
        one_of(*names_that_can("trace")).check(engine=engine)
        subject = engine, self.findings.posterior
        if self._trace[0] != subject:
            with warnings.catch_warnings(action="ignore"):  # of options that this engine lacks
                posterior = self.findings.infer(engine=engine)
            if posterior.plan.peak_bytes > _MOST_TRACED_BYTES:
                raise ModelError(f"the messages of {engine} are too large to step through")
            self._trace = subject, posterior.trace()
        return self._trace[1]


def _item(items: Sequence[T], index: Any, what: str) -> T:
    if not is_count(index) or index >= len(items):
        raise ModelError(f"there is no {what} {index!r:.40}")
    item: T = items[index]
    return item
