"""What an animation shows: its steps, the words for each, and the stage that they are drawn on."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from factorgraph import FactorGraph, ModelError, Posterior, Step, TooExpensive, infer
from factorgraph.engines.catalogue import engine_named, names_that_can
from factorgraph.engines.messages.loopy import Loopy
from factorgraph.errors import attempt, warn
from factorgraph.graph.log_table import ONE
from factorgraph.inference.posterior import inquiry_of
from factorgraph.viz.diagram import Options
from factorgraph.viz.plots.animation_stages import (
    Elimination,
    Messages,
    Passes,
    Setting,
    Stage,
    Sweeps,
)
from factorgraph.viz.scene.messages import relabelled, title
from factorgraph.viz.scene.words import number
from factorgraph.viz.working.max_product import max_product
from factorgraph.viz.working.plain import as_plain, wider_than
from factorgraph.viz.working.sweeps import Sweep, sweeps
from factorgraph.viz.working.tables import Tables

_MOST_CELLS = 10**6
_EXACT_WORK = 1e8  # operations, for the exact answer that loopy's is held against
_WITHIN = "\n(at a wide factor, which is split\non helper variables that are not shown)"
_STAGES: dict[str, Any] = {"eliminate": Elimination, "collect": Passes}
"""By the kind of the first step. The other kinds are messages on the graph itself."""


class Script(NamedTuple):
    """`captions` has some lines for each step."""

    engine: str
    setting: Setting
    stage: Stage
    steps: list[Step]
    captions: list[str]


def script_of(
    graph: FactorGraph,
    evidence: Mapping[Any, Any],
    looks: Options,
    decodes: bool,
    options: Mapping[str, Any],
) -> Script:
    """With `decodes` it is of max-product. `options` are those of `infer`, with the engine."""
    if options["engine"] == Loopy.name:
        return _of_loopy(graph, evidence, looks, decodes, options)
    if decodes and (wide := wider_than(_MOST_CELLS, graph)):
        raise ModelError(f"{wide[0]!r} is too wide a factor to animate max-product through")
    plain = as_plain(graph, _MOST_CELLS).graph if decodes else graph
    is_placed = bool(looks.pos) or looks.layout != "auto"
    engine = options["engine"]
    if engine == "auto":
        engine = infer(plain, evidence, **options).engine
        engine = engine if engine in names_that_can("trace") else "hugin"
        if engine_named(engine).uses_order and (decodes or is_placed):
            engine = "elimination"  # It is drawn on the graph, and not on a junction tree.
    posterior = infer(plain, evidence, **{**options, "engine": engine})
    steps = posterior.trace()
    if any(np.prod(step.table.shape) > _MOST_CELLS for step in steps):
        raise ModelError(f"a message of more than {_MOST_CELLS:,} cells is too large to animate")
    setting = Setting(graph, looks, posterior.evidence, posterior.map() if decodes else None)
    if setting.best is not None:
        steps = max_product(Tables(posterior), steps, setting.best)
    verb = "max out" if decodes else "sum out"
    captions = [title(relabelled(step, setting.labels), looks.math, verb) for step in steps]
    split = _split_variables(posterior) if engine_named(engine).uses_order else set()
    for i, step in enumerate(steps):
        captions[i] += _WITHIN * (not split.isdisjoint(step.source))
    if steps:
        captions[-1] += f"\n{_outcome(posterior, setting)}"
    kind = _STAGES.get(steps[0].kind, Messages) if steps else Messages
    if kind is Passes and is_placed:
        warn(f"layout= and pos= make no difference to {engine}, which has a junction tree")
    return Script(engine, setting, kind(setting, steps), steps, captions)


def _split_variables(posterior: Posterior) -> set[Any]:
    """Those that share a table with a helper variable, in the graph that the engine reads."""
    frozen = inquiry_of(posterior).planner.form.frozen
    scopes = map(frozen.scopes.row, range(frozen.scopes.size))
    return {name for x in scopes if len(named := frozen.named(x)) < len(x) for name in named}


def _outcome(posterior: Posterior, setting: Setting) -> str:
    if setting.best is None:
        return f"log Z = {posterior.log_z():z.6f}"
    return f"log score = {posterior.map().log_score:z.6f}"


def _of_loopy(
    graph: FactorGraph,
    evidence: Mapping[Any, Any],
    looks: Options,
    decodes: bool,
    options: Mapping[str, Any],
) -> Script:
    """A step's `source` moved most in that sweep, and its table is that variable's belief."""
    run = partial(infer, graph, evidence, **options)
    setting = Setting(graph, looks, run().evidence, {} if decodes else None)
    if not graph.variables:
        raise ModelError("there are no variables to draw")
    most = options.get("max_sweeps", Loopy.Options.max_sweeps)
    found = sweeps(lambda count: run(max_sweeps=count), most, decodes)
    exact = infer(graph, evidence, likelihoods=options.get("likelihoods"), work_limit=_EXACT_WORK)
    answer = attempt(exact.map if decodes else exact.marginals)
    truth = None if isinstance(answer, TooExpensive) else answer
    steps = [_as_step(sweep, decodes) for sweep in found]
    captions = [_about(sweep, setting, truth, sweep is found[-1]) for sweep in found]
    return Script(Loopy.name, setting, Sweeps(setting, found), steps, captions)


def _as_step(sweep: Sweep, decodes: bool) -> Step:
    moved = [name for name, move in sweep.moves.items() if move]
    if decodes or not moved:
        return Step("sweep", tuple(moved), (), ONE.plain())
    name = max(moved, key=sweep.moves.__getitem__)
    return Step("sweep", (name,), (), sweep.posterior.marginal(name))


def _about(sweep: Sweep, setting: Setting, truth: Any, is_last: bool) -> str:
    lines = [f"after {sweep.number:,} sweep{'s' * (sweep.number > 1)}"]
    if setting.best is None:
        lines += [f"largest move {number(max(sweep.moves.values()), 2)}"] if sweep.moves else []
        beliefs = sweep.posterior.marginals()
        errors = [np.abs(np.subtract(beliefs[name], truth[name])).max() for name in truth or ()]
        lines += [f"largest error {number(max(errors), 2)}"] if errors else []
    elif sweep.best:
        lines.append(f"log score {sweep.posterior.map().log_score:z.4f}")
        lines += [f"the best is {truth.log_score:z.4f}"] if truth else []
    else:
        lines.append("what it decodes is impossible")
    if is_last:
        lines.append("it has converged" if sweep.posterior.converged else "it has NOT converged")
    return "\n".join(lines)
