"""`factorgraph convert`: a model file in another format."""

from __future__ import annotations

import argparse
from typing import Any

from factorgraph.cli.arguments import (
    add_reading_arguments,
)
from factorgraph.io.registry import read, write


def register(commands: Any) -> None:
    parser = commands.add_parser("convert", help="write a model in another format")
    parser.add_argument("model", metavar="IN", help="a model file, such as alarm.bif.gz")
    parser.add_argument("output", metavar="OUT", help="a .json, .uai, .LG or .fg file")
    add_reading_arguments(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    graph = read(arguments.model, format=arguments.model_format, encoding=arguments.encoding)
    write(graph, arguments.output)
    print(f"{arguments.output}: {len(graph.variables):,} variables, {len(graph.factors):,} factors")
