"""`factorgraph plan`: what inference would cost, without running it."""

from __future__ import annotations

import argparse
from typing import Any

import factorgraph as fg
from factorgraph.choice.race import Race
from factorgraph.cli.arguments import (
    add_engine_argument,
    add_model_arguments,
    add_plan_arguments,
    add_query_argument,
    load,
    plan_options,
    queried,
)
from factorgraph.inference.refusals import planner_of


def register(commands: Any) -> None:
    parser = commands.add_parser("plan", help="print what inference on a model would cost")
    add_model_arguments(parser)
    add_engine_argument(parser)
    narrower = parser.add_mutually_exclusive_group()
    add_query_argument(narrower)
    narrower.add_argument("--map", action="store_true", help="only the most probable assignment")
    add_plan_arguments(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    graph, evidence = load(arguments)
    query = "map" if arguments.map else queried(graph, arguments)
    options = plan_options(arguments)
    plan = fg.infer(graph, evidence, query=query, engine=arguments.engine, **options).plan
    print(plan)
    for node in planner_of(plan).own.walk():
        if isinstance(node, Race) and not node.is_patient and (cause := node.fallback.refusal):
            raise fg.TooExpensive(f"{cause}. Only `infer` can tell whether a brief search will do")
        node.checked()
