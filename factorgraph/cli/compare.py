"""`factorgraph compare`: a row for each engine, on one model or on several."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import factorgraph as fg
from factorgraph.cli.arguments import (
    add_model_arguments,
    add_plan_arguments,
    add_query_argument,
    load,
    plan_options,
    queried,
)
from factorgraph.cli.draw import picture_format, save
from factorgraph.cli.paths import check_output, file_name, input_name
from factorgraph.errors import FactorGraphError, FormatError, ModelError
from factorgraph.io.files import stem
from factorgraph.util.checks import repeated


def register(commands: Any) -> None:
    parser = commands.add_parser("compare", help="run several engines on a model, side by side")
    add_model_arguments(parser)
    parser.usage = "%(prog)s MODEL [MODEL ...] [options]"
    parser.add_argument(
        "models",
        metavar="MODEL",
        type=input_name,
        nargs="*",
        default=[],
        help="further models: -e and -q hold for all, and each takes its own --evidence-file",
    )
    parser.add_argument(
        "--engines",
        "--engine",
        type=_names,
        action="extend",
        metavar="E,E",
        help="default: every exact engine that is not slow",
    )
    parser.add_argument(
        "--orders",
        type=_names,
        action="extend",
        metavar="O,O",
        help="more heuristics for the order",
    )
    add_query_argument(parser)
    parser.add_argument("--map", action="store_true", help="also compare max-product")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=file_name,
        help="also draw a .png, .svg or .pdf: the report, or curves across the models",
    )
    add_plan_arguments(parser)
    parser.set_defaults(run=run)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def run(arguments: argparse.Namespace) -> None:
    """Every file is read, and the output is checked, before any engine runs."""
    paths = [arguments.model, *arguments.models]
    if arguments.output:
        picture_format(arguments.output)
        check_output(arguments.output, *paths, *arguments.evidence_file)
    jobs = _jobs(paths, arguments) if arguments.models else {paths[0]: _job(arguments)}
    reports: dict[str, fg.Comparison] = {}
    for path in paths:
        reports[path] = jobs.pop(path)()
        if not arguments.json:
            heading = ("\n" * (len(reports) > 1) + f"==> {path} <==\n") * (len(paths) > 1)
            print(f"{heading}{reports[path]}", flush=True)
    if arguments.json:
        print(json.dumps(_as_json(reports), indent=1))
    if arguments.output:
        _draw(reports, arguments.output)
        print(f"wrote {arguments.output}", file=sys.stderr if arguments.json else sys.stdout)


def _job(arguments: argparse.Namespace) -> Callable[[], fg.Comparison]:
    graph, evidence = load(arguments)
    return partial(
        fg.compare,
        graph,
        evidence,
        query=queried(graph, arguments),
        engines=arguments.engines,
        orders=arguments.orders,
        map=arguments.map,
        **plan_options(arguments),
    )


def _jobs(
    paths: list[str], arguments: argparse.Namespace
) -> dict[str, Callable[[], fg.Comparison]]:
    """An evidence file goes by the positions of variables, so it is for one model alone."""
    files = arguments.evidence_file
    if len({*paths}) < len(paths):
        raise ModelError(f"the model {repeated(paths)} is given twice")
    if files and len(files) != len(paths):
        raise ModelError(
            f"{len(paths)} models need an --evidence-file each, in their order, or none; "
            f"there {'is' if len(files) == 1 else 'are'} {len(files)}"
        )
    jobs = {}
    for i, path in enumerate(paths):
        own = vars(arguments) | {"model": path, "evidence_file": files[i : i + 1]}
        try:
            jobs[path] = _job(argparse.Namespace(**own))
        except FactorGraphError as error:
            if isinstance(error, FormatError):  # It names its file already.
                raise
            raise ModelError(f"{path}: {error}") from None
    return jobs


def _as_json(reports: Mapping[str, fg.Comparison]) -> dict[str, Any]:
    """{"agree", "rows"} for one model. Several are listed as "models", each with its "model"."""
    described = [{"agree": report.agree, "rows": _rows(report)} for report in reports.values()]
    if len(described) == 1:
        return described[0]
    models = [{"model": path} | each for path, each in zip(reports, described, strict=True)]
    return {"agree": all(report.agree for report in reports.values()), "models": models}


def _rows(report: fg.Comparison) -> list[dict[str, Any]]:
    """JSON has no -inf, which is the log Z of impossible evidence."""
    records = report.to_records()
    return [{k: None if v == -math.inf else v for k, v in row.items()} for row in records]


def _draw(reports: Mapping[str, fg.Comparison], output: str) -> None:
    from factorgraph import viz

    names = [stem(path) for path in reports]
    keys = names if len({*names}) == len(names) else list(reports)
    first, *others = reports.values()
    shown = dict(zip(keys, reports.values(), strict=True)) if others else first
    save(viz.plot_comparison(shown), output)
