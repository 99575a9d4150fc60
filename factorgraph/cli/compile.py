"""`factorgraph compile`: build the kernels that are missing."""

from __future__ import annotations

import argparse
from typing import Any


def register(commands: Any) -> None:
    parser = commands.add_parser("compile", help="build whatever kernels are missing")
    parser.add_argument(
        "--all-levels",
        action="store_true",
        help="for every level of processor, as an image that runs on other machines needs",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from factorgraph.kernels.compilation.build import build

    compiled, reused = build(arguments.all_levels)
    print(f"Compiled {len(compiled)} of {len(compiled + reused)} files of kernels. They are in")
    for folder in sorted({path.parent for path in compiled + reused}):
        print(f"  {folder}")
