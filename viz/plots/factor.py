"""`plot_factor`: a table as a heat map."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from factorgraph import Factor, ModelError, Table
from factorgraph.util.checks import FLAG
from factorgraph.util.formatting import show_count
from factorgraph.viz.mpl.axes import axes_for, colour_bar, label_ticks, room_of
from factorgraph.viz.mpl.colours import SCALE, ink_on
from factorgraph.viz.mpl.text import PLAIN, measure
from factorgraph.viz.scene.style import SHADE, listed, shown

_MOST_CELLS = 1_000_000


def plot_factor(factor: Factor | Table, ax: Axes | None = None, *, log: bool | None = None) -> Axes:
    """Draw a factor, or a Table: the last variable across, and the others down.

    Args:
        log: show log-potentials, on a scale that diverges at 0; forbidden cells are grey. By
            default it is on, except for a Table and for a conditional table.
    """
    FLAG.check(log=log)
    states, logs = _contents(factor)
    if log is None:
        log = isinstance(factor, Factor) and "child" not in factor.attrs
    if logs.max() == np.inf:
        raise ModelError("this table has overflowed; draw its factor instead")
    if not log and logs.max() > 700 and isinstance(factor, Factor):
        raise ModelError("these potentials are too large for a float; use log=True")
    values = logs if log else np.asarray(factor) if isinstance(factor, Table) else np.exp(logs)
    columns = states[-1] if states else [""]
    rows = [", ".join(shown(label, 20) for label in key) for key in itertools.product(*states[:-1])]
    values = np.ma.masked_invalid(values.reshape(len(rows), len(columns)))
    margin = measure(shown(max(rows, key=len), 28), 8)[0] / 72
    width, height = min(0.55 * len(columns), 8) + 1.9 + margin, min(0.36 * len(rows), 7) + 1.3
    across = max(measure(shown(label, 28), 8)[0] for label in columns[:100]) / 72
    ax = axes_for(ax, width, max(height, 1.9) + across * (across > 0.5))  # long labels are turned
    largest = float(np.abs(values.filled(0)).max()) or 1.0
    colours = (plt.get_cmap("RdBu") if log else SCALE).with_extremes(bad=SHADE)
    image = ax.imshow(values, colours, Normalize(-largest * log, largest), aspect="auto")
    room = np.maximum(room_of(ax) - (72 * margin + 30, 10 + 72 * across * (across > 0.5)), 20)
    label_ticks(ax, "x", columns, room[0])
    label_ticks(ax, "y", rows, room[1])
    ax.set_xlabel(listed(factor.scope[-1:]), fontsize=9, **PLAIN)
    ax.set_ylabel(listed(factor.scope[:-1], max(16, round(room[1] / 6))), fontsize=9, **PLAIN)
    if isinstance(factor, Factor) and factor.name:
        ax.set_title(shown(factor.name, 40), fontsize=10, **PLAIN)
    if (room / values.shape[::-1] >= (26, 11)).all():
        _write_cells(ax, image, values)
    chances = factor._is_distribution() if isinstance(factor, Table) else "child" in factor.attrs
    colour_bar(ax, image, "log " * log + ("probability" if chances else "potential"))
    return ax


def _contents(factor: Factor | Table) -> tuple[Sequence[Sequence[Any]], Any]:
    """The labels of each axis, and the logs of the entries."""
    if not isinstance(factor, Factor | Table):
        raise ModelError(f"expected a Factor or a Table, not {type(factor).__name__}")
    states = factor.states
    if (cells := math.prod(map(len, states))) > _MOST_CELLS:
        shown_cells = show_count(min(cells, 10**300))
        raise ModelError(f"{shown_cells} cells are too many to draw; the limit is {_MOST_CELLS:,}")
    if isinstance(factor, Factor):
        return states, factor.log_table
    with np.errstate(divide="ignore"):
        return states, np.log(np.asarray(factor))


def _write_cells(ax: Axes, image: Any, values: Any) -> None:
    fills = image.to_rgba(values)
    for (row, column), value in np.ndenumerate(values.filled(-np.inf)):
        text = f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"
        text = text.replace("inf", "∞").replace("-", "\N{MINUS SIGN}")
        ink = ink_on(fills[row, column])
        ax.text(column, row, text, ha="center", va="center", fontsize=8, color=ink, **PLAIN)
