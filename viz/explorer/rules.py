"""What a constraint demands, as a sentence."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from factorgraph import Factor, FactorGraph, ModelError, constraints
from factorgraph.graph.factor_graph import factor_store, variable_store
from factorgraph.viz.scene.arrows import child_of
from factorgraph.viz.scene.words import listed, shown

_MOST_TRIED = 8  # labels, for the one that a constraint counts

_COMPARISONS = {
    "equal": "all take the same label",
    "different": "take different labels",
    "all different": "all take different labels",
}
_FOLDS = {
    "sum": "the sum of",
    "max": "the largest of",
    "min": "the smallest of",
    "all": "whether all are true of",
    "any": "whether any is true of",
}
_COUNTS: dict[str, tuple[str, Callable[..., Factor]]] = {
    "and": ("all", constraints.logical_and),
    "or": ("at least 1", constraints.logical_or),
    "even parity": ("an even number", constraints.parity),
    "odd parity": ("an odd number", partial(constraints.parity, odd=True)),
}


def rule_of(graph: FactorGraph, factor: Factor) -> str:
    kind, (*inputs, last) = factor.constraint or "", factor.scope
    if kind in _COMPARISONS:
        return f"It demands that {listed(factor.scope, 400)} {_COMPARISONS[kind]}."
    if kind == "total":
        return f"It demands that {listed([last])} is the sum of {listed(inputs, 400)}."
    if kind in _FOLDS:
        rule = f"{listed([last])} is {_FOLDS[kind]} {listed(inputs, 400)}"
        return f"It demands that {rule}, with any constants and repeats that the program gave."
    if bound := re.fullmatch(r"(exactly|at least|at most) (\d+)", kind):
        add = partial(getattr(constraints, bound[1].replace(" ", "_")), k=int(bound[2]))
        return _counting(graph, factor, kind, add)
    return _counting(graph, factor, *_COUNTS[kind]) if kind in _COUNTS else f"It demands: {kind}."


def _counting(graph: FactorGraph, factor: Factor, count: str, add: Callable[..., Factor]) -> str:
    """A graph doesn't record which label is counted, so this finds one that gives its tables."""
    *inputs, last = factor.scope

    def sentence(on: str, has_output: bool) -> str:
        if has_output:
            rule = f"{listed([last])} is {on} just when {count} of {listed(inputs, 400)} are {on}"
        else:
            rule = f"{count} of {listed(factor.scope, 400)} are {on}"
        return f"It demands that {rule}."

    for label in factor.states[0][::-1][:_MOST_TRIED]:
        for scope, more in (([*inputs, last], {}), (inputs, {"output": last})):
            blank = FactorGraph()
            for name, states in zip(factor.scope, factor.states, strict=True):
                blank.add_variable(name, states)
            with contextlib.suppress(ModelError, TypeError):  # A parity takes no output.
                if _tables(blank, add(blank, scope, state=label, **more)) == _tables(graph, factor):
                    return sentence(shown(label, 60), bool(more))
    rule = sentence("on", child_of(factor) == last)
    return f"{rule} Each variable has a label of its own that counts as on."


def _tables(graph: FactorGraph, factor: Factor) -> Any:
    store, sizes = factor_store(graph), variable_store(graph).sizes.array
    if factor.id in store.kinds:
        return store.kinds[factor.id].fingerprint()
    return [store.table(id, sizes).tobytes() for id in store.constraints[factor.id].ids]
