"""`explore`: a graph whose states can be clicked."""

from __future__ import annotations

import html
import importlib.util
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.graph.network import structure_of
from factorgraph.io.files import FilePath, write_text
from factorgraph.io.findings import saved_findings
from factorgraph.models.programs.program import Program
from factorgraph.util.checks import PATH, as_mapping
from factorgraph.viz.diagram import as_options
from factorgraph.viz.explorer.session import Session
from factorgraph.viz.programs import evidence_of, graph_of, is_program


def explore(
    graph: FactorGraph | Program,
    evidence: Mapping[Any, Any] | None = None,
    *,
    likelihoods: Mapping[Any, Any] | None = None,
    view: str | None = None,
    layout: str = "auto",
    direction: str | None = None,
    wrap: bool = True,
    labels: Mapping[Any, Any] | None = None,
    around: Any = None,
    depth: int = 1,
    engine: str = "auto",
    **options: Any,
) -> Explorer:
    """A picture in which a click observes a state. It is live in a notebook that has anywidget.

    Args:
        evidence, likelihoods: to start with, as for `infer`, beside a program's observations. With
            neither, it starts with any findings that were saved in the model's file.
        view: the one to start with; by default "network" for a Bayesian network or a program.
        layout, direction, wrap, labels, around, depth: as for `plot_graph`.
        engine, options: for `infer`, on every click. An exact engine's `work_limit` is 3e10 here.
            Where all marginals would pass a limit, it shows those that are in reach.

    Raises:
        ImpossibleEvidence: if the first evidence has no marginals to show.
    """
    model, graph = graph, graph_of(graph)
    if options.keys() & {"query", "observed"}:
        raise ModelError("the explorer shows every marginal, so it takes no query and no observed")
    if evidence is None and likelihoods is None:
        evidence, likelihoods = saved_findings(graph)
    is_directed = is_program(graph) or not structure_of(frozen_graph(graph)).flaw
    usual = "network" if is_directed else "factors"
    looks = as_options(
        view=usual if view is None else view,
        layout=layout,
        direction=direction,
        wrap=wrap,
        labels=labels,
        around=around,
        depth=depth,
        ghosts=True,
    )
    weights = as_mapping({} if likelihoods is None else likelihoods, "likelihoods")
    given = evidence_of(model, evidence), weights
    return Explorer(Session(graph, *given, looks, {"engine": engine, **options}))


class Explorer:
    """What `explore` returns. It shows the graph as it stood then."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def evidence(self) -> dict[Any, Any]:
        """As it stands in the display that was clicked last."""
        return self._session.translator.evidence(self._session.latest.findings)

    @property
    def likelihoods(self) -> dict[Any, Any]:
        """Those that were given, and that no click has replaced."""
        return self._session.translator.likelihoods(self._session.latest.findings)

    @property
    def posterior(self) -> Posterior:
        """The one that the bars show."""
        return self._session.latest.posterior

    def save(self, path: FilePath) -> None:
        """Write one HTML file that needs no network and no Python, with the present posterior."""
        PATH.check(path=path)
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ModelError(f"an explorer saves as .html, not {str(path)!r}")
        write_text(path, [self._session.saved_page(self._session.latest.answer)])

    def __repr__(self) -> str:
        return f"Explorer({self.posterior!r})"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if importlib.util.find_spec("anywidget"):
            data, metadata = self._widget._repr_mimebundle_(**options)
            return data | {"text/plain": repr(self)}, metadata
        page = html.escape(self._session.saved_page(self._session.latest.answer))
        frame = f'<iframe srcdoc="{page}" style="width: 100%; height: 620px; border: 0"></iframe>'
        advice = (
            "<p>To observe by clicking, <code>pip install anywidget</code> and restart Jupyter.</p>"
        )
        return {"text/html": frame + advice, "text/plain": repr(self)}

    @cached_property
    def _widget(self) -> Any:
        from factorgraph.viz.explorer.widget import widget_for

        return widget_for(self._session)


def session_of(explorer: Explorer) -> Session:
    """What answers an explorer's page, for a server of that page."""
    return explorer._session
