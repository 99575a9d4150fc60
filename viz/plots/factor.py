"""`plot_factor`: a table as a heat map."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from math import prod
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_hex

from factorgraph import Factor, ModelError, Table
from factorgraph.graph.table import is_distribution
from factorgraph.util.checks import FLAG
from factorgraph.util.formatting import show_count
from factorgraph.viz.mpl.axes import axes_for, colour_bar, label_ticks, room_of, widest_tick
from factorgraph.viz.mpl.look import SCALE
from factorgraph.viz.mpl.text import checked, lettering
from factorgraph.viz.scene.style import SHADE, ink_on
from factorgraph.viz.scene.words import distinct, listed, number, shown

_MOST_CELLS = 1_000_000


def plot_factor(
    factor: Factor | Table, ax: Axes | None = None, *, log: bool | None = None, math: bool = False
) -> Axes:
    """Draw a factor, or a Table: the last variable across, and the others down.

    Args:
        log: show log-potentials, on a scale that diverges at 0; forbidden cells are grey. By
            default it is on, except for a Table and for a conditional table.
        math: read `$...$` in names and states as mathtext.
    """
    FLAG.check(log=log, math=math)
    states, logs = _contents(factor)
    if log is None:
        log = isinstance(factor, Factor) and "child" not in factor.attrs
    if logs.max() == np.inf:
        raise ModelError("this table has overflowed; draw its factor instead")
    if not log and logs.max() > 700 and isinstance(factor, Factor):
        raise ModelError("these potentials are too large for a float; use log=True")
    values = logs if log else np.asarray(factor) if isinstance(factor, Table) else np.exp(logs)
    columns = states[-1] if states else [""]
    axes = [distinct(labels, 20, math) for labels in states[:-1]]
    rows = [", ".join(key) for key in itertools.product(*axes)]
    values = np.ma.masked_invalid(values.reshape(len(rows), len(columns)))
    margin = widest_tick([*rows[:100], max(rows, key=len)], math) / 72
    width, height = min(0.55 * len(columns), 8) + 1.9 + margin, min(0.36 * len(rows), 7) + 1.3
    across = widest_tick(columns[:100], math) / 72
    ax = axes_for(ax, width, max(height, 1.9) + across * (across > 0.5))  # long labels are turned
    largest = float(np.abs(values.filled(0)).max()) or 1.0
    colours = (plt.get_cmap("RdBu") if log else SCALE).with_extremes(bad=SHADE)
    image = ax.imshow(values, colours, Normalize(-largest * log, largest), aspect="auto")
    room = np.maximum(room_of(ax) - (72 * margin + 30, 10 + 72 * across * (across > 0.5)), 20)
    label_ticks(ax, "x", columns, room[0], math=math)
    label_ticks(ax, "y", rows, room[1], math=math)
    ax.set_xlabel(checked(listed(factor.scope[-1:], math=math), math), **lettering(9, math))
    down = listed(factor.scope[:-1], max(16, round(room[1] / 6)), math)
    ax.set_ylabel(checked(down, math), **lettering(9, math))
    if isinstance(factor, Factor) and factor.name:
        ax.set_title(checked(shown(factor.name, 40, math), math), **lettering(10, math))
    if (room / values.shape[::-1] >= (26, 11)).all():
        _write_cells(ax, image, values)
    chances = is_distribution(factor) if isinstance(factor, Table) else "child" in factor.attrs
    colour_bar(ax, image, "log " * log + ("probability" if chances else "potential"))
    return ax


def _contents(factor: Factor | Table) -> tuple[Sequence[Sequence[Any]], Any]:
    """The labels of each axis, and the logs of the entries."""
    if not isinstance(factor, Factor | Table):
        raise ModelError(f"expected a Factor or a Table, not {type(factor).__name__}")
    states = factor.states
    if (cells := prod(map(len, states))) > _MOST_CELLS:
        shown_cells = show_count(min(cells, 10**300))
        raise ModelError(f"{shown_cells} cells are too many to draw; the limit is {_MOST_CELLS:,}")
    if isinstance(factor, Factor):
        return states, factor.log_table
    with np.errstate(divide="ignore"):
        return states, np.log(np.asarray(factor))


def _write_cells(ax: Axes, image: Any, values: Any) -> None:
    fills = image.to_rgba(values)
    for (row, column), value in np.ndenumerate(values.filled(-np.inf)):
        text = number(value, 3 if abs(value) >= 1 else 2)
        text = text.replace("inf", "∞").replace("-", "\N{MINUS SIGN}")
        ink = ink_on(to_hex(fills[row, column]))
        ax.text(column, row, text, ha="center", va="center", color=ink, **lettering(8))
