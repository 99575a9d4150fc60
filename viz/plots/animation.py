"""`animate`: an engine's messages, one frame for each, with the numbers that it computed."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure
from PIL import Image

from factorgraph import FactorGraph, ModelError, Step, infer
from factorgraph.engines.catalogue import names_that_can
from factorgraph.util.atomic import atomic_write
from factorgraph.util.checks import FLAG, PATH, TEXT, is_count
from factorgraph.viz.layouts.notes import annotate
from factorgraph.viz.mpl.canvas import bar_shapes
from factorgraph.viz.mpl.painting import paint
from factorgraph.viz.plots.animation_stages import Elimination, Messages, Passes, Stage
from factorgraph.viz.scene.messages import cells_left_out, largest_cells, title
from factorgraph.viz.scene.style import LINE, RED
from factorgraph.viz.scene.words import listed, number, shown

_MOST_VARIABLES = 60
_MOST_CELLS = 10**6
_PITCH, _LENGTH = 12.0, 70.0
_STAGES: dict[str, Any] = {"eliminate": Elimination, "collect": Passes}
"""By the kind of the first step. The other kinds are messages on the graph itself."""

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
    graph: FactorGraph,
    evidence: Mapping[Any, Any] | None = None,
    *,
    engine: str = "auto",
    interval: int = 1200,
    math: bool = False,
    **options: Any,
) -> Walkthrough:
    """Step through `infer(graph, evidence, engine=engine, **options).trace()`.

    Args:
        engine: "chain" or "tree" for messages on the graph, "elimination" for its fill-in edges,
            "hugin" or "shafer-shenoy" for the two passes over a junction tree.
        interval: milliseconds for each frame.
        math: read `$...$` in names and states as mathtext.

    Raises:
        ModelError: past 60 variables, or for a message of more than a million cells.
    """
    TEXT.check(engine=engine)
    FLAG.check(math=math)
    if options.get("query") is not None:
        raise ModelError(
            "an animation shows the whole graph, so it takes no query; posterior.trace() has a "
            "query's steps as data"
        )
    traced = names_that_can("trace")
    if engine not in ("auto", *traced):
        raise ModelError(f"there is no animation of {engine!r}; choose from {', '.join(traced)}")
    if isinstance(graph, FactorGraph) and len(graph.variables) > _MOST_VARIABLES:
        raise ModelError(
            f"more than {_MOST_VARIABLES} variables are too many to animate; "
            "posterior.trace() has the steps as data"
        )
    if not (isinstance(interval, int | float) and 0 < interval <= 60_000):
        raise ModelError(f"interval must be from 1 to 60,000 milliseconds, not {interval!r}")
    posterior = infer(graph, evidence, engine=engine, **options)
    if posterior.engine not in traced:
        posterior = infer(graph, evidence, engine="hugin", **options)
    steps = posterior.trace()
    if any(np.prod(step.table.shape) > _MOST_CELLS for step in steps):
        raise ModelError(f"a message of more than {_MOST_CELLS:,} cells is too large to animate")
    kind = _STAGES.get(steps[0].kind, Messages) if steps else Messages
    stage = kind(graph, posterior.evidence, steps, bool(math))
    return Walkthrough(stage, steps, posterior.engine, interval)


class Walkthrough(FuncAnimation):
    """A matplotlib animation of `steps` on `figure`. Frame 0 is the start; frame i shows step i."""

    def __init__(self, stage: Stage, steps: list[Step], engine: str, interval: int) -> None:
        self.steps, self._stage, self._engine, self._pause = steps, stage, engine, interval
        scene = stage.scene
        measure = scene.measure
        self._tables = [_rows(step, scene.math) for step in steps]
        self._titles = [title(step, scene.math) for step in steps]
        self._indent = max((measure(text, 8)[0] for t in self._tables for text, _ in t), default=0)
        sizes = [measure(words, 9) for words in self._titles] or [(0, 0)]
        width = max(self._indent + _LENGTH + 50, 150, *(w for w, _ in sizes))
        height = 34 + max(h for _, h in sizes) + _PITCH * max(map(len, self._tables), default=0)
        left, bottom, right, top = scene.box
        x, y = (left, bottom - 20) if right - left > 2.5 * (top - bottom) else (right + 28, top)
        self._corner = x, y
        annotate(scene, room=[(x, y - height, x + width, y)])
        self._canvas = paint(scene, None)
        self._backdrop = self._canvas.mark()
        assert isinstance(self._canvas.ax.figure, Figure)
        self.figure = self._canvas.ax.figure
        super().__init__(self.figure, self.show_frame, len(steps) + 1, interval=interval)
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
        heading = f"step {frame} of {count}" if frame else f"{count or 'no'} messages"
        canvas.text((x, y - 6), f"{self._engine}: {heading}", 9, ha="left", weight="bold")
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
                    f"<!DOCTYPE html><title>{self._engine}</title>{self._player(frames)}".encode()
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

    def _draw_table(self, rows: list[tuple[str, float | None]], x: float, top: float) -> None:
        for i, (label, value) in enumerate(rows):
            y = top - _PITCH * i
            canvas = self._canvas
            if value is None:
                canvas.text((x - 4, y), label, 8, ha="right", color=LINE)
                continue
            canvas.text((x - 4, y), label, 8, ha="right", gid="state")
            canvas.shapes(bar_shapes((x, y), (_LENGTH, 8), value, RED))
            canvas.text((x + _LENGTH + 4, y), number(value, 4), 8, ha="left", gid="value")


def _rows(step: Step, math: bool) -> list[tuple[str, float | None]]:
    """A message's variables, its largest cells, and the number of the others."""
    cells = largest_cells(step, math)
    if not cells:
        return []
    heading = shown(listed(step.table.scope, 400, math), 44, math)
    rest = cells_left_out(step)
    ending = [(f"{rest:,} smaller cells", None)] if rest else []
    return [(heading, None), *((cell.label, cell.value) for cell in cells), *ending]
