"""`factorgraph compare`: a row for each engine on one model."""

from __future__ import annotations

import argparse
import json
import math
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


def register(commands: Any) -> None:
    parser = commands.add_parser("compare", help="run several engines on a model, side by side")
    add_model_arguments(parser)
    parser.add_argument(
        "--engines",
        "--engine",
        type=_names,
        action="extend",
        metavar="E,E",
        help="default: every exact engine",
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
    add_plan_arguments(parser)
    parser.set_defaults(run=run)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def run(arguments: argparse.Namespace) -> None:
    graph, evidence = load(arguments)
    options = plan_options(arguments)
    report = fg.compare(
        graph,
        evidence,
        query=queried(graph, arguments),
        engines=arguments.engines,
        orders=arguments.orders,
        map=arguments.map,
        **options,
    )
    if not arguments.json:
        print(report)
        return
    # JSON has no -inf, which is the log Z of impossible evidence.
    rows = [
        {k: None if v == -math.inf else v for k, v in row.items()} for row in report.to_records()
    ]
    print(json.dumps({"agree": report.agree, "rows": rows}, indent=1))
