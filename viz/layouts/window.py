"""A `linear_chain_window` graph as on a slide: labels above, inputs below, factors between."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from statistics import median

from factorgraph import FactorGraph
from factorgraph.viz.layouts.chain import wrap
from factorgraph.viz.scene.edges import Edge
from factorgraph.viz.scene.nodes import DIAMETER, NAME_SIZE, SQUARE, Node, line_up
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.sizes import fit, give_caption
from factorgraph.viz.scene.style import FAINT, INK, LINE, OFFSET_HUES
from factorgraph.viz.scene.window import Term, has_input, labels_of, offset_name, terms_of
from factorgraph.viz.scene.words import subscripted


def arrange(scene: Scene, graph: FactorGraph) -> bool:
    """False unless the scene has labels of a window chain, and at most one other variable."""
    names = enumerate(labels_of(graph), 1)
    positions = {scene.variables[name]: k for k, name in names if name in scene.variables}
    if scene.network or not positions or len(scene.variables) > len(positions) + 1:
        return False
    terms = terms_of(graph, list(scene.factors))
    if terms is None:
        return False
    slide = _Slide(scene, graph, positions, {scene.factors[id]: t for id, t in terms.items()})
    wrap(scene, list(positions), {v: slide.hang(v) for v in positions}, slide.inputs)
    return True


class _Slide:
    """Knows which inputs each unary factor reads, and adds them to the scene."""

    def __init__(
        self, scene: Scene, graph: FactorGraph, positions: dict[Node, int], terms: dict[Node, Term]
    ) -> None:
        self.scene, self.graph, self.positions, self.terms = scene, graph, positions, terms
        self.record = record = graph.attrs["window"]
        self.offsets = sorted(record["offsets"])
        self.is_split = record["split"] and record["form"] == "offsets"  # a window is one term
        self.hues: dict[int, str] = {}
        if self.is_split and len(self.offsets) <= len(OFFSET_HUES):
            self.hues = dict(zip(sorted(self.offsets, key=abs), OFFSET_HUES, strict=False))
        for d in sorted(self.hues):
            scene.legend[offset_name(d)] = Node("factor", colour=self.hues[d])
        self.slots = self._slots() if self.is_split else {}
        self.under: dict[Node, list[Node]] = {}
        self.diameter = min(DIAMETER if v.card else min(v.size) for v in positions)
        self.drop = max(v.size[1] for v in positions) / 2 + 1.9 * scene.spacing
        reach = min(max(map(abs, self.offsets)), 10)
        self.floor = -2 * self.drop - (0.5 + 0.7 * reach) * scene.spacing

    def hang(self, v: Node) -> list[Node]:
        """Put a label's unary factors under it, and a stand-in that keeps room for its input."""
        terms = self.under[v] = [f for f in v.unary if f in self.terms]
        if self.is_split:
            terms += self._ghosts(v)
            for factor in terms:
                (d,) = self.terms[factor].offsets
                factor.colour = self.hues.get(d, INK)
                factor.x = self.slots[d]
                factor.y = -self.drop
        else:
            line_up(terms, (0, -self.drop))
        return [*terms, self._input(self.positions[v], 0)]

    def inputs(self, row: Sequence[Node], pitch: float) -> list[Node]:
        """The inputs that a row reads. Those of a neighbouring row are repeated."""
        made: dict[int, Node] = {}
        for v in row:
            for factor in self.under[v]:
                for d in self.terms[factor].offsets:
                    k = self.positions[v] + d
                    if not (has_input(self.graph, k) or self.scene.ghosts):
                        continue
                    if k not in made:
                        made[k] = self._input(k, v.x + d * pitch)
                    absent = made[k].dashed
                    colour = self.hues.get(d, FAINT if absent else LINE)
                    self.scene.lines.append(Edge(factor, made[k], colour, absent))
        self.scene.extras += made.values()
        return list(made.values())

    def _slots(self) -> dict[int, float]:
        """How far right of its label each offset's term is. Each has room for its captions."""
        widths = dict.fromkeys(self.offsets, 4.0 if self.scene.compact else SQUARE)
        for factor, term in self.terms.items():
            (d,) = term.offsets
            if not self.scene.turned:  # Its caption goes where neither of its edges runs.
                factor.side = (1, 1 if d > 0 else -1)
            widths[d] = max(widths[d], factor.box[2] - factor.box[0])
        xs = [0.0, *accumulate(width + 0.6 * self.scene.spacing for width in widths.values())][:-1]
        return {d: x - median(xs) for d, x in zip(self.offsets, xs, strict=True)}

    def _ghosts(self, v: Node) -> list[Node]:
        """The terms of this label that an indicator drops."""
        k, scene = self.positions[v], self.scene
        dropped = [d for d in self.offsets if scene.ghosts and not has_input(self.graph, k + d)]
        side = 4.0 if scene.compact else SQUARE
        ghosts = [Node("factor", size=(side, side), dashed=True) for _ in dropped]
        for ghost, d in zip(ghosts, dropped, strict=True):
            self.terms[ghost] = Term(k, [d])
            scene.lines.append(Edge(v, ghost, self.hues.get(d, LINE), dashed=True))
        scene.extras += ghosts
        return ghosts

    def _input(self, k: int, x: float) -> Node:
        scene, exists = self.scene, has_input(self.graph, k)
        node = Node("input", size=(self.diameter,) * 2, x=x, y=self.floor)
        node.observed, node.dashed = exists, not exists
        if 1 <= k <= self.record["length"]:
            node.key = f"x{k}"
            node.text = subscripted(node.key) if scene.math else node.key
            give_caption(scene, node, scene.input_words.get(node.key, ""))
        elif exists:
            node.text = "start" if k < 1 else "end"
        else:
            dropped = "dropped term" if self.record["form"] == "offsets" else "zero input"
            scene.legend[dropped] = Node("factor" if self.is_split else "input", dashed=True)
        if not scene.compact and scene.measure(node.text, NAME_SIZE)[0] + 5 > self.diameter:
            fit(scene, [node])
        if scene.turned:
            node.turn()
        return node
