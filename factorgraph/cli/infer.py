"""`factorgraph infer`: a model file's marginals and log Z, for one case or for a table of them."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from factorgraph.cli import csv_answers, draw, output
from factorgraph.cli.arguments import (
    add_model_arguments,
    add_plan_arguments,
    add_query_argument,
    file_name,
    load,
    plan_options,
    queried,
    whole_or_narrowed,
)
from factorgraph.cli.csv_cases import read_cases
from factorgraph.engines import ENGINES
from factorgraph.errors import ModelError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.inference.entry_points import infer, plan
from factorgraph.io.files import write_text
from factorgraph.util.labels import Label, Name

_NEEDS = {"keep": "rows", "rows_encoding": "rows"}
_EXCLUDES = [("rows", "plot"), ("uai", "map"), ("uai", "query")]


def register(commands: Any) -> None:
    parser = commands.add_parser("infer", help="print a model's marginals and log Z")
    add_model_arguments(parser)
    parser.add_argument("--engine", default="auto", help=f"auto, {', '.join(ENGINES)}")
    parser.add_argument("--map", action="store_true", help="add the most probable assignment")
    add_query_argument(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument(
        "--uai", type=str.upper, choices=output.UAI_TASKS, help="print a UAI competition result"
    )
    form.add_argument(
        "--rows", metavar="FILE.csv", type=file_name, help="answer each row of evidence, as CSV"
    )
    parser.add_argument(
        "--keep", metavar="COLUMN", action="append", help="copy this column of the rows; repeatable"
    )
    parser.add_argument("--rows-encoding", metavar="ENCODING", help="if the rows are not UTF-8")
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=file_name, help="write the result to this file"
    )
    parser.add_argument(
        "--plot", metavar="FILE", type=file_name, help="save a picture of the marginals"
    )
    add_plan_arguments(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    if arguments.plot:
        draw.picture_format(arguments.plot)
    graph, evidence = load(arguments)
    names = queried(graph, arguments) or list(graph.variables)
    pieces = (_many if arguments.rows else _one)(graph, evidence, names, arguments)
    if arguments.output:
        write_text(arguments.output, pieces)
        return
    sys.stdout.writelines(pieces)


def _check(arguments: argparse.Namespace) -> None:
    given = vars(arguments)
    for option, needed in _NEEDS.items():
        if given[option] and not given[needed]:
            raise ModelError(f"--{option.replace('_', '-')} needs --{needed}")
    for one, other in _EXCLUDES:
        if given[one] and given[other]:
            raise ModelError(f"--{one} can't be used with --{other}")
    inputs = filter(None, [arguments.model, arguments.rows, *arguments.evidence_file])
    if arguments.output and os.path.realpath(arguments.output) in map(os.path.realpath, inputs):
        raise ModelError(f"the output would overwrite the input {arguments.output}")


def _one(
    graph: FactorGraph, evidence: dict[Name, Label], names: list[Name], arguments: Any
) -> Iterable[str]:
    task = arguments.uai or ("MAP" if arguments.map else "MAR")
    query = names if arguments.query else "map" if task == "MAP" else None
    make = partial(infer, graph, evidence, engine=arguments.engine, **plan_options(arguments))
    posterior = whole_or_narrowed(make, query, output.UAI_TASKS[task])
    if arguments.uai:
        text = output.as_uai(posterior, arguments.uai)
    else:
        render = output.as_json if arguments.json else output.as_text
        text = render(output.answers(posterior, names, query, with_map=arguments.map))
    if arguments.plot:
        from factorgraph.viz import plot_marginals

        shown = names if arguments.query else None
        ax = plot_marginals(posterior, variables=shown, mark_map=arguments.map or None)
        draw.save(ax, arguments.plot)
    return [text, "\n"]


def _many(
    graph: FactorGraph, evidence: dict[Name, Label], names: list[Name], arguments: Any
) -> Iterable[str]:
    keep = arguments.keep or ()
    encoding = arguments.rows_encoding
    cases = read_cases(arguments.rows, graph, common=evidence, keep=keep, encoding=encoding)
    always = {*evidence, *cases.names}.intersection(*cases.evidence)
    make = partial(plan, graph, engine=arguments.engine, observed=always, **plan_options(arguments))
    made = whole_or_narrowed(make, names if arguments.query else None, "marginals")
    return csv_answers.as_csv(made, cases, names, with_map=arguments.map)
