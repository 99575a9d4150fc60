"""Arguments that several subcommands take: the model with its evidence, and a plan's options."""

from __future__ import annotations

import argparse
import re
import sys
from typing import Any

from factorgraph.cli.paths import input_name
from factorgraph.errors import EvidenceError, ModelError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.spelling import Vocabulary, observe
from factorgraph.io.files import STANDARD_INPUT
from factorgraph.io.findings import Findings, saved_findings
from factorgraph.io.options import DIALECTS, Options
from factorgraph.io.registry import model_in, read_evidence
from factorgraph.util.labels import Label, Name

LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}
"""For a flag that takes one or more words, and may be repeated."""
_LIST_FLAGS = ("evidence", "query", "keep", "around")

_SIZE = re.compile(r"(?i)\s*(\d+\.?\d*(?:e\+?\d+)?)\s*(?:([kmgt])(i?))?(b?)\s*")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """MODEL and its evidence, for `load`."""
    parser.usage = "%(prog)s MODEL [options]"
    model = parser.add_argument(
        "model", metavar="MODEL", type=input_name, help="a model file, such as alarm.bif.gz"
    )
    model.required = False  # so that `check_model_is_given` can say where it went
    parser.set_defaults(refuse=parser.error)
    parser.add_argument(
        "-e", "--evidence", metavar="NAME=STATE", default=[], help="observe these variables", **LIST
    )
    parser.add_argument(
        "--evidence-file",
        metavar="FILE",
        type=input_name,
        action="append",
        default=[],
        help="evidence in the UAI format",
    )
    parser.add_argument(
        "--no-findings", action="store_true", help="leave out the findings saved in MODEL"
    )
    add_reading_arguments(parser)


def check_model_is_given(arguments: argparse.Namespace) -> None:
    """A flag that takes a list takes all the words after it, so a late MODEL ends up there."""
    given = vars(arguments)
    if "refuse" in given and arguments.model is None:
        taken = [f"--{flag} took {given[flag][-1]!r}" for flag in _LIST_FLAGS if given.get(flag)]
        advice = f"{' and '.join(taken)} as a value, so write MODEL before the options"
        arguments.refuse(f"MODEL is missing: {advice}" if taken else "MODEL is missing")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model-format", metavar="EXT", help="if the extension misleads: uai, say")
    parser.add_argument("--encoding", help="of the model, if it is not UTF-8: cp1252, say")
    parser.add_argument(
        "--normalize",
        action=argparse.BooleanOptionalAction,
        help="scale rows of tables to sum to 1, or take them as written",
    )
    parser.add_argument("--dialect", choices=DIALECTS, help="whose order of entries the model has")


def read_model(arguments: argparse.Namespace) -> FactorGraph:
    if arguments.model is STANDARD_INPUT and not arguments.model_format:
        raise ModelError("standard input has no extension, so give --model-format: bif, say")
    options = Options(arguments.encoding, arguments.normalize, arguments.dialect)
    return model_in(arguments.model, arguments.model_format, options)


def load(arguments: argparse.Namespace) -> tuple[FactorGraph, dict[Name, Label]]:
    """The graph and all its evidence."""
    graph, given, saved = load_apart(arguments)
    add_likelihoods(graph, saved)
    return graph, saved.evidence | given


def add_likelihoods(graph: FactorGraph, saved: Findings) -> None:
    """A saved likelihood becomes a factor, as it is one."""
    for name, weights in saved.likelihoods.items():
        graph.add_factor([name], weights)


def load_apart(arguments: argparse.Namespace) -> tuple[FactorGraph, dict[Name, Label], Findings]:
    """The evidence of every file and -e together, and the saved findings on other variables."""
    graph = read_model(arguments)
    vocabulary = Vocabulary(graph)
    given = [
        pair for path in arguments.evidence_file for pair in read_evidence(path, graph).items()
    ]
    given += [_observation(text, vocabulary) for text in arguments.evidence]
    evidence: dict[Name, Label] = {}
    for name, label in given:
        observe(evidence, name, label)
    saved = Findings({}, {}) if arguments.no_findings else saved_findings(graph).without(evidence)
    if saved:
        which = f"{arguments.model}: " if vars(arguments).get("models") else ""
        note = f"{which}applying the saved findings {saved}; --no-findings leaves them out"
        print(f"factorgraph: {note}", file=sys.stderr)
    return graph, evidence, saved


def _observation(text: str, vocabulary: Vocabulary) -> tuple[Name, Label]:
    """Names and states may hold "=" too, as in CO2=>=7.5: cut where a known name ends."""
    cuts = [i for i, character in enumerate(text) if character == "="]
    if not cuts:
        raise EvidenceError(f"write evidence as NAME=STATE, not {text!r}")
    cut = next((i for i in cuts if vocabulary.names.matches(text[:i])), cuts[0])
    name = vocabulary.name(text[:cut])
    return name, vocabulary.label(name, text[cut + 1 :])


def add_query_argument(parser: Any) -> None:
    """-q, for `queried`."""
    parser.add_argument(
        "-q",
        "--query",
        metavar="NAME",
        help="only these variables, and what they need of the model",
        **LIST,
    )


def queried(graph: FactorGraph, arguments: argparse.Namespace) -> list[Name] | None:
    """The variables of every -q, if there is one."""
    names = map(Vocabulary(graph).name, arguments.query or ())
    return list(dict.fromkeys(names)) or None


def add_engine_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", default="auto", help="an engine's name (default: auto)")


def add_plan_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of a plan, for `plan_options`."""
    from factorgraph.planning.orders.elimination_orders import HEURISTICS  # which loads Numba

    group = parser.add_argument_group("planning")
    group.add_argument("--order", help=f"the elimination order: auto, {', '.join(HEURISTICS)}")
    group.add_argument("--restarts", metavar="N", type=int, help="randomised trials of the order")
    group.add_argument("--seed", metavar="N", type=int, help="for those trials, and for gibbs")
    group.add_argument("--sweeps", metavar="N", type=int, help="of gibbs; by default, as needed")
    group.add_argument("--memory-limit", metavar="SIZE", type=_size, help="such as 64MiB or 2GB")
    group.add_argument("--work-limit", metavar="OPERATIONS", type=float, help="such as 1e12")
    group.add_argument("--threads", metavar="N", type=int, help="all cores by default")


def plan_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `plan` or `infer` that the user gave."""
    names = ("order", "restarts", "seed", "sweeps", "memory_limit", "work_limit", "threads")
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _size(text: str) -> float:
    """Bytes. As in GNU tools, 1M and 1MiB are 2**20, and 1MB is 10**6."""
    match = _SIZE.fullmatch(text)
    if not match:
        raise argparse.ArgumentTypeError(f"write a size such as 64MiB or 2GB, not {text!r}")
    number, prefix, binary, unit = match.groups()
    base = 1000.0 if unit and not binary else 1024.0
    return float(number) * base ** " kmgt".index((prefix or " ").lower())
