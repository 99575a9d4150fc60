"""Choosing an engine, from costs alone."""

from __future__ import annotations

import contextlib

from factorgraph.engines import ENGINES
from factorgraph.engines.base import Engine
from factorgraph.engines.exact.chain import Chain
from factorgraph.engines.exact.conditioning import Conditioning
from factorgraph.engines.exact.hugin import Hugin
from factorgraph.engines.exact.shafer_shenoy import ShaferShenoy
from factorgraph.engines.exact.tree import Tree
from factorgraph.errors import EngineError
from factorgraph.planning.problem import Outline
from factorgraph.planning.spanning_forest import may_be_forest
from factorgraph.util.checks import suggestion


def check_name(name: object) -> None:
    names = ["auto", *ENGINES]
    if name not in names:
        raise EngineError(
            f"there is no engine {name!r}{suggestion(name, names)}; choose from {', '.join(names)}"
        )


def fits(engine: Engine) -> bool:
    return engine.settings.excess(engine.effort, engine.peak_bytes) is None


def choose(name: str, outline: Outline) -> Engine:
    """The named engine, or for "auto" the cheapest exact one that fits, or comes nearest."""
    check_name(name)
    # Message passing on a forest gains nothing from pruning, and loopy handles zeros itself.
    if name != "loopy" and not (name in ("auto", "chain", "tree") and _is_forest(outline)):
        outline = outline.pruned()
    if name != "auto":
        return ENGINES[name](outline)
    if isinstance(outline.order, str) and _is_forest(outline):
        engine = _on_forest(outline)
        if fits(engine):
            return engine
        outline = outline.pruned()
    engines = sorted((ShaferShenoy(outline), Hugin(outline)), key=lambda engine: engine.operations)
    for engine in engines:
        if fits(engine):
            return engine
    if engines[0].operations > outline.settings.work_limit:
        return engines[0]
    return Conditioning(outline)


def _is_forest(outline: Outline) -> bool:
    return may_be_forest(outline.structure) and outline.search.closing is None


def _on_forest(outline: Outline) -> Engine:
    structure = outline.structure
    sizes = structure.model.sizes
    padded = structure.links.size * float(sizes[structure.variables].max(initial=1)) ** 2
    if padded <= 4 * structure.links.products(sizes).sum() + 1000:
        with contextlib.suppress(EngineError):
            chain = Chain(outline)
            if fits(chain):
                return chain
    return Tree(outline)
