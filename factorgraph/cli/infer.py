"""`factorgraph infer`: a model file's marginals and log Z, for one case or for a table of them."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from functools import partial
from typing import Any

from factorgraph.cli import csv_answers, draw, output
from factorgraph.cli.arguments import (
    LIST,
    add_likelihoods,
    add_model_arguments,
    add_plan_arguments,
    add_query_argument,
    load_apart,
    plan_options,
    queried,
)
from factorgraph.cli.asking import Asking
from factorgraph.cli.csv_cases import read_cases
from factorgraph.cli.paths import check_output, deliver, file_name, input_name
from factorgraph.engines import ENGINES
from factorgraph.engines.catalogue import check_name, need_exact
from factorgraph.errors import ModelError, TooExpensive, attempt
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.inference.entry_points import infer, plan
from factorgraph.io.formats.uai_evidence import read_query
from factorgraph.util.checks import NOT_NEGATIVE
from factorgraph.util.labels import Label, Name

_NEEDS = {"keep": "rows", "rows_encoding": "rows"}
_EXCLUDES = [
    ("rows", "plot"),
    ("uai", "map"),
    ("time_limit", "rows"),
    ("time_limit", "plot"),
    *(("query_file", other) for other in ("query", "map", "rows")),
]


def register(commands: Any) -> None:
    parser = commands.add_parser("infer", help="print a model's marginals and log Z")
    add_model_arguments(parser)
    parser.add_argument("--engine", default="auto", help=f"auto, {', '.join(ENGINES)}")
    parser.add_argument("--map", action="store_true", help="add the most probable assignment")
    add_query_argument(parser)
    parser.add_argument(
        "--query-file", metavar="FILE", type=input_name, help="a UAI query: add its marginal MAP"
    )
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        help="then give bounds on log Z, and the best assignment so far",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument(
        "--uai", type=str.upper, choices=output.UAI_TASKS, help="print a UAI competition result"
    )
    form.add_argument(
        "--rows", metavar="FILE.csv", type=input_name, help="answer each row of evidence, as CSV"
    )
    parser.add_argument("--keep", metavar="COLUMN", help="copy these columns of the rows", **LIST)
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
    graph, given, saved = load_apart(arguments)
    add_likelihoods(graph, saved)
    file = arguments.query_file
    query = read_query(file, graph) if file else queried(graph, arguments)
    if arguments.rows:
        pieces = _many(graph, given, saved.evidence, query, arguments)
    else:
        pieces = _one(graph, saved.evidence | given, query, arguments)
    deliver(arguments.output, pieces)


def _check(arguments: argparse.Namespace) -> None:
    given = vars(arguments)
    for option, needed in _NEEDS.items():
        if given[option] and not given[needed]:
            raise ModelError(f"--{option.replace('_', '-')} needs --{needed}")
    for one, other in _EXCLUDES:
        if given[one] is not None and given[other]:
            raise ModelError(f"--{one.replace('_', '-')} can't be used with --{other}")
    asked = "query" if arguments.query else "query-file" if arguments.query_file else None
    if arguments.uai == "MMAP" and not asked:
        raise ModelError("--uai MMAP needs its variables, from --query-file or -q")
    if arguments.uai not in (None, "MMAP") and asked:
        raise ModelError(f"--uai can't be used with --{asked}, except for MMAP")
    if arguments.time_limit is not None:
        NOT_NEGATIVE.check(**{"--time-limit": arguments.time_limit})
        check_name(arguments.engine)
        need_exact(arguments.engine, "--time-limit")
    inputs = arguments.model, arguments.rows, arguments.query_file, *arguments.evidence_file
    for path in (arguments.output, arguments.plot):
        check_output(path, *inputs)


def _one(
    graph: FactorGraph, evidence: dict[Name, Label], asked: list[Name] | None, arguments: Any
) -> Iterable[str]:
    task = arguments.uai or ("MMAP" if arguments.query_file else "MAP" if arguments.map else "MAR")
    names, query = asked or list(graph.variables), asked or ("map" if task == "MAP" else None)
    make = partial(infer, graph, evidence, engine=arguments.engine, **plan_options(arguments))
    posterior = make(query=query)
    limit = arguments.time_limit
    if task == "PR" and limit is None and isinstance(attempt(posterior.log_z), TooExpensive):
        posterior = make(query="log_z")  # This lets a search go on up to the work limit.
    asking = Asking(posterior, names, task, limit)
    if arguments.uai:
        text = output.as_uai(asking)
    else:
        render = output.as_json if arguments.json else output.as_text
        text = render(asking.answers(is_narrow=bool(asked)))
    if arguments.plot:
        from factorgraph.viz import plot_marginals

        ax = plot_marginals(posterior, variables=asked, mark_map=arguments.map or None)
        draw.save(ax, arguments.plot)
    return [text, "\n"]


def _many(
    graph: FactorGraph,
    given: dict[Name, Label],
    saved: dict[Name, Label],
    asked: list[Name] | None,
    arguments: Any,
) -> Iterable[str]:
    keep = arguments.keep or ()
    encoding = arguments.rows_encoding
    cases = read_cases(arguments.rows, graph, common=given, keep=keep, encoding=encoding)
    if saved:  # A row overrules a saved finding, as -e does.
        cases = cases._replace(evidence=[saved | row for row in cases.evidence])
    always = {*given, *saved, *cases.names}.intersection(*cases.evidence)
    make = partial(plan, graph, engine=arguments.engine, observed=always, **plan_options(arguments))
    made = make(query=asked) if asked else attempt(make)
    if isinstance(made, TooExpensive):
        made = make(query="marginals")  # Each row may need far less than the whole graph.
    return csv_answers.as_csv(made, cases, asked or list(graph.variables), with_map=arguments.map)
