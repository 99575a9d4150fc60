"""Every public name, signature and flag is pinned in public_surface.txt.

To add to the surface, run this file as a script; it prints the new list.
"""

import argparse
import dataclasses
import importlib
import inspect
from functools import cached_property
from pathlib import Path

import pytest

from factorgraph import cli
from factorgraph.comparing.report import Row
from factorgraph.engines import ENGINES
from factorgraph.planning.settings import Settings
from factorgraph.util.checks import rules_of

MODULES = [
    "factorgraph",
    "factorgraph.constraints",
    "factorgraph.interop",
    "factorgraph.models",
    "factorgraph.textbook",
    "factorgraph.viz",
]
TORCH = "factorgraph.models.torch"
CONSTRUCTED = {"FactorGraph", "WindowCRF", "ChainCRF", "GraphCRF", "Dynamic", "NoisyMax", "NoisyOr"}
PINNED = Path(__file__).with_name("public_surface.txt")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def members(kind):
    own = {
        n: v
        for base in kind.__mro__[::-1]
        if "factorgraph" in base.__module__
        for n, v in vars(base).items()
    }
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    for name in sorted({*own, *(field.name for field in fields)}):
        value = getattr(kind, name, None)
        if not name.startswith("_"):
            is_method = callable(value) and not isinstance(value, cached_property)
            yield name + (signature(value) if is_method else "")


def names(module):
    package = importlib.import_module(module)
    for name in sorted(package.__all__):
        value, title = getattr(package, name), f"{module}.{name}"
        if inspect.isclass(value):
            yield title + (signature(value.__init__) if name in CONSTRUCTED else "")
            yield from (f"{title}.{member}" for member in members(value))
        else:
            yield title + (signature(value) if callable(value) else "")


def flags(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)
        elif action.dest != "help":
            yield f"$ {parser.prog} {' '.join(action.option_strings) or action.dest.upper()}"


def surface():
    kinds = [Settings, *(engine.Options for engine in ENGINES.values())]
    options = [f"option {name}" for kind in kinds for name in rules_of(kind)]
    rows = [f"Comparison row {member}" for member in members(Row)]
    listed = [line for module in MODULES for line in names(module)]
    return [*listed, *options, *rows, *flags(cli.build_parser())]


def test_the_public_surface_is_as_pinned():
    assert surface() == [line for line in PINNED.read_text().splitlines() if TORCH not in line]


def test_the_torch_layer_is_as_pinned():
    pytest.importorskip("torch")
    assert list(names(TORCH)) == [line for line in PINNED.read_text().splitlines() if TORCH in line]


if __name__ == "__main__":
    print(*surface(), *names(TORCH), sep="\n")
