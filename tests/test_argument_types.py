"""Every argument of every public call, given values of the wrong type."""

import functools
import importlib
import inspect
import os
import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support.graphs import binary

PINNED = Path(__file__).with_name("public_surface.txt").read_text().splitlines()
CALLS = [found[1] for line in PINNED if (found := re.match(r"factorgraph\.([\w.]+)\([^)]", line))]
OPTIONS = [line.split()[1] for line in PINNED if line.startswith("option ")]


class Odd:
    """Is right for no argument."""


JUNK = [
    *(None, -1, 3, 2.5, np.nan, True, "x", b"x", 1j, len, Odd),
    *([Odd()], [[Odd()]], [[0], [0, 1]], [{}], (None, None), {Odd()}, {"a": Odd()}, {Odd(): 1}),
    *(np.array(1.5), np.ones((2, 2, 2)), np.array(["a", "b"])),
]
LABELS = [("models.NoisyOr", "state"), ("models.NoisyMax", "absent")]
LABELS += [("models.Program.where", name) for name in ("condition", "a", "b")]
LABELS += [(f"models.Program.{name}", "values") for name in ("max", "min", "all", "any", "apply")]
PAIR = [[2.0, 1.0], [1.0, 2.0]]
HALVES = np.full((2, 2), 0.5)
PROGRAM = models.Program()
X, Y = [np.eye(2)], [["p", "q"]]


def graph():
    result = binary("abc")
    result.add_factor(["a", "b"], PAIR, name="f")
    result.add_factors([["b", "c"]], PAIR, name="g")
    return result


@functools.cache
def crf():
    return models.WindowCRF().fit(X, Y)


def layer():
    return importlib.import_module("factorgraph.models.torch").ChainCRF(2)


def graph_layer():
    return importlib.import_module("factorgraph.models.torch").GraphCRF(graph())


OWNERS = {
    "Batch": lambda: fg.plan(graph()).infer_batch([{}]),
    "ChainPosterior": lambda: fg.infer_chain(PAIR, PAIR),
    "FactorGraph": graph,
    "Plan": lambda: fg.plan(graph()),
    "Posterior": lambda: fg.infer(graph()),
    "Table": lambda: graph().factor("f").table,
    "models.Dynamic": lambda: models.Dynamic(binary("a"), binary("ab"), {"b": "a"}),
    "models.Program": lambda: PROGRAM,
    "models.Value": lambda: models.Program().flip(),
    "models.WindowCRF": crf,
    "viz.Explorer": lambda: viz.explore(binary("a")),
    "viz.Walkthrough": lambda: viz.animate(binary("a")),
    "models.torch.ChainCRF": layer,
    "models.torch.GraphCRF": graph_layer,
}


def right_arguments(call):
    """By name, or where the name alone doesn't settle it, by the end of the call's too."""
    values = {
        **dict.fromkeys(["graph", "other", "source"], graph()),
        **dict.fromkeys(["table", "tables", "unary", "pairwise", "V"], PAIR),
        **{name: ["a", "b"] for name in ("scope", "inputs", "names")},
        **dict.fromkeys(["k", "count", "coupling"], 1),
        **dict.fromkeys(["factor", "factors", "key"], "f"),
        **dict.fromkeys(["assignment", "reduce evidence"], dict.fromkeys("abc", 0)),
        **dict.fromkeys(["transition", "emission"], HALVES),
        **{"gold": [["O"]], "predicted": [["O"]]},
        **{"name": "a", "states": 2, "scopes": [["a", "b"]], "rows": [{"a": 0}], "X": X, "y": Y},
        **{"x": X[0], "sites": (2, 2), "initial": [0.5, 0.5], "strengths": [0.5], "frame": 0},
        **{"checks": [[1, 1]], "sentence": ["a"], "num_labels": 2, "filename": "steps.gif"},
        **{"path": "new.json", "read path": "g.json", "load path": "m.crf"},
        **dict.fromkeys(["read_conll path", "read_evidence path"], "0.txt"),
        **{"target": "a", "label": 0, "a": "a", "b": "b", "interventions": {"a": 0}},
        **{"first": binary("a"), "step": binary("ab"), "previous": {"b": "a"}, "length": 2},
        **{"entries": {(0, 1): 2.0}, "NoisyMax tables": [HALVES], "total inputs": ["a"]},
        **{"function": repr, "weight function": 2, "condition": True, "distribution": [0, 1]},
        "isin labels": [0],
        "named name": "n",
        "read_conllu path": "empty.txt",
        "save path": "new.html",
        "add_variable name": "d",
        "add_variables names": ["d"],
        "merge other": binary("a"),
        "group key": "g",
        "log_prob path": [0, 1],
        "with_log_tables tables": {"f": PAIR},
        "bayesian_network variables": {"a": 2},
        "bayesian_network tables": {"a": ([], [0.5, 0.5])},
        "linear_chain_window X": X[0],
        "plot_factor factor": graph().factor("f"),
        "plot_weights crf": crf(),
        "plot_bounds posterior": fg.infer(graph()),
        "plot_marginals posterior": fg.infer(graph()),
    }
    short = call.rpartition(".")[2]
    if "torch" in call:
        torch = pytest.importorskip("torch")
        values |= {"scores": torch.zeros(1, 2, 2), "labels": torch.zeros(1, 2, dtype=int)}
        values |= {"tables": {"f": torch.zeros(1, 2, 2)}, "states": [[0, 1, -1]]}
    if call.startswith("interop"):
        peer = pytest.importorskip(short.partition("_")[2]).__name__
        values["model"] = function_of(f"interop.to_{peer}")(graph())
    if short == "plot_comparison":
        values["comparison"] = fg.Comparison([], 0.0)
    optional = {
        "hidden_markov_model": {"observations": [0]},
        "linear_chain_window": {"offsets": {0: PAIR}},
        "parity_check_code": {"received": [0, 1], "flip": 0.1},
        "function": {"output": "c", "of": max},
        "total": {"output": "c"},
        "compare": {"engines": ["hugin"]},
        "fit_tables": {"rows": [{"a": 0}], "max_iterations": 1},
        "distribution": {"values": PROGRAM.flip()},
        "apply": {"values": 1},
        "max": {"values": 1},
        "min": {"values": 1},
        "infer_batch": {"rows": [{"a": 0}]},
    }
    parameters = inspect.signature(function_of(call)).parameters.values()
    needed = [
        p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
    ]
    return {n: values.get(f"{short} {n}", values.get(n)) for n in needed} | optional.get(short, {})


def function_of(call):
    owner, _, name = call.rpartition(".")
    if name == "do":
        return binary("a", ("a", [0.5, 0.5])).do
    if name in ("expectation", "variance"):
        return getattr(fg.infer(graph()).marginal("a"), name)
    if owner in OWNERS:
        return getattr(OWNERS[owner](), name)
    if call == "models.WindowCRF":  # as scikit-learn asks, only `fit` checks the parameters
        fitting = lambda **params: models.WindowCRF(**params).fit(X, Y)  # noqa: E731
        return functools.wraps(models.WindowCRF, updated=())(fitting)
    return getattr(importlib.import_module(f"factorgraph.{owner}".rstrip(".")), name)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fg.write(graph(), "g.json")
    crf().save("m.crf")
    Path("0.txt").write_text("0")
    Path("empty.txt").write_text("1\ta" + "\t_" * 8)


def call_with(function, arguments):
    """A program's `*values` can't go by name."""
    if "values" not in arguments:
        return function(**arguments)
    first = [
        arguments.pop(name) for name in ("distribution", "function", "chance") if name in arguments
    ]
    return function(*first, arguments.pop("values"), **arguments)


def outcome(call, arguments):
    with warnings.catch_warnings(action="ignore"):
        try:
            call_with(function_of(call), arguments)
        except fg.FactorGraphError:
            return "refused"
        except Exception as error:
            missing = isinstance(error, FileNotFoundError) and not os.path.exists("x")
            return "refused" if missing else repr(error)
        finally:
            plt.close("all")
    return "accepted"


@pytest.mark.heavy
@pytest.mark.parametrize("call", [c for c in CALLS if not c.endswith("_params")])
def test_an_argument_of_the_wrong_type_gets_our_error(call):
    if "torch" in call:
        pytest.importorskip("torch")
    assert outcome(call, right_arguments(call)) == "accepted"
    parameters = inspect.signature(function_of(call)).parameters
    names = [name for name in parameters if name not in ("options", "args", "kwargs")]
    faults = []
    for name in names + OPTIONS * ("options" in parameters):
        for value in (Odd(), *JUNK):
            result = outcome(call, right_arguments(call) | {name: value})
            may_suit = not isinstance(value, Odd) or (call, name) in LABELS
            if result != "refused" and not (result == "accepted" and may_suit):
                faults.append(f"{call}({name}={value!r:.30}): {result:.90}")
    assert not faults, "\n".join(faults)
