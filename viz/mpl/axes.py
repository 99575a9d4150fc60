"""Getting Axes, and the ticks and scales around them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar

from factorgraph import ModelError, Posterior
from factorgraph.viz.mpl.text import PLAIN, measure
from factorgraph.viz.scene.style import shown


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's Axes, or those of a new figure of this many inches."""
    if ax is None:
        return plt.figure(figsize=(width, height), layout="constrained").add_subplot()
    return _checked(ax)


def room_of(ax: Axes) -> Any:
    """The width and height that the Axes may fill, in points."""
    share = _checked(ax).get_position(original=True).size
    return np.multiply(share, ax.figure.bbox.size) * 72 / ax.figure.dpi


def _checked(ax: object) -> Axes:
    """Every plot begins its use of the caller's `ax` in `axes_for` or `room_of`."""
    if not isinstance(ax, Axes):
        hint = "; give several posteriors as one list" if isinstance(ax, Posterior) else ""
        raise ModelError(f"ax must be one matplotlib Axes, not {type(ax).__name__}{hint}")
    return ax


def aspect_of(ax: Axes | None) -> float:
    """The width over the height that a diagram should aim for."""
    return 1.5 if ax is None else float(np.divide(*room_of(ax)))


def colour_bar(ax: Axes, image: Any, label: str, **options: Any) -> Colorbar:
    """A thin scale to the right of the Axes and exactly as tall."""
    width = room_of(ax)[0]
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1 + 8 / width, 0, 9 / width, 1)), **options)
    bar.set_label(label, fontsize=9, **PLAIN)
    bar.ax.tick_params(labelsize=8)
    return bar


def label_ticks(
    ax: Axes, axis: str, labels: Sequence[object], room: float, *, upright: bool = False
) -> None:
    """Label the cells 0, 1, ... of an axis `room` points long, turned or thinned out to fit."""
    widest = max(measure(shown(label, 28), 8)[0] for label in (*labels[:100], labels[-1])) + 5
    turned = axis == "x" and not upright and widest * len(labels) > room
    need = len(labels) * (1.3 * widest if upright else widest if axis == "x" and not turned else 11)
    step = next(s * 10**e for e in range(12) for s in (1, 2, 5) if need <= room * s * 10**e)
    places = range(step - 1 if upright else 0, len(labels), step)
    texts = [shown(labels[i], 28) for i in places]
    which = ax.xaxis if axis == "x" else ax.yaxis
    which.set_ticks(places, texts, fontsize=8, rotation=90 * turned, **PLAIN)
    which.set_tick_params(length=2 * (step > 1))
