"""The `factorgraph` command. Each subcommand is a module with `register(commands)`."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence

from factorgraph import __version__
from factorgraph.cli.arguments import check_model_is_given
from factorgraph.cli.paths import check_one_reads_input
from factorgraph.errors import FactorGraphError, TooExpensive
from factorgraph.util.collection import without_collections

_COMMANDS: list[str] = [
    # modules of this package, in the order of the help text
    "infer",
    "plan",
    "compare",
    "convert",
    "draw",
    "explore",
    "crf",
    "demo",
    "compile",
]


def build_parser(first_word: str | None = None) -> argparse.ArgumentParser:
    """If the first word names a command, only that is loaded. Not all of them need Numba."""
    parser = argparse.ArgumentParser(
        prog="factorgraph", description="Exact inference on discrete factor graphs."
    )
    parser.add_argument("--version", action="version", version=f"factorgraph {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        importlib.import_module(f"{__name__}.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand. Bad input gives one line on standard error, and the status 1."""
    words = sys.argv[1:] if argv is None else list(argv)
    with without_collections():
        parser = build_parser(*words[:1])
        if argv is None:  # The process is ours. Without this, its exit would sift every module.
            gc.freeze()
    arguments = parser.parse_args(words)
    check_model_is_given(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The same bytes as in a file, in any locale. A file's name need not be valid text.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say("warning", message)
            check_one_reads_input(arguments)
            arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (FactorGraphError, OSError, UnicodeError) as error:
        _say("error", _in_flags(error, arguments) if isinstance(error, TooExpensive) else error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _in_flags(refusal: TooExpensive, arguments: argparse.Namespace) -> str:
    """A refusal names Python's calls, and the command's user needs those that have flags."""
    cause, opening, calls = str(refusal).partition(". In reach on this model: ")
    flags = []
    for call in calls.split("; "):
        if found := re.fullmatch(r"(?:marginal\(|query=\[)'?([^'(]*)'?[])]", call):
            if not getattr(arguments, "uai", None):  # A competition task has its own query.
                flags.append(f"-q {found[1]}")
        elif "time_limit=" in call and _takes_a_time_limit(arguments):
            flags.append("--time-limit 10, for an answer with bounds")
        elif found := re.fullmatch(r"engine='(.*)'(.*)", call):
            flags.append(f"--engine {found[1]}{found[2]}")
    return cause + (opening + "; ".join(flags) if flags else "")


def _takes_a_time_limit(arguments: argparse.Namespace) -> bool:
    """Marginals have no bounds."""
    return getattr(arguments, "time_limit", 0) is None and arguments.uai != "MAR"


def _say(kind: str, message: object) -> None:
    print(f"factorgraph: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)
