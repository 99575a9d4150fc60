"""DIMACS formulas in conjunctive normal form. Z is the count of their models, or their weight.

The variables are 1, 2, 3..., with the states 0 for false and 1 for true.
"""

from __future__ import annotations

import re
from collections import defaultdict

import numpy as np

from factorgraph import constraints
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.formats.cnf_weights import MAXSAT, check_projection, log_multiplier, log_weights
from factorgraph.io.parsing.scanner import Numbers, Scanner
from factorgraph.io.parsing.source import MAX_ENTRIES, MAX_ITEMS, Source

_MOST_DENSE = 6  # literals of a clause that is a table; a longer one is a chain
_CELLS_PER_LINK = 8

_COMMENTS = re.compile(r"(?:\s++|c[^\n]*+)*+")
_HEADER = re.compile(r"p[ \t]++(w?p?cnf)[ \t]++(\d{1,18})[ \t]++(\d{1,18})(?!\S)[^\n]*+")
_NO_CLAUSE = re.compile(r"^[ \t]*+(?:c|w\s|vp\s)[^\n]*+", re.MULTILINE)
_HARD_CLAUSE = re.compile(r"^h ", re.MULTILINE)
_END = re.compile(r"^[ \t]*+%", re.MULTILINE)  # SATLIB's files have a stray 0 after this
# Cachet's networks have fewer clauses than they say, but this last one shows that they are whole.
_CACHET_END = re.compile(r"^c query node\s++-?\d++[ \t]++0\s*+\Z", re.MULTILINE)


def parse(text: str, path: FilePath) -> FactorGraph:
    source = Scanner(text, path, _COMMENTS)
    if not text.startswith("p", source.place) and (hard := _HARD_CLAUSE.search(text)):
        raise source.error(hard.start(), MAXSAT)
    header = source.expect(_HEADER, "'p cnf VARIABLES CLAUSES'")
    count, due = int(header[2]), int(header[3])
    if max(count, due) > MAX_ITEMS:
        cause = f"the variables or the clauses pass the limit of {MAX_ITEMS:,}"
        raise source.error(header.start(), cause)
    source.declared(count + due)
    check_projection(source, count)
    weights = log_weights(source, header, count)
    clauses = _clauses(source, header.end(), count, due)

    graph = FactorGraph()
    graph.add_variables(range(1, count + 1), 2)
    if weights:
        graph.add_log_factors([[v] for v in weights], np.array(list(weights.values())))
    _add_clauses(graph, clauses)
    if constant := log_multiplier(source):
        graph.add_log_factor([], constant)
    return graph


def _clauses(source: Source, start: int, count: int, due: int) -> list[list[int]]:
    end = _END.search(source.text, start)
    body = _NO_CLAUSE.sub("", source.text[start : end.start() if end else None])
    numbers = Numbers(source.text[:start] + body, source.path, start)
    ends = np.flatnonzero(numbers.values == 0)
    lengths = np.diff(ends, prepend=-1, append=len(numbers.values)) - 1
    found = len(ends) + bool(lengths[-1])
    if found > MAX_ITEMS or _CELLS_PER_LINK * lengths[lengths > _MOST_DENSE].sum() > MAX_ENTRIES:
        cause = f"{MAX_ITEMS:,}, with {MAX_ENTRIES // _CELLS_PER_LINK:,} literals in long ones"
        raise numbers.error(start, f"the clauses pass the limit of {cause}")
    literals = numbers.integers(len(numbers.values), "a literal", -count, count)
    if lengths[-1]:
        cause = "the last clause doesn't end in 0; if the file is not cut short, add that"
        raise numbers.error(numbers.last, cause)
    if found < due and not (end or _CACHET_END.search(source.text, start)):
        cause = f"the header says {due:,} clauses, but the file has {found:,}"
        raise numbers.error(numbers.last, f"{cause}; if it is not cut short, correct the header")
    starts = np.append(0, ends + 1).tolist()
    return [literals[at : at + n] for at, n in zip(starts[:found], lengths.tolist(), strict=False)]


def _add_clauses(graph: FactorGraph, clauses: list[list[int]]) -> None:
    """A clause rules out one cell. Short ones that rule out the same cell share a table."""
    short: dict[tuple[int, ...], list[list[int]]] = defaultdict(list)
    for clause in clauses:
        true_at = {abs(literal): int(literal > 0) for literal in clause}
        if len(true_at) < len(set(clause)):  # with a literal and its negation, it always holds
            continue
        if len(true_at) > _MOST_DENSE:
            constraints.logical_or(graph, list(true_at), state=true_at)
        else:
            short[tuple(1 - state for state in true_at.values())].append(list(true_at))
    for cell, scopes in short.items():
        table = np.ones([2] * len(cell))
        table[cell] = 0
        graph.add_factors(scopes, table)
