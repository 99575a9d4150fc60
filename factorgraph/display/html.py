"""What a notebook shows for a graph, a table, a posterior and a plan: small, escaped HTML."""

from __future__ import annotations

import html
import math
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from factorgraph.graph.table import Table, full_scale, heading_of
from factorgraph.util.formatting import html_table
from factorgraph.util.labels import Name

if TYPE_CHECKING:
    from factorgraph.graph.factor_graph import FactorGraph
    from factorgraph.graph.views import Factor

_MOST_ROWS, _MOST_STATES, _MOST_SEARCHED = 40, 8, 5_000
_PITCH, _LETTER = 22, 7.3  # pixels: a row, and a character of the 12-pixel monospace font
_BLUE, _GREY = "#0072b2", "#8a9099"


def graph_html(graph: FactorGraph) -> str:
    """The first variables with their states, joined to the factors that lie among them."""
    names = {name: i for i, name in enumerate(islice(graph.variables, _MOST_ROWS))}
    inside = (f for f in graph.factors[:_MOST_SEARCHED] if all(n in names for n in f.scope))
    factors = sorted(
        islice(inside, 2 * _MOST_ROWS),
        key=lambda f: sum(names[n] for n in f.scope) / max(len(f.scope), 1),
    )
    left = [f"{_cut(n, 30)}: {_cut(_some(graph.variables[n].states), 40)}" for n in names]
    groups = {f.id: g.name for g in graph.groups if g.name for f in g[:_MOST_SEARCHED]}
    right = [_cut(_formula(factor, groups.get(factor.id, "f")), 56) for factor in factors]
    edges = [(names[name], j) for j, factor in enumerate(factors) for name in factor.scope]
    note = ""
    if len(names) < len(graph.variables) or len(factors) < len(graph.factors):
        note = f"Shown: the first {len(names)} variables, and {len(factors)} factors among them."
    return _framed(repr(graph), _bipartite(left, right, edges), note)


def table_html(table: Table) -> str:
    """A row for each of the first cells, with a bar."""
    head = "".join(f"<th>{_text(name)}</th>" for name in table.scope)
    full = full_scale(table)
    rows = []
    for key, value in islice(table.items(), _MOST_ROWS):
        bar = _bar(value / full if 0 < full < math.inf else 0, 120, _BLUE)
        labels = (key,) if len(table.scope) == 1 else key
        cells = "".join(f"<td>{_text(label)}</td>" for label in labels)
        rows.append(f"<tr>{cells}<td>{value:.6g}</td><td>{bar}</td></tr>")
    size = math.prod(table.shape)
    body = f"<table><tr>{head}<th>{heading_of(table)}</th><th></th></tr>{''.join(rows)}</table>"
    return _framed("", body, f"{size - len(rows):,} more cells." if size > len(rows) else "")


def marginals_html(
    title: str, marginals: Mapping[Name, Table], names: Sequence[Name], observed: Container[Name]
) -> str:
    """A row of bars for each of the first names."""
    rows = [
        f"<tr><th>{_text(name)}</th>{_marginal_cells(marginals[name], name in observed)}</tr>"
        for name in names[:_MOST_ROWS]
    ]
    rest = len(names) - len(rows)
    note = f"{rest:,} more variables." if rest else ""
    return _framed(title, f"<table>{''.join(rows)}</table>", note)


def note_html(title: str, note: str) -> str:
    return _framed(title, "", _cut(note, 500))


def plan_html(lines: Sequence[tuple[str, str]]) -> str:
    return _framed("Plan", html_table(lines, header=False), "")


def _formula(factor: Factor, group: str) -> str:
    scope = factor.scope
    if scope and factor.attrs.get("child") == scope[-1]:
        return f"P({scope[-1]} | {_some(scope[:-1])})" if scope[:-1] else f"P({scope[-1]})"
    return f"{factor.name or factor.constraint or group}({_some(scope)})"


def _marginal_cells(table: Table, observed: bool) -> str:
    """The states in order; the likeliest, if they are many."""
    cells = list(table.items())
    likeliest = sorted(range(len(cells)), key=lambda i: -cells[i][1])
    kept = [cells[i] for i in sorted(likeliest[: 1 if observed else _MOST_STATES])]
    texts = [
        f"{_text(label)} {'(observed)' if observed else f'<b>{_rounded(p)}</b>'}<br>"
        + _bar(p, 80, _GREY if observed else _BLUE)
        for label, p in kept
    ]
    if not observed and len(kept) < len(cells):
        texts.append(f"{len(cells) - len(kept):,} more")
    return "".join(f'<td style="text-align:left">{text}</td>' for text in texts)


def _rounded(p: float) -> str:
    """Three digits, which say 1 only where that is exact."""
    return "&gt;0.999" if 0.999 < p < 1 - 1e-12 else f"{p:.3g}"


def _bipartite(left: list[str], right: list[str], edges: list[tuple[int, int]]) -> str:
    """An SVG of labelled circles (left) and squares (right), in the page's text colour."""
    height = _PITCH * max(len(left), len(right), 1)
    x0 = round(_LETTER * max(map(len, left), default=0)) + 16
    x1 = x0 + 130
    width = x1 + round(_LETTER * max(map(len, right), default=0)) + 16
    ys, zs = (
        [round(height * (i + 0.5) / len(side)) for i in range(len(side))] for side in (left, right)
    )
    parts = [f'<path d="M{x0 + 6} {ys[i]}L{x1} {zs[j]}" stroke="{_GREY}"/>' for i, j in edges]
    for text, y in zip(left, ys, strict=True):
        parts.append(f'<circle cx="{x0}" cy="{y}" r="6" fill="none" stroke="currentColor"/>')
        parts.append(
            f'<text x="{x0 - 12}" y="{y + 4}" text-anchor="end">{html.escape(text)}</text>'
        )
    for text, y in zip(right, zs, strict=True):
        parts.append(f'<rect x="{x1 - 4}" y="{y - 4}" width="8" height="8"/>')
        parts.append(f'<text x="{x1 + 12}" y="{y + 4}">{html.escape(text)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="monospace" font-size="12" fill="currentColor">{"".join(parts)}</svg>'
    )


def _framed(title: str, body: str, note: str) -> str:
    """The classes keep MathJax from reading names with dollar signs as formulas."""
    head = f"<p><b>{html.escape(title)}</b></p>" if title else ""
    foot = f"<p>{html.escape(note)}</p>" if note else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{head}{body}{foot}</div>'


def _bar(share: float, width: int, colour: str) -> str:
    return (
        f'<div style="width:{width}px;background:#8882">'
        f'<div style="width:{share:.1%};height:8px;background:{colour}"></div></div>'
    )


def _some(values: Iterable[object]) -> str:
    first = [str(value) for value in islice(values, _MOST_STATES + 1)]
    return ", ".join(first[:_MOST_STATES] + ["…"] * (len(first) > _MOST_STATES))


def _cut(value: object, most: int) -> str:
    text = str(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def _text(value: object) -> str:
    return html.escape(_cut(value, 80))
