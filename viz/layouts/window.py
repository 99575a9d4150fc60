"""A `linear_chain_window` graph as on a slide: labels above, inputs below, factors between."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from factorgraph import FactorGraph
from factorgraph.viz.layouts.chain import wrap
from factorgraph.viz.scene.nodes import NAME_SIZE, Line, Node, Scene, fit, line_up
from factorgraph.viz.scene.style import BLUE, FAINT, GREEN, INK, LINE, ORANGE, PINK, RED, SKY

_HUES = (BLUE, GREEN, PINK, SKY, RED, ORANGE)  # orange last, since it marks the MAP state

Reads = dict[Node, Sequence[int]]  # the offsets of the inputs that each unary factor reads


def labels_of(graph: FactorGraph) -> list[str]:
    """The names of a window chain's labels, in order; none for any other graph."""
    match graph.attrs.get("window"):
        case {"length": int(length), "unary": list()} if f"y{length}" in graph.variables:
            return [f"y{k}" for k in range(1, length + 1)]
    return []


def arrange(scene: Scene, graph: FactorGraph, ghosts: bool) -> bool:
    """False unless the scene has labels of a window chain, and at most one other variable."""
    names = enumerate(labels_of(graph), 1)
    positions = {scene.variables[name]: k for k, name in names if name in scene.variables}
    if not positions or len(scene.variables) > len(positions) + 1:
        return False
    record = graph.attrs["window"]
    reads = _reads(scene, record, positions)
    if reads is None:
        return False
    slide = _Slide(scene, record, positions, reads, ghosts)
    wrap(scene, list(positions), {v: slide.hang(v) for v in positions}, slide.inputs)
    return True


def _reads(scene: Scene, record: dict[str, Any], positions: dict[Node, int]) -> Reads | None:
    """None if the recorded ids are now those of other factors, as after a merge into a graph."""
    reads: Reads = {}
    for group in record["unary"]:
        for i in range(group["count"]):
            if factor := scene.factors.get(group["first_id"] + i):
                if [positions.get(v) for v in factor.neighbours] != [group["first_position"] + i]:
                    return None
                reads[factor] = group["offsets"]
    return reads


class _Slide:
    """Knows which inputs each unary factor reads, and adds them to the scene."""

    def __init__(
        self,
        scene: Scene,
        record: dict[str, Any],
        positions: dict[Node, int],
        reads: Reads,
        ghosts: bool,
    ) -> None:
        self.scene, self.record, self.positions, self.ghosts = scene, record, positions, ghosts
        self.reads = reads
        offsets = sorted(record["offsets"], key=lambda d: (abs(d), d))
        self.hues = {d: _HUES[i % len(_HUES)] for i, d in enumerate(offsets) if record["split"]}
        for d in sorted(self.hues):
            scene.legend[f"offset {d:+}" if d else "offset 0"] = Node("factor", colour=self.hues[d])
        self.terms: dict[Node, list[Node]] = {}
        self.drop = max(v.size[1] for v in positions) / 2 + 1.9 * scene.spacing
        self.floor = -2 * self.drop - (0.8 + 0.4 * max(map(abs, offsets))) * scene.spacing

    def hang(self, v: Node) -> list[Node]:
        """Put a label's unary factors under it, and a spacer that keeps room for its input."""
        terms = self.terms[v] = [f for f in v.unary if f in self.reads]
        if self.hues:
            terms += self._ghosts(v)
            pitch = max((f.box[2] - f.box[0] for f in terms), default=0) + 0.6 * self.scene.spacing
            for factor in terms:
                (d,) = self.reads[factor]
                factor.colour = self.hues[d]
                factor.x = pitch * (sorted(self.hues).index(d) - (len(self.hues) - 1) / 2)
                factor.y = -self.drop
        else:
            line_up(terms, (0, -self.drop))
        return [*terms, Node("gap", size=v.size, y=self.floor)]

    def inputs(self, row: Sequence[Node], pitch: float) -> list[Node]:
        """The inputs that a row reads. Those of a neighbouring row are repeated."""
        made: dict[int, Node] = {}
        for v in row:
            for factor in self.terms[v]:
                for d in self._offsets(factor):
                    k = self.positions[v] + d
                    if not (self._exists(k) or self.ghosts):
                        continue
                    if k not in made:
                        made[k] = self._input(k, v.x + d * pitch, v)
                    absent = made[k].dashed
                    colour = self.hues.get(d, FAINT if absent else LINE)
                    self.scene.lines.append(Line(factor, made[k], colour, absent))
        self.scene.extras += made.values()
        return list(made.values())

    def _offsets(self, factor: Node) -> Sequence[int]:
        return self.reads[factor] if self.hues else self.record["offsets"]

    def _exists(self, k: int) -> bool:
        return bool(self.record["padded"] or 1 <= k <= self.record["length"])

    def _ghosts(self, v: Node) -> list[Node]:
        """The terms of this label that an indicator drops."""
        dropped = [d for d in self.hues if self.ghosts and not self._exists(self.positions[v] + d)]
        side = 4.0 if self.scene.compact else 9.0
        ghosts = [Node("factor", size=(side, side), dashed=True) for _ in dropped]
        for ghost, d in zip(ghosts, dropped, strict=True):
            self.reads[ghost] = [d]
            self.scene.lines.append(Line(v, ghost, self.hues[d], True))
        self.scene.extras += ghosts
        return ghosts

    def _input(self, k: int, x: float, label: Node) -> Node:
        scene = self.scene
        exists = self._exists(k)
        text = f"$x_{{{k}}}$" if scene.math else f"x{k}"
        if not 1 <= k <= self.record["length"]:
            text = ("start" if k < 1 else "end") if exists else ""
        if not exists:
            dropped = "dropped term" if self.record["form"] == "offsets" else "zero input"
            scene.legend[dropped] = Node(
                "factor" if self.hues else "input", dashed=True, colour=INK
            )
        size = (min(label.size),) * 2
        node = Node("input", k, text, size, x=x, y=self.floor, observed=exists, dashed=not exists)
        if not scene.compact and scene.measure(text, NAME_SIZE, math=scene.math)[0] + 5 > size[0]:
            fit(scene, [node])
        return node
