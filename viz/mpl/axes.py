"""Getting Axes, and the ticks and scales around them.

Sizes are as at the default `font.size`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar

from factorgraph import ModelError, Posterior
from factorgraph.viz.mpl.look import scaled
from factorgraph.viz.mpl.text import checked, lettering, measure
from factorgraph.viz.scene.scene import Medium
from factorgraph.viz.scene.words import distinct


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's Axes, or those of a new figure of this many inches."""
    if ax is None:
        return plt.figure(
            figsize=(scaled(width), scaled(height)), layout="constrained"
        ).add_subplot()
    return _checked(ax)


def room_of(ax: Axes) -> Any:
    """The width and height that the Axes may fill, in points."""
    share = _checked(ax).get_position(original=True).size
    return np.multiply(share, ax.figure.bbox.size) * 72 / scaled(ax.figure.dpi)


def _checked(ax: object) -> Axes:
    """Every plot begins its use of the caller's `ax` in `axes_for` or `room_of`."""
    if not isinstance(ax, Axes):
        hint = "; give several posteriors as one list" if isinstance(ax, Posterior) else ""
        raise ModelError(f"ax must be one matplotlib Axes, not {type(ax).__name__}{hint}")
    return ax


def medium_of(ax: Axes | None) -> Medium:
    return Medium(measure) if ax is None else Medium(measure, float(np.divide(*room_of(ax))))


def colour_bar(ax: Axes, image: Any, label: str, math: bool = False) -> Colorbar:
    """A thin scale to the right of the Axes and exactly as tall."""
    width = room_of(ax)[0]
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1 + 8 / width, 0, 9 / width, 1)))
    bar.set_label(checked(label, math), **lettering(9, math))
    bar.ax.tick_params(labelsize=scaled(8))
    return bar


def label_ticks(
    ax: Axes,
    axis: str,
    labels: Sequence[object],
    room: float,
    *,
    upright: bool = False,
    math: bool = False,
) -> None:
    """Label the cells 0, 1, ... of an axis `room` points long, turned or thinned out to fit."""
    widest = widest_tick([*labels[:100], labels[-1]], math) + 5
    turned = axis == "x" and not upright and widest * len(labels) > room
    need = len(labels) * (1.3 * widest if upright else widest if axis == "x" and not turned else 11)
    step = next(s * 10**e for e in range(12) for s in (1, 2, 5) if need <= room * s * 10**e)
    places = range(step - 1 if upright else 0, len(labels), step)
    texts = [checked(text, math) for text in distinct([labels[i] for i in places], 28, math)]
    which = ax.xaxis if axis == "x" else ax.yaxis
    which.set_ticks(places, texts, rotation=90 * turned, **lettering(8, math))
    which.set_tick_params(length=2 * (step > 1))


def widest_tick(labels: Sequence[object], math: bool = False) -> float:
    return max(measure(text, 8, math=math)[0] for text in distinct(labels, 28, math))
