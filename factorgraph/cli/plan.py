"""`factorgraph plan`: what inference would cost, without running it."""

from __future__ import annotations

import argparse
from typing import Any

import factorgraph as fg
from factorgraph.cli.arguments import add_model_arguments, add_plan_arguments, load, plan_options


def register(commands: Any) -> None:
    parser = commands.add_parser("plan", help="print what inference on a model would cost")
    add_model_arguments(parser)
    parser.add_argument("--engine", default="auto", help="an engine's name (default: auto)")
    add_plan_arguments(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    graph, evidence = load(arguments)
    try:
        print(fg.infer(graph, evidence, engine=arguments.engine, **plan_options(arguments)).plan)
    except fg.TooExpensive as error:
        if error.plan is not None:
            print(error.plan)
        raise
