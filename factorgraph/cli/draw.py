"""`factorgraph draw`: a picture of a model file."""

from __future__ import annotations

import argparse
import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from factorgraph.cli.arguments import (
    LIST,
    add_engine_argument,
    add_model_arguments,
    add_plan_arguments,
    add_query_argument,
    load,
    plan_options,
    queried,
)
from factorgraph.cli.paths import check_output
from factorgraph.errors import FormatError, ModelError
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.graph.spelling import Vocabulary
from factorgraph.inference.entry_points import infer, plan_without_query
from factorgraph.io.files import write_text
from factorgraph.util.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_IMAGES, _SOURCES = ("png", "svg", "pdf"), ("tex", "dot")
_FLAGS = {"around=": "--around", "depth=": "--depth", "variables=": "--query"}


def register(commands: Any) -> None:
    parser = commands.add_parser("draw", help="draw a model as PNG, SVG, PDF, TikZ or DOT")
    add_model_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", required=True, help="a .png, .svg, .pdf, .tex or .dot")
    add("--kind", choices=("graph", "marginals", "junction-tree"), default="graph")
    add("--posterior", action="store_true", help="show marginals on the graph; evidence implies it")
    add("--map", action="store_true", help="also mark the most probable assignment")
    add_query_argument(parser)
    add("--math", action="store_true", help="set $...$ in names and states as formulas")
    add_engine_argument(parser)
    add_diagram_arguments(parser)
    add_plan_arguments(parser)
    parser.set_defaults(run=run)


def add_diagram_arguments(parser: argparse.ArgumentParser) -> None:
    """For `diagram_options`."""
    add = parser.add_argument_group("the graph's picture").add_argument
    add("--view", choices=("factors", "network"), help="with factors' squares, or with arrows")
    add("--layout", help="auto, file, chain, steps, grid, tanner, layers, ring or stress")
    add("--direction", choices=("down", "right", "up", "left"), help="of layers, a chain or time")
    add("--no-wrap", action="store_true", help="keep a long chain, or a wide layer, in one row")
    add("--around", metavar="NAME", help="only these variables' neighbourhood", **LIST)
    add("--depth", metavar="N", type=int, default=1, help="of the neighbourhood (default: 1)")


def diagram_options(graph: FactorGraph, arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `plot_graph` or `explore` that the user gave."""
    options = {name: getattr(arguments, name) for name in ("view", "layout", "direction")}
    options["wrap"] = False if arguments.no_wrap else None
    if arguments.around:
        around = list(map(Vocabulary(graph).name, arguments.around))
        options |= {"around": around, "depth": arguments.depth}
    return {name: value for name, value in options.items() if value is not None}


@contextlib.contextmanager
def flags_in_errors() -> Iterator[None]:
    """The library advises keywords, and the command's user needs flags."""
    try:
        yield
    except ModelError as error:
        raise ModelError(_with_flags(str(error))) from None


def run(arguments: argparse.Namespace) -> None:
    suffix = picture_format(arguments.output, _SOURCES + _IMAGES)
    check_output(arguments.output, arguments.model, *arguments.evidence_file)
    graph, evidence = load(arguments)
    options = diagram_options(graph, arguments)
    if arguments.kind != "graph" and (options or suffix in _SOURCES):
        flag = next((f"--{name}".replace("wrap", "no-wrap") for name in options), f".{suffix}")
        raise ModelError(f"{flag} goes with --kind graph")
    if arguments.query and arguments.kind != "marginals":
        raise ModelError("--query goes with --kind marginals; --around draws a part of the graph")
    with flags_in_errors():
        picture = _draw(graph, evidence, arguments, suffix, options)
    if isinstance(picture, str):
        write_text(arguments.output, [picture])
    else:
        save(picture, arguments.output)
    print(f"wrote {arguments.output}")


def picture_format(path: str, formats: Sequence[str] = _IMAGES) -> str:
    """The format that the file's name asks for. Call it early, to refuse before any work."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in formats:
        endings = f".{', .'.join(formats[:-1])} or .{formats[-1]}"
        raise FormatError(path, None, f"a picture's name must end in {endings}")
    return suffix


def save(ax: Axes | Figure, path: str) -> None:
    """Write a figure, or that of these Axes, all or nothing, and close it."""
    import matplotlib.pyplot as plt

    figure: Any = ax.figure
    try:
        with atomic_write(path) as file:
            figure.savefig(file, format=picture_format(path), dpi=150)
    finally:
        plt.close(figure)


def _draw(
    graph: FactorGraph,
    evidence: dict[Any, Any],
    arguments: argparse.Namespace,
    suffix: str,
    options: dict[str, Any],
) -> Axes | str:
    from factorgraph import viz

    settings = {"engine": arguments.engine, **plan_options(arguments)}
    math = arguments.math
    if arguments.kind == "junction-tree":
        plan = plan_without_query(frozen_graph(graph), observed=list(evidence), **settings)
        return viz.plot_junction_tree(plan, math=math)
    if arguments.kind == "marginals":
        marginals = infer(graph, evidence, query=queried(graph, arguments), **settings)
        ax = viz.plot_marginals(marginals, mark_map=arguments.map or None, math=math)
        for note in (text for text in ax.texts if text.get_gid() == "legend"):
            note.set_text(_with_flags(note.get_text()))
        return ax
    wanted = evidence or arguments.posterior or arguments.map
    posterior = infer(graph, evidence, **settings) if wanted else None
    options = options | {"mark_map": arguments.map, "math": math}
    if suffix in _SOURCES:
        return (viz.to_tikz if suffix == "tex" else viz.to_dot)(graph, posterior, **options)
    return viz.plot_graph(graph, posterior, **options)


def _with_flags(text: str) -> str:
    return re.sub(r"(?<= )\w+=(?= |$)", lambda found: _FLAGS.get(found[0], found[0]), text)
