"""Answers the page's requests, whichever way they arrive. `page/protocol.d.ts` has their types."""

from __future__ import annotations

import dataclasses
import inspect
import json
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from factorgraph import (
    FactorGraph,
    FactorGraphError,
    ImpossibleEvidence,
    ModelError,
    Posterior,
    TooExpensive,
    compare,
    infer,
)
from factorgraph.comparing.compare import EVERY_ENGINE
from factorgraph.comparing.report import cells_of, notes_of
from factorgraph.errors import attempt, brief_conflict
from factorgraph.io.files import stem
from factorgraph.models.builders.window_chain import SUMMANDS
from factorgraph.util.checks import FLAG, is_count, one_of
from factorgraph.viz.diagram import VIEWS, Options, diagram
from factorgraph.viz.explorer import Json, document
from factorgraph.viz.explorer.answers import Answers
from factorgraph.viz.explorer.findings import Findings, Translator
from factorgraph.viz.explorer.lessons import ENGINES, MOST_PLAIN_CELLS, Lessons
from factorgraph.viz.explorer.offsets import Offsets
from factorgraph.viz.explorer.picture import Picture
from factorgraph.viz.explorer.sheets import sheet
from factorgraph.viz.explorer.tables import table_of, titles_of
from factorgraph.viz.scene.numbers import is_quantity, values_of
from factorgraph.viz.scene.words import distinct, shown
from factorgraph.viz.source import tikz
from factorgraph.viz.working.plain import as_plain

_MOST_CELLS, _MOST_SAVED_CELLS = 20_000, 4_000_000  # of one table, and of all in a saved page


class Shown(NamedTuple):
    """Some findings, their posterior, and what the page shows of that."""

    findings: Findings
    posterior: Posterior
    answer: Json


class Session:
    """One graph, as it stood at the start. Threads take turns.

    A reply depends on its request alone. Only `latest` changes: it is what some page asked for
    last, which a new page starts with and Python reads.
    """

    def __init__(
        self,
        graph: FactorGraph,
        evidence: Mapping[Any, Any],
        likelihoods: Mapping[Any, Any],
        looks: Options,
        options: Mapping[str, Any],
    ) -> None:
        self.title, self._looks, self._options = "model", looks, options
        self._graph = graph.copy()
        self._names = list(graph.variables)
        self._numbers = {name: i for i, name in enumerate(self._names)}
        self._factors = {factor.id: factor for factor in self._graph.factors}
        self._offsets = Offsets(self._graph, SUMMANDS.get(graph, ()))
        self._titles = titles_of(self._graph, self._offsets.titles)
        self._pictures: dict[str, Picture] = {}
        self._given = [*evidence, *likelihoods, *looks.around]
        self._picture(looks.view)
        self.translator = Translator(self._graph, evidence, likelihoods)
        self._answers = Answers(self._graph, self.translator, options)
        self.latest = self._shown(self.translator.first, marks_map=True)
        self._lessons: dict[Findings, Lessons] = {}
        self._plain = cache(partial(as_plain, self._graph, MOST_PLAIN_CELLS))
        self._turn = threading.RLock()

    @cached_property
    def most_bytes(self) -> int:
        """The longest request: one with a finding on every variable that lists all its states."""
        return 4096 + sum(24 + 9 * len(v.states) for v in self._graph.variables.values())

    def reply(self, request: Any) -> Json:
        """{"result": ...} or {"error": why}, for a request like {"ask": "table", "factor": 3}."""
        with self._turn:
            try:
                return {"result": self._handler(request)()}
            except ImpossibleEvidence as error:
                conflict = [self._numbers[name] for name in brief_conflict(error)]
                return {"error": f"{error}. Nothing has changed", "conflict": conflict}
            except TooExpensive as error:  # Its advice is for code, and slow to find.
                return {"error": error.args[0]}
            except FactorGraphError as error:
                return {"error": str(error)}

    def saved_page(self, answer: Json, view: str | None = None) -> str:
        """With the replies to all that needs no new inference."""
        most = max(1, min(_MOST_CELLS, _MOST_SAVED_CELLS // max(len(self._factors), 1)))
        with self._turn:
            saved = {
                "model": self._ask_model() | ({"view": view} if view else {}),
                "latest": answer,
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
        if "findings" in arguments:
            arguments["findings"] = self.translator.read(arguments["findings"])
        return lambda: handler(**arguments)

    # ---- the model

    def _ask_model(self) -> Json:
        labels = self._looks.labels or {}

        def variable(name: Any, text: str) -> Json:
            states = self._graph.variables[name].states
            values = values_of(states) if is_quantity(self._graph, name) else None
            return {
                "name": text,
                "label": shown(labels.get(name, "")),
                "states": distinct(states, 200),
                "numbers": None if values is None else values.tolist(),
            }

        return {
            "title": self.title,
            "stem": stem(self.title) or "model",
            "view": self._looks.view,
            "engine": self._options["engine"],
            "variables": list(map(variable, self._names, distinct(self._names, 200))),
            "factors": {
                id: {"title": self._titles[id], "scope": self._numbered(f.scope)}
                for id, f in self._factors.items()
            },
            "labels": self._labels(),
        }

    def _ask_picture(self, view: Any) -> Json:
        return self._picture(view).data()

    def _ask_table(self, factor: Any) -> Json:
        if not is_count(factor) or factor not in self._factors:
            raise ModelError(f"there is no factor {factor!r:.40}")
        return self._table(factor, _MOST_CELLS)

    def _ask_offsets(self, variable: Any) -> Json:
        if (name := self._name(variable)) not in self._offsets.positions:
            raise ModelError(f"{name!r} is no label of a window chain")
        return self._offsets.of(name)

    # ---- the model with findings

    def _ask_latest(self) -> Json:
        return self.latest.answer

    def _ask_answer(self, findings: Findings, marks: Any) -> Json:
        self.latest = self._shown(findings, marks)
        return self.latest.answer

    def _ask_step(self, findings: Findings, engine: Any, place: Any, view: Any) -> Json:
        """A page of a lesson. If the engine doesn't fit, the first that does takes its place.

        `place` is the page's number, or the variable whose marginal is wanted as {"variable": 3}.
        """
        if findings not in self._lessons:
            self._lessons = {findings: self._lessons_on(findings)}
        lessons = self._lessons[findings]
        fitting = [name for name in ENGINES if not lessons.obstacles[name]]
        reply = {"obstacles": lessons.obstacles}
        if not fitting:
            return reply | {"step": None}
        lesson = lessons.of(engine := engine if engine in fitting else fitting[0])
        if isinstance(place, dict):
            place = lesson.place_of(self._name(place.get("variable")))
        if not is_count(place):
            raise ModelError(f"there is no step {place!r:.40}")
        page = lesson.page(index := min(place, len(lesson) - 1))
        step = {"engine": engine, "index": index, "count": len(lesson), "title": page.title}
        step |= page.explanation._asdict()
        step |= {"source": self._numbered(page.source), "target": self._numbered(page.target)}
        step["arrows"] = self._picture(view).arrows(page.flow, lesson.in_play)
        return reply | {"step": step}

    def _ask_compare(self, findings: Findings) -> Json:
        options = {name: value for name, value in self._options.items() if name != "engine"}
        options |= self.translator.arguments(findings)
        with warnings.catch_warnings(action="ignore"):  # the report's notes tell the same
            report = compare(self._graph, engines=EVERY_ENGINE, **options)
        head, *rows = cells_of(report)
        return sheet(head, 1, rows, *notes_of(report, advice="")[::-1])  # The advice is for code.

    def _ask_file(self, findings: Findings, marks: Any, kind: Any, view: Any) -> str:
        one_of("evid", "tex", "html").check(kind=kind)
        one_of(*VIEWS).check(view=view)
        if kind == "evid":
            return self.translator.as_uai(findings)
        _, posterior, answer = self._shown(findings, marks)
        if kind == "html":
            return self.saved_page(answer, view)
        if isinstance(attempt(posterior.marginals), TooExpensive):
            raise ModelError("a TikZ picture needs all marginals at once; save an SVG")
        looks = dataclasses.replace(self._looks, view=view, mark_map=answer["best"] is not None)
        return tikz.source(diagram(self._graph, posterior, looks, tikz.MEDIUM))

    # ---- their parts

    def _shown(self, findings: Findings, marks_map: Any) -> Shown:
        FLAG.check(marks=marks_map)
        posterior = self._answers.posterior(findings)
        answer = self._answers.of(posterior, bool(marks_map))
        return Shown(findings, posterior, answer | {"findings": findings, "marks": marks_map})

    def _lessons_on(self, findings: Findings) -> Lessons:
        given = {**self.translator.arguments(findings), **self._answers.options}
        return Lessons(self._plain, self._titles, partial(infer, **given))

    def _picture(self, view: Any) -> Picture:
        one_of(*VIEWS).check(view=view)
        if view not in self._pictures:
            looks = dataclasses.replace(self._looks, view=view)
            self._pictures[view] = Picture(self._graph, looks, self._given)
        return self._pictures[view]

    def _table(self, id: int, most: int) -> Json:
        table = table_of(self._graph, self._factors[id], most)
        return table | {"asLogs": True} if self._offsets.positions else table

    def _labels(self) -> list[int]:
        return self._numbered(self._offsets.positions)

    def _numbered(self, names: Any) -> list[int]:
        """Helper variables have no number."""
        return [self._numbers[name] for name in names if name in self._numbers]

    def _name(self, variable: Any) -> Any:
        if not is_count(variable) or variable >= len(self._names):
            raise ModelError(f"there is no variable {variable!r:.40}")
        return self._names[variable]
