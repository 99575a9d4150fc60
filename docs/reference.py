"""Rebuild reference.md from the docstrings: python docs/reference.py"""

import dataclasses
import importlib
import inspect
import textwrap
from functools import cached_property
from pathlib import Path

MODULES = ["", ".constraints", ".models", ".models.torch", ".viz", ".interop", ".textbook"]
CONSTRUCTED = {"FactorGraph", "WindowCRF", "ChainCRF", "GraphCRF", "Dynamic", "NoisyMax", "NoisyOr"}
PAGE = Path(__file__).with_suffix(".md")
OPENING = """# Reference

Every public name, with its docstring. The [manual](../README.md#documentation) has the examples,
and `factorgraph --help` the command's flags. `python docs/reference.py` rebuilds this page."""


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def entry(call, thing):
    """As `help` would show it, so that equations and indentation stay as they are."""
    head = textwrap.fill(call, 100, subsequent_indent=" " * 8, break_on_hyphens=False)
    return f"{head}\n{textwrap.indent(inspect.getdoc(thing), ' ' * 4)}"


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("factorgraph")]
    for name in dict.fromkeys(name for base in ours for name in vars(base) if name[0] != "_"):
        member = getattr(kind, name)
        if isinstance(member, property | cached_property):
            yield entry(f".{name}", member)
        elif callable(member) and member.__doc__:  # which leaves out PyTorch's hooks
            yield entry(f".{name}{signature(member)}", member)


def entries(name, thing):
    if not inspect.isclass(thing):
        return [entry(name + signature(thing), thing)]
    if name in CONSTRUCTED:
        call = name + signature(thing.__init__)
    elif dataclasses.is_dataclass(thing):
        fields = [field.name for field in dataclasses.fields(thing) if field.name[0] != "_"]
        call = f"{name}, with {', '.join(fields)}"
    elif issubclass(thing, tuple):
        call = f"{name}, with {', '.join(thing._fields)}"
    elif issubclass(thing, Exception):
        call = f"{name}, a kind of {' and '.join(base.__name__ for base in thing.__bases__)}"
    else:
        call = name
    return [entry(call, thing), *members(thing)]


def page():
    index, sections = ["| Module | Names |", "|---|---|"], []
    for title in (f"factorgraph{suffix}" for suffix in MODULES):
        module = importlib.import_module(title)
        things = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        things = {name: thing for name, thing in things.items() if not inspect.ismodule(thing)}
        sections += [f"## {title}", inspect.getdoc(module).split("\n\n")[0]]
        links = []
        for name, thing in things.items():
            # `Plan` and `plan` need different anchors, which have no capitals.
            heading = f"{'class ' if inspect.isclass(thing) else ''}{title}.{name}"
            links.append(f"[{name}](#{heading.lower().replace('.', '').replace(' ', '-')})")
            sections += [
                f"### {heading}",
                "```text\n" + "\n\n".join(entries(name, thing)) + "\n```",
            ]
        index.append(f"| `{title}` | {', '.join(links)} |")
    return "\n\n".join([OPENING, "\n".join(index), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
