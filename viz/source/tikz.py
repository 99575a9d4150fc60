"""`to_tikz`: a diagram as TikZ, with named styles and nodes so that it can be edited."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.errors import warn
from factorgraph.models.programs.program import Program
from factorgraph.viz.diagram import as_options, diagram
from factorgraph.viz.scene.edges import Edge, outside
from factorgraph.viz.scene.geometry import Point, centre, simplified
from factorgraph.viz.scene.nodes import (
    BAR_HEIGHT,
    CAPTION_SIZE,
    NAME_SIZE,
    PAD,
    SMALL_SIZE,
    VALUE_WIDTH,
    Node,
)
from factorgraph.viz.scene.scene import Medium, Scene, Tag
from factorgraph.viz.scene.style import BLUE, INK, LINE, NAMES, ORANGE
from factorgraph.viz.scene.words import LEADING, probability
from factorgraph.viz.source import tex
from factorgraph.viz.source.names import identifiers

MEDIUM = Medium(tex.measure)

_LARGEST = 14_000  # points; TeX's lengths end at 16,383, and PDF's pages at 14,400
_MOST_COMMANDS = 9_000
_MARGIN = 8

_OPENING = r"""% Run pdflatex on this file, or \input it in a paper that has \usepackage{tikz}.
\ifdefined\tikzpicture\else
  \documentclass{article}
  \usepackage{tikz, amsmath, amssymb}
  \usepackage[papersize={WIDTHpt,HEIGHTpt}, margin=0pt]{geometry}
  \pagestyle{empty}
  \def\fgclose{\end{document}}
  \begin{document}\centering
\fi
\begingroup"""
_CLOSING = r"""\end{tikzpicture}%
\endgroup
\csname fgclose\endcsname"""


def to_tikz(
    graph: FactorGraph | Program, posterior: Posterior | None = None, **options: Any
) -> str:
    """The picture of `plot_graph`, with the same options, as the text of a .tex file.

    pdflatex compiles it as it is, and a paper that loads tikz can `\\input` it. The styles are at
    its top. Each variable is a node named after it, which its edges and bars follow if it moves.
    With `math`, any LaTeX between the dollar signs of `labels` passes through.

    The bends of an edge stay where they are; delete them to make it straight.
    """
    return source(diagram(graph, posterior, as_options(**options), MEDIUM))


def source(scene: Scene) -> str:
    return "\n".join(_Writer(scene).lines()) + "\n"


class _Writer:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._names = scene, identifiers(scene)
        left, bottom, right, top = scene.frame
        self._origin = left, bottom
        self._size = right - left, top - bottom
        if max(self._size) > _LARGEST:
            raise ModelError(
                f"this picture is {max(self._size):,.0f} points long, and TeX can't go past "
                f"{_LARGEST:,}; let it wrap, or use around= to draw a neighbourhood"
            )

    def lines(self) -> Iterator[str]:
        scene = self._scene
        styles, body = _styles(scene), list(self._body())
        if len(body) > _MOST_COMMANDS:
            warn(f"pdflatex may run out of memory on these {len(body):,} shapes; use lualatex")
        width, height = (str(math.ceil(side) + 2 * _MARGIN + 1) for side in self._size)
        yield _OPENING.replace("WIDTH", width).replace("HEIGHT", height)
        text = "\n".join([*styles, *body])
        if r"\fgchar" in text:
            yield tex.FOREIGN
        for colour, name in NAMES.items():
            if f"fg{name}" in text:
                yield rf"\definecolor{{fg{name}}}{{HTML}}{{{colour[1:].upper()}}}%"
        yield r"\begin{tikzpicture}[x=1pt, y=1pt,"
        yield from (f"  {style}," for style in styles)
        yield "]"
        yield from (f"  {line}" for line in body)
        yield _CLOSING

    def _body(self) -> Iterator[str]:
        scene = self._scene
        corner = _pair((self._size[0] + _MARGIN, self._size[1] + _MARGIN))
        yield rf"\path ({-_MARGIN},{-_MARGIN}) rectangle {corner}; % the margin"
        annexes = [
            node for node in scene.drawn if not scene.compact and (node.caption or node.bars)
        ]
        sections = {
            "Nodes": [self._node(node, self._names[node]) for node in scene.drawn],
            "Edges": [line for edge in scene.edges for line in self._edge(edge)],
            "Bars and captions": [line for node in annexes for line in self._annex(node)],
            "Names": [line for tag in scene.tags for line in self._tag(tag)],
            "Legend": [line for key in scene.legend.values() for line in self._key(key)],
        }
        for title, lines in sections.items():
            if lines:
                yield f"% {title}"
                yield from lines

    def _node(self, node: Node, name: str) -> str:
        head = f"({name}) at {self._place(node.at)}" if name else f"at {self._place(node.at)}"
        if node.kind == "gap":
            dots = "cdots" if node.size[0] > node.size[1] else "vdots"
            return rf"\node[gap] {head} {{$\{dots}$}};"
        has_text = not (node.card or self._scene.compact)
        return rf"\node[{', '.join(_looks(node))}] {head} {{{self._text(node.text) * has_text}}};"

    def _edge(self, edge: Edge) -> Iterator[str]:
        for piece in edge.pieces:
            starts, ends = piece is edge.pieces[0], piece is edge.pieces[-1]
            looks = ["arrow" if edge.arrow and ends else "edge", *["dropped"] * edge.dashed]
            looks += [f"draw=fg{NAMES[edge.colour]}"] * (edge.colour != LINE)
            is_straight = len(simplified(piece, 0.3)) == 2
            path = outside(piece, edge.a) if starts else piece
            path = simplified(outside(path[::-1], edge.b)[::-1] if ends else path, 0.3)
            stops = [self._place(point) for point in path]
            if starts:
                stops[0] = self._end(edge.a, None if is_straight else path[0])
            if ends:
                stops[-1] = self._end(edge.b, None if is_straight else path[-1])
            yield rf"\draw[{', '.join(looks)}] {' -- '.join(stops)};"

    def _end(self, node: Node, point: Point | None) -> str:
        """The node, or a point on its border."""
        if point is None:
            return f"({self._names[node]})"
        angle = math.degrees(math.atan2(point[1] - node.y, point[0] - node.x))
        return f"({self._names[node]}.{round(angle) % 360})"

    def _annex(self, node: Node) -> Iterator[str]:
        beside = self._by(node, node.annex_at)
        if node.caption:
            yield rf"\node[caption] at {beside} {{{self._text(node.caption)}}};"
        elif node.card:
            yield rf"\node[title] at {self._by(node, node.text_at)} {{{self._text(node.text)}}};"
        else:
            yield rf"\node[panel, {_size(node.annex)}] at {beside} {{}};"
        for bar, track, _, _, colour in node.rows:
            look = {BLUE: "", ORANGE: "[map]", LINE: "[given]"}[colour]
            label, value = self._text(bar.label), self._text(probability(bar.value))
            arguments = f"{{{label}}}{{{bar.value:.4f}}}{{{value}}}"
            yield rf"\pic{look} at {self._by(node, track)} {{bar={arguments}}};"

    def _tag(self, tag: Tag) -> Iterator[str]:
        x, y = tag.leader[-1]
        reach = _pair((x - tag.node.x, y - tag.node.y))
        yield rf"\draw[leader] ({self._names[tag.node]}) -- +{reach};"
        yield rf"\node[tag] at {self._by(tag.node, centre(tag.box))} {{{self._text(tag.text)}}};"

    def _key(self, key: Node) -> Iterator[str]:
        yield self._node(key, "")
        at = self._place((key.parts[-1][0], key.y))
        yield rf"\node[legend] at {at} {{{self._text(key.caption)}}};"

    def _text(self, text: str) -> str:
        return tex.as_tex(text, self._scene.math)

    def _place(self, point: Point) -> str:
        return _pair((point[0] - self._origin[0], point[1] - self._origin[1]))

    def _by(self, node: Node, point: Point) -> str:
        """A place that moves with the node."""
        return f"([shift={{{_pair((point[0] - node.x, point[1] - node.y))}}}]{self._names[node]})"


def _styles(scene: Scene) -> list[str]:
    width, scale = scene.outline_width, scene.note_scale
    length = next((node.bar_length for node in scene.drawn if node.bars), 0)
    half = BAR_HEIGHT / 2
    return [
        "every node/.append style={inner sep=0pt, align=center, text=fgink}",
        "size/.style 2 args={minimum width=#1pt, minimum height=#2pt}",
        f"var/.style={{draw=fgink, fill=fgpaper, line width={width}pt, {_font(NAME_SIZE)}}}",
        "round/.style={circle, minimum size=#1pt}",
        "card/.style={var, rounded corners=4pt}",
        "input/.style={var, draw=fgline}",
        f"factor/.style={{draw=#1, fill=#1, line width={width}pt}}, factor/.default=fgink",
        "observed/.style={fill=fgshade}, soft/.style={fill=fgtrack}",
        f"highlighted/.style={{draw=fgred, line width={2.2 * width:.2f}pt}}",
        "dropped/.style={dash pattern=on 2.2pt off 1.8pt}",
        f"edge/.style={{draw=fgline, line width={scene.edge_width}pt, line join=round}}",
        "arrow/.style={edge, -latex}",
        f"gap/.style={{text=fgline, {_font(SMALL_SIZE)}}}",
        f"title/.style={{{_font(NAME_SIZE)}}}",
        f"caption/.style={{fill=fgpaper, {_font(CAPTION_SIZE)}}}",
        f"tag/.style={{fill=fgpaper, {_font(SMALL_SIZE * scale)}}}",
        f"leader/.style={{draw=fggreen, line width={scale:.1f}pt}}",
        f"legend/.style={{anchor=mid west, {_font(CAPTION_SIZE * scale)}}}",
        "panel/.style={draw=fgshade, fill=fgpaper, line width=0.6pt, rounded corners=3pt}",
        f"state/.style={{anchor=mid east, {_font(SMALL_SIZE)}}}",
        "share/.style={fill=fgblue}",
        "map/.style={share/.style={fill=fgorange}}, given/.style={share/.style={fill=fgline}}",
        "pics/bar/.style n args={3}{code={% a state, its probability, and that as text\n"
        rf"    \fill[fgtrack] (0,{-half:g}) rectangle ({length:g},{half:g});"
        rf" \path[share] (0,{-half:g}) rectangle ({length:g}*#2,{half:g});" + "\n"
        rf"    \node[state] at ({-PAD:g},0) {{#1}};"
        rf" \node[state] at ({length + VALUE_WIDTH:g},0) {{#3}};}}}}",
    ]


def _looks(node: Node) -> Iterator[str]:
    kind = "var" if node.kind == "variable" else node.kind  # TikZ has a key called `variable`
    if node.kind == "factor":
        yield (
            "factor"
            if node.colour == INK and not node.marked
            else f"factor=fg{NAMES[node.outline]}"
        )
        yield _size(node.size)
    elif node.card:
        yield f"card, {_size(node.size)}"
    elif node.size[0] == node.size[1]:
        yield f"{kind}, round={node.size[0]:.1f}"
    else:
        yield f"{kind}, {_size(node.size)}, rounded corners={node.radius:.1f}pt"
    flags = {"observed": node.observed, "soft": node.soft, "highlighted": node.marked}
    yield from (name for name, is_on in flags.items() if is_on)
    if node.dashed:
        yield "dropped, fill=fgpaper" if node.kind == "factor" else "dropped"
    if node.weight > 1 and not node.marked:
        yield f"highlighted, draw=fg{NAMES[node.outline]}"
    if node.level is not None:
        red, green, blue = bytes.fromhex(node.fill[1:])
        yield f"fill={{rgb,255:red,{red};green,{green};blue,{blue}}}, text={node.ink}"


def _font(size: float) -> str:
    return rf"font=\sffamily\fontsize{{{size:.3g}}}{{{size * LEADING:.3g}}}\selectfont"


def _size(size: Point) -> str:
    return f"size={{{size[0]:.1f}}}{{{size[1]:.1f}}}"


def _pair(point: Point) -> str:
    return f"({round(point[0], 1):zg},{round(point[1], 1):zg})"
