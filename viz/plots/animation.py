"""`animate`: an engine's steps, one frame for each, with the numbers that it computed."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure
from PIL import Image

from factorgraph import FactorGraph, ModelError, Step
from factorgraph.engines.catalogue import names_that_can
from factorgraph.models.programs.program import Program
from factorgraph.util.atomic import atomic_write
from factorgraph.util.checks import PATH, TEXT, is_count
from factorgraph.viz.diagram import as_options
from factorgraph.viz.layouts.notes import annotate
from factorgraph.viz.mpl.canvas import bar_shapes
from factorgraph.viz.mpl.painting import paint
from factorgraph.viz.plots.animation_scripts import Script, script_of
from factorgraph.viz.plots.animation_stages import Setting
from factorgraph.viz.programs import evidence_of, graph_of
from factorgraph.viz.scene.messages import largest_cells, relabelled
from factorgraph.viz.scene.style import LINE, ORANGE, RED
from factorgraph.viz.scene.words import listed, number, shown

_MOST_VARIABLES = 60
_PITCH, _LENGTH = 12.0, 70.0

_Row = tuple[str, float | None, str]  # a label, its number if it has a bar, and a colour

_PLAYER = """<div>
<img alt="one step of inference" style="max-width:100%%" src="%(first)s"><br>
<button>back</button> <button>play</button> <button>next</button>
<input type="range" aria-label="step" value="0" max="%(last)d" style="width:20em">
<script>(() => {
  const box = (document.currentScript || document.getElementById("%(id)s")).parentNode;
  const frames = %(frames)s, slider = box.querySelector("input");
  const [back, play, next] = box.querySelectorAll("button");
  let timer = null;
  const go = (i) => { slider.value = i; box.querySelector("img").src = frames[slider.value]; };
  const stop = () => { clearInterval(timer); timer = null; play.textContent = "play"; };
  back.onclick = () => { stop(); go(+slider.value - 1); };
  next.onclick = () => { stop(); go(+slider.value + 1); };
  slider.oninput = () => { stop(); go(slider.value); };
  play.onclick = () => {
    if (timer) return stop();
    play.textContent = "pause";
    timer = setInterval(() => go((+slider.value + 1) %% frames.length), %(interval)d);
  };
})()</script>
<span id="%(id)s"></span>
</div>"""


def animate(
    graph: FactorGraph | Program,
    evidence: Mapping[Any, Any] | None = None,
    *,
    engine: str = "auto",
    query: str | None = None,
    interval: int = 1200,
    labels: Mapping[Any, Any] | None = None,
    layout: str = "auto",
    direction: str | None = None,
    wrap: bool = True,
    pos: Mapping[Any, Any] | None = None,
    math: bool = False,
    **options: Any,
) -> Walkthrough:
    """Step through `infer(graph, evidence, engine=engine, **options).trace()`.

    Args:
        engine: "chain" or "tree" for messages on the graph, "elimination" for its fill-in edges,
            "hugin" or "shafer-shenoy" for the passes over a junction tree, or "loopy" for the
            beliefs sweep by sweep.
        query: "map" for max-product, and then the decoding of the best states.
        interval: milliseconds for each frame.
        labels, layout, direction, wrap, pos, math: as for `plot_graph`.

    Raises:
        ModelError: past 60 variables, or for a message of more than a million cells.
    """
    TEXT.check(engine=engine)
    looks = as_options(
        labels=labels, layout=layout, direction=direction, wrap=wrap, pos=pos, math=math
    )
    if not (query is None or (isinstance(query, str) and query == "map")):
        raise ModelError(
            'an animation shows the whole graph, so its only query is "map"; posterior.trace() '
            "has another query's steps as data"
        )
    engines = [*names_that_can("trace"), "loopy"]
    if engine not in ("auto", *engines):
        raise ModelError(f"there is no animation of {engine!r}; choose from {', '.join(engines)}")
    if len(graph_of(graph).variables) > _MOST_VARIABLES:
        raise ModelError(
            f"more than {_MOST_VARIABLES} variables are too many to animate; "
            "posterior.trace() has the steps as data"
        )
    if not (isinstance(interval, int | float) and 0 < interval <= 60_000):
        raise ModelError(f"interval must be from 1 to 60,000 milliseconds, not {interval!r}")
    given, options = evidence_of(graph, evidence), {"engine": engine, **options}
    return Walkthrough(script_of(graph_of(graph), given, looks, bool(query), options), interval)


class Walkthrough(FuncAnimation):
    """A matplotlib animation of `steps` on `figure`. Frame 0 is the start; frame i shows step i."""

    def __init__(self, script: Script, interval: int) -> None:
        engine, setting, self._stage, self.steps, self._titles = script
        self._heading = engine if setting.best is None else f"{engine}, max-product"
        self._pause, scene = interval, script.stage.scene
        measure = scene.measure
        self._tables = [_rows(step, setting) for step in self.steps]
        self._indent = max((measure(row[0], 8)[0] for t in self._tables for row in t), default=0)
        sizes = [measure(words, 9) for words in self._titles] or [(0, 0)]
        heading = 1.15 * measure(f"{self._heading}: step 888 of 888", 9)[0]
        width = max(self._indent + _LENGTH + 50, heading, *(w for w, _ in sizes))
        height = 34 + max(h for _, h in sizes) + _PITCH * max(map(len, self._tables), default=0)
        left, bottom, right, top = scene.box
        x, y = (left, bottom - 20) if right - left > 2.5 * (top - bottom) else (right + 28, top)
        self._corner = x, y
        annotate(scene, room=[(x, y - height, x + width, y)])
        self._canvas = paint(scene, None)
        self._backdrop = self._canvas.mark()
        assert isinstance(self._canvas.ax.figure, Figure)
        self.figure = self._canvas.ax.figure
        super().__init__(self.figure, self.show_frame, len(self.steps) + 1, interval=interval)
        self.figure.canvas.draw()  # the first draw starts an animation, and would reset its frame

    def show_frame(self, frame: int) -> list[Any]:
        """Put the figure in its state after this many steps."""
        if not is_count(frame) or frame not in range(len(self.steps) + 1):
            raise ModelError(f"the frames are 0 to {len(self.steps)}, not {frame!r}")
        canvas = self._canvas
        x, y = self._corner
        count = len(self.steps)
        canvas.rewind(self._backdrop)
        self._stage.draw(canvas, self.steps[:frame])
        heading = f"step {frame} of {count}" if frame else f"{count or 'no'} steps"
        canvas.text((x, y - 6), f"{self._heading}: {heading}", 9, ha="left", weight="bold")
        if frame:
            words = self._titles[frame - 1]
            height = self._stage.scene.measure(words, 9)[1]
            canvas.text((x, y - 16 - height / 2), words, 9, ha="left")
            self._draw_table(self._tables[frame - 1], x + self._indent + 4, y - 28 - height)
        return []

    def save(self, filename: Any, *args: Any, **kwargs: Any) -> None:
        """Write a .gif, or an .html page that needs no network. With options other than `dpi`,
        this is matplotlib's own `save`.
        """
        PATH.check(filename=filename)
        suffix = Path(filename).suffix.lower()
        if args or kwargs.keys() - {"dpi"}:
            return super().save(filename, *args, **kwargs)
        if suffix not in (".gif", ".html", ".htm"):
            raise ModelError(f"an animation saves as .gif or .html, not {str(filename)!r}")
        with atomic_write(filename) as file:
            frames = self._frames(kwargs.get("dpi"))
            if suffix == ".gif":
                first, *rest = (Image.open(io.BytesIO(frame)).convert("RGB") for frame in frames)
                first.save(
                    file, "GIF", save_all=True, append_images=rest, duration=self._pause, loop=0
                )
            else:
                file.write(
                    f"<!DOCTYPE html><title>{self._heading}</title>{self._player(frames)}".encode()
                )
        return None

    def _repr_html_(self) -> str:
        plt.close(self.figure)  # or a notebook would show a still beside the player
        return self._player(self._frames(None))

    def _frames(self, dpi: float | None) -> list[bytes]:
        frames = []
        for frame in range(len(self.steps) + 1):
            self.show_frame(frame)
            self.figure.savefig(buffer := io.BytesIO(), format="png", dpi=dpi)
            frames.append(buffer.getvalue())
        return frames

    def _player(self, frames: list[bytes]) -> str:
        sources = ["data:image/png;base64," + base64.b64encode(frame).decode() for frame in frames]
        return _PLAYER % {
            "id": f"walkthrough-{id(self)}",
            "first": sources[0],
            "frames": json.dumps(sources),
            "last": len(frames) - 1,
            "interval": self._pause,
        }

    def _draw_table(self, rows: list[_Row], x: float, top: float) -> None:
        for i, (label, value, colour) in enumerate(rows):
            y = top - _PITCH * i
            canvas = self._canvas
            if value is None:
                canvas.text((x - 4, y), label, 8, ha="right", color=colour)
                continue
            canvas.text((x - 4, y), label, 8, ha="right", gid="state")
            canvas.shapes(bar_shapes((x, y), (_LENGTH, 8), value, colour))
            canvas.text((x + _LENGTH + 4, y), number(value, 4), 8, ha="left", gid="value")


def _rows(step: Step, setting: Setting) -> list[_Row]:
    """A step's variables, its largest cells, and the number of the others."""
    math, best, table = setting.looks.math, setting.best or {}, step.table
    picked = zip(table.scope, table.states, strict=True) if step.kind == "decode" else ()
    cells = largest_cells(step, math, tuple(states.index(best[name]) for name, states in picked))
    if not cells:
        return []
    heading = shown(listed(relabelled(step, setting.labels).table.scope, 400, math), 44, math)
    rows: list[_Row] = [(heading, None, LINE)]
    usual = LINE if step.kind == "decode" else RED
    rows += [(cell.label, cell.value, ORANGE if cell.best else usual) for cell in cells]
    rest = prod(table.shape) - len(cells)
    return [*rows, (f"{rest:,} smaller cells", None, LINE)] if rest else rows
