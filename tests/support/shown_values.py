"""Runs the examples of a Markdown page, and compares what they print with what the page shows.

- A comment at the end of a line of code is always what that statement prints.
- A remark has a line to itself, and holds no digit. So no value can pass for a remark.
- A `text` block straight after a `python` block is all else that the block prints. After an `sh`
  block, it is what those `factorgraph` commands print. Other `sh` blocks are not run.

Spaces and line breaks don't count, and `...` stands for any text. A number with a point is right
to the digits shown, so 0.67 matches 0.666667. Any other is exact, so 1 matches 1.0 but not 0.9.
"""

import ast
import contextlib
import io
import math
import re
import shlex
import subprocess
import sys
import tokenize
from decimal import Decimal
from typing import NamedTuple

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?")
TOKEN = re.compile(rf"\.\.\.|{NUMBER.pattern}|\w+|\S")


class Example(NamedTuple):
    language: str
    code: str  # padded with empty lines, so that a traceback gives its line in the page
    shown: str | None


def examples(text):
    found, end = [], None
    for fence in FENCE.finditer(text):
        if fence[1] == "text":
            if end is None or text[end : fence.start()].strip():
                raise ValueError(f"no code stands straight before the output {fence[2]!r}")
            found[-1] = found[-1]._replace(shown=fence[2])
        end = None
        if fence[1] in ("python", "sh"):
            padding = "\n" * text.count("\n", 0, fence.start(2))
            found.append(Example(fence[1], padding + fence[2], None))
            end = fence.end()
    return [example for example in found if example.language == "python" or example.shown]


def run(example, path, namespace):
    """Run one example, and return a line for each thing that the page shows wrongly."""
    if example.language == "python":
        rest, faults = _run_python(example.code, path, namespace)
    else:
        rest, faults = "".join(map(_run_command, example.code.strip().splitlines())), []
    if example.shown and not matches(example.shown, rest):
        faults.append(f"{path} shows\n{example.shown}but the code prints\n{rest}")
    return faults


def matches(shown, printed):
    actual = _tokens(printed)
    ends = {0}  # how many of the actual tokens those shown so far can stand for
    for token in _tokens(shown):
        if token == "...":
            ends = set(range(min(ends, default=len(actual) + 1), len(actual) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(actual) and _same(token, actual[end])}
    return len(actual) in ends


def _tokens(text):
    return [match[0] for match in TOKEN.finditer(text)]


def _same(shown, actual):
    if not (NUMBER.fullmatch(shown) and NUMBER.fullmatch(actual)):
        return shown == actual
    rounded = re.search(r"\.\d", shown)
    half_a_digit = 10.0 ** Decimal(shown).as_tuple().exponent / 2 if rounded else 0.0
    return math.isclose(float(shown), float(actual), abs_tol=half_a_digit + 1e-12)


def _run_python(code, path, namespace):
    """Return what the statements without a comment print, and the faults of the comments."""
    values, faults = _comments(code, path)
    rest = ""
    for statement in ast.parse(code).body:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(ast.Module([statement], []), path, "exec"), namespace)
        line, printed = statement.end_lineno, output.getvalue()
        shown = values.pop(line, None)
        if shown is None:
            rest += printed
        elif not matches(shown, printed):
            faults.append(f"{path}:{line} shows {shown!r}, but prints {printed!r}")
    return rest, faults + [f"{path}:{line} has a comment within a statement" for line in values]


def _comments(code, path):
    """Return the values by their line, and the faults of the remarks."""
    values, faults = {}, []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT:
            line, column = token.start
            if token.line[:column].strip():
                values[line] = token.string.removeprefix("#").strip()
            elif re.search(r"\d", token.string):
                faults.append(f"{path}:{line} has a number in a remark, where nothing checks it")
    return values, faults


def _run_command(line):
    command = [sys.executable, "-m", *shlex.split(line)]
    return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
