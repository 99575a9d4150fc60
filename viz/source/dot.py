"""`to_dot`: a diagram in Graphviz's language."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Iterator
from typing import Any

from factorgraph import FactorGraph, Posterior
from factorgraph.models.programs.program import Program
from factorgraph.viz.diagram import as_options, diagram
from factorgraph.viz.scene.edges import Edge
from factorgraph.viz.scene.nodes import CAPTION_SIZE, NAME_SIZE, SMALL_SIZE, Node, Row
from factorgraph.viz.scene.scene import Medium, Scene
from factorgraph.viz.scene.style import INK, LINE, PAPER, TRACK
from factorgraph.viz.scene.words import estimate, probability
from factorgraph.viz.source.names import identifiers

_RANKS = {None: "TB", "down": "TB", "right": "LR", "up": "BT", "left": "RL"}
_TABLE = '<table border="0" cellpadding="0" {}>{}</table>'


def to_dot(graph: FactorGraph | Program, posterior: Posterior | None = None, **options: Any) -> str:
    """The picture of `plot_graph`, with the same options, as the text of a .dot file.

    `dot` and the other programs of Graphviz lay it out afresh, and `neato -n` keeps our places.
    Graphviz sets no formulas, so `math` has no effect.
    """
    chosen = dataclasses.replace(as_options(**options), math=False)
    scene = diagram(graph, posterior, chosen, Medium(estimate, zooms=True, cards=True))
    return "\n".join(_lines(scene, _RANKS[chosen.direction])) + "\n"


def _lines(scene: Scene, ranks: str) -> Iterator[str]:
    names = identifiers(scene)
    font = {"fontname": "Helvetica", "fontsize": NAME_SIZE, "fontcolor": INK}
    yield "digraph model {"
    yield f"  graph {_attributes(rankdir=ranks, splines='true', esep='+1', ranksep=0.3, **font)};"
    yield f"  node {_attributes(style='filled', color=INK, fillcolor=PAPER, margin=0.05, **font)};"
    yield f"  edge {_attributes(dir='none', color=LINE, arrowsize=0.6)};"
    if scene.legend:
        yield _legend(scene)
    for node in scene.drawn:
        if node.kind != "gap":
            yield f'  "{names[node]}" {_node(node)};'
    for edge in scene.edges:
        a, b = _ends(edge)
        looks = {"dir": "forward"} if edge.arrow else {}
        looks |= {"style": "dashed"} if edge.dashed else {}
        looks |= {"color": edge.colour} if edge.colour != LINE else {}
        yield f'  "{names[a]}" -> "{names[b]}" {_attributes(**looks)}'.rstrip() + ";"
    yield "}"


def _ends(edge: Edge) -> tuple[Node, Node]:
    """`dot` puts the first above the second: a parent, then its child's table, then the child."""
    is_upward = edge.a.kind == "factor" and edge.b.kind == "variable" and not edge.arrow
    return (edge.b, edge.a) if is_upward else (edge.a, edge.b)


def _node(node: Node) -> str:
    is_round = node.radius and not node.card and node.size[0] == node.size[1]
    styles = [
        "filled",
        *["rounded"] * bool(node.radius and not is_round),
        *["dashed"] * node.dashed,
    ]
    looks: dict[str, Any] = {
        "label": _Markup(_bars(node)) if node.bars else node.text,
        "shape": "circle" if is_round else "box",
        "pos": f"{node.x:z.1f},{node.y:z.1f}",
        "width": round(node.size[0] / 72, 3),
        "height": round(node.size[1] / 72, 3),
    }
    defaults = {"style": "filled", "color": INK, "fillcolor": PAPER, "fontcolor": INK, "xlabel": ""}
    own = {
        "style": ",".join(styles),
        "color": node.outline,
        "fillcolor": node.fill,
        "fontcolor": node.ink,
        "xlabel": node.caption,
    }
    looks |= {key: value for key, value in own.items() if value != defaults[key]}
    looks |= {"margin": 0} if is_round else {}
    looks |= {"penwidth": node.weight} if node.weight > 1 else {}
    return _attributes(**looks)


def _bars(node: Node) -> str:
    title = f'<tr><td colspan="3">{_markup(node.text)}</td></tr>'
    return _TABLE.format('cellspacing="2"', title + "".join(map(_row, node.rows)))


def _row(row: Row) -> str:
    filled = round(row.bar.value * row.length)
    cell = '<td fixedsize="true" width="{}" height="6" bgcolor="{}"></td>'
    parts = (filled, row.colour), (round(row.length) - filled, TRACK)
    size = f'cellspacing="0" fixedsize="true" width="{row.length:g}" height="6"'
    track = _TABLE.format(size, f"<tr>{''.join(cell.format(*p) for p in parts if p[0])}</tr>")
    label, value = (_markup(t, SMALL_SIZE) for t in (row.bar.label, probability(row.bar.value)))
    return f'<tr><td align="right">{label}</td><td>{track}</td><td align="right">{value}</td></tr>'


def _legend(scene: Scene) -> str:
    sample = '<td fixedsize="true" width="9" height="9" border="1" color="{}" bgcolor="{}"{}></td>'
    cells = [
        sample.format(key.outline, key.fill, ' style="dashed"' * key.dashed)
        + f"<td>{_markup(key.caption, CAPTION_SIZE)}</td>"
        for key in scene.legend.values()
    ]
    table = _TABLE.format('cellspacing="4"', f"<tr>{''.join(cells)}</tr>")
    return f"  label=<{table}>;"


class _Markup(str):
    """An HTML-like label, which goes between angle brackets."""


def _markup(text: str, size: float = NAME_SIZE) -> str:
    """Graphviz expands `\\N` and the like even here."""
    escaped = html.escape(text).replace("\\", "\\\\").replace("\n", "<br/>")
    return f'<font point-size="{size:g}">{escaped or " "}</font>'


def _attributes(**values: Any) -> str:
    listed = ", ".join(f"{key}={_value(value)}" for key, value in values.items())
    return f"[{listed}]" if listed else ""


def _value(value: Any) -> str:
    if isinstance(value, _Markup):
        return f"<{value}>"
    if not isinstance(value, str):
        return f"{value:g}"
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"}  # entities are read here too
    return '"' + value.translate(str.maketrans(escapes)) + '"'
