"""What the page shows when a factor is clicked: each kind in its own terms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from factorgraph import Factor, FactorGraph
from factorgraph.graph.factor_graph import factor_store, scopes_of
from factorgraph.graph.kinds.noisy_max import NoisyMaxKind
from factorgraph.graph.kinds.noisy_or import NoisyOrKind
from factorgraph.graph.kinds.sparse import Function, Sparse
from factorgraph.util.formatting import show_count
from factorgraph.viz.explorer import Json
from factorgraph.viz.explorer.rules import rule_of
from factorgraph.viz.explorer.sheets import sent, sheet
from factorgraph.viz.scene.arrows import child_of
from factorgraph.viz.scene.window import groups_of
from factorgraph.viz.scene.words import distinct, listed, shown
from factorgraph.viz.working.plain import cells_of

_MOST_WORKED_OUT = 256  # cells of a gate or a constraint that is also shown as a table


def titles_of(graph: FactorGraph, terms: Mapping[int, str]) -> dict[int, str]:
    """By id. `terms` has a word for some factors that have no name and are in no named group."""
    words = {id: name for name, ids in groups_of(graph).items() for id in ids} | dict(terms)
    words |= {f.id: group.name for group in graph.groups if group.name for f in group}
    scopes = scopes_of(graph)
    return {f.id: _title(f, scopes[f.id], f.name or words.get(f.id)) for f in graph.factors}


def _title(factor: Factor, scope: tuple[Any, ...], name: str | None) -> str:
    if (child := child_of(factor)) in scope:
        parents = listed([each for each in scope if each != child], 400)
        title = f"P({listed([child])}{' | ' * bool(parents)}{parents})"
        return title if name in (None, child) else f"{shown(name, 60)}: {title}"
    kind = "factor" if factor.kind == "dense" else factor.kind
    what = shown(name or factor.constraint or kind, 60)
    return f"{what} on {listed(scope, 400)}" if scope else what


def table_of(graph: FactorGraph, factor: Factor, most: int) -> Json:
    """Its rule in words, its own numbers, and its dense table, with up to `most` cells of each."""
    rule, own = _in_its_own_terms(graph, factor, most)
    cells = cells_of(factor)
    has_table = factor.kind == "dense" or (cells <= _MOST_WORKED_OUT and factor.kind != "sparse")
    has_table &= not isinstance(factor_store(graph).kinds.get(factor.id), Function)
    logs = factor.log_table.ravel()[:most] if has_table else np.empty(0)
    is_extreme = np.abs(logs[np.isfinite(logs)]).max(initial=0) > 30
    return {
        "rule": rule,
        "own": own,
        "logs": list(map(sent, logs.tolist())),
        "asLogs": bool(is_extreme and child_of(factor) is None),
        "note": _first(len(logs), cells, "cells") if has_table else "",
    }


def _in_its_own_terms(graph: FactorGraph, factor: Factor, most: int) -> tuple[str, Json | None]:
    kind = factor_store(graph).kinds.get(factor.id)
    names, states = distinct(factor.scope, 60), [distinct(each, 60) for each in factor.states]
    if isinstance(kind, NoisyOrKind):
        return _noisy_or(kind, names, states)
    if isinstance(kind, NoisyMaxKind):
        return _noisy_max(kind, names, states, most)
    if isinstance(kind, Sparse):
        return _entries(kind, names, states, most)
    return rule_of(graph, factor) if factor.constraint else "", None


def _noisy_or(kind: NoisyOrKind, names: list[str], states: list[list[str]]) -> tuple[str, Json]:
    *causes, effect = (
        f"{name} = {labels[on]}"
        for name, labels, on in zip(names, states, kind.fields["on"], strict=True)
    )
    chances = _logs(np.append(kind.fields["leak"], kind.fields["strengths"]))
    rule = (
        f"This is a noisy-OR. Each cause that is present gives {effect} by itself, with its "
        "strength as the chance. The leak is a cause that is always present."
    )
    return rule, sheet(["cause", "strength"], 1, zip(["leak", *causes], chances, strict=True))


def _noisy_max(
    kind: NoisyMaxKind, names: list[str], states: list[list[str]], most: int
) -> tuple[str, Json]:
    causes = [f"{n} = {x}" for n, labels in zip(names[:-1], states, strict=False) for x in labels]
    levels = [states[-1][level] for level in kind.levels]
    chances = _logs(kind.fields["causes"].reshape(-1, len(levels))[:, kind.levels])
    rows = [[cause, *row] for cause, row in zip([*causes, "leak"], chances, strict=True)]
    kept = rows[-1:] + rows[:-1][: most // len(levels)]
    rule = (
        f"This is a noisy-MAX. Each cause gives {names[-1]} a level by itself, with the chances in "
        "its row, and the highest of those prevails. The levels rise from left to right. The leak "
        "is a cause that is always present."
    )
    return rule, sheet(["cause", *levels], 1, kept, _first(len(kept) - 1, len(causes), "causes"))


def _entries(
    kind: Sparse, names: list[str], states: list[list[str]], most: int
) -> tuple[str, Json]:
    count = max(1, most // (len(names) + 1))
    cells = [[*map(list.__getitem__, states, cell)] for cell in kind.cells[:count].tolist()]
    note = _first(len(cells), len(kind.cells), "entries")
    if isinstance(kind, Function):
        rule = f"This is a function: each row has the value of {names[-1]} for those inputs."
        return rule, sheet(names, len(names) - 1, cells, note)
    rows: list[list[Any]] = [[*cell, log] for cell, log in zip(cells, kind.logs, strict=False)]
    if len(kind.cells) < math.prod(kind.shape):
        rows.insert(0, ["any other", *[""] * (len(names) - 1), kind.default])
    rule = "This is a sparse factor: it lists some cells, and all others have one value."
    return rule, sheet([*names, "value"], len(names), rows, note)


def _logs(chances: Iterable[Any]) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(chances)).tolist()


def _first(count: int, total: int, what: str) -> str:
    whole = show_count(min(total, 10**300))
    return f"These are the first {count:,} of its {whole} {what}." if count < total else ""
