"""`plot_bounds`: the bounds on log Z, as they close over time."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from factorgraph import Bounds, FactorGraph, ModelError, Posterior, TooExpensive, infer
from factorgraph.models.programs.program import Program
from factorgraph.util import clock
from factorgraph.util.checks import Rule, is_between
from factorgraph.viz.mpl.axes import axes_for, room_of
from factorgraph.viz.mpl.look import palette_of, scaled
from factorgraph.viz.mpl.text import lettering
from factorgraph.viz.programs import evidence_of, graph_of
from factorgraph.viz.scene.style import BLUE, GREEN, ORANGE

_SECONDS = Rule(lambda x: is_between(x, 0) and 0 < x < math.inf, "a finite number above 0")
_SHARES = np.geomspace(1 / 100, 1, 14)  # of the time limit, at which the bounds are read
_CURVES = [
    ("upper", "upper bound", ORANGE, "v-"),
    ("estimate", "estimate", GREEN, ".--"),
    ("lower", "lower bound", BLUE, "^-"),
]


def plot_bounds(
    posterior: Posterior | Program | FactorGraph, ax: Axes | None = None, *, time_limit: float = 2.0
) -> Axes:
    """Run `log_z_bounds` for this many seconds in all, and draw how its bounds close.

    It stops early at the exact value. A posterior goes on from what it has found before, and keeps
    what it finds now. The seconds count from this call.
    """
    _SECONDS.check(time_limit=time_limit)
    if isinstance(posterior, Program | FactorGraph):
        posterior = infer(graph_of(posterior), evidence_of(posterior))
    if not isinstance(posterior, Posterior):
        kind = type(posterior).__name__
        raise ModelError(f"expected a Posterior, a Program or a FactorGraph, not {kind}")
    if ax is not None:
        room_of(ax)  # It refuses what is no Axes, and should do so before the wait.
    seconds, found = _followed(posterior, time_limit)
    ax = axes_for(ax, 6.4, 4.0)
    ax.set_xscale("log")
    _draw_curves(ax, seconds, found)
    ax.set_xlim(min(seconds[0] / 1.3, seconds[-1] / 10), seconds[-1] * 1.3)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=10))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel("seconds", **lettering(9))
    ax.set_ylabel("log Z", **lettering(9))
    ax.set_title(_verdict(found[-1]), **lettering(10))
    ax.tick_params(labelsize=scaled(8))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _followed(posterior: Posterior, time_limit: float) -> tuple[list[float], list[Bounds]]:
    """The times at which the bounds were read, and the bounds."""
    seconds: list[float] = []
    found: list[Bounds] = []
    start = clock.now()

    def until(due: float) -> Bounds:
        return posterior.log_z_bounds(time_limit=max(start + due - clock.now(), 0.0))

    for due in time_limit * _SHARES:
        if seconds and seconds[-1] >= due:
            continue
        try:
            found.append(until(due))
        except TooExpensive:  # A named engine of tables has no answer until it ends.
            found.append(until(time_limit))
        seconds.append(max(clock.now() - start, 1e-6))  # A log scale has no zero.
        if found[-1].exact:
            break
    return seconds, found


def _draw_curves(ax: Axes, seconds: list[float], found: list[Bounds]) -> None:
    """Each value holds until the next is read. The band runs off the Axes to an infinite bound."""
    palette = palette_of(ax)
    values = {field: np.array([getattr(b, field) for b in found]) for field, *_ in _CURVES}
    for field, name, hue, style in _CURVES:
        first, last = values[field][[0, -1]]
        label = f"{name}: {last:z.8g}" + f", from {first:z.4g}" * bool(first != last)
        finite = np.where(np.isfinite(values[field]), values[field], np.nan)
        colour = palette.get(hue, hue)
        ax.step(seconds, finite, style, where="post", color=colour, ms=5, label=label, gid=field)
    ax.ticklabel_format(axis="y", useOffset=False)
    if not np.isfinite(values["upper"]).any():
        ax.set_yticks([])
        return
    edges = ax.set_ylim(_view(found))
    lower, upper = (np.clip(values[field], *edges) for field in ("lower", "upper"))
    ax.fill_between(seconds, lower, upper, step="post", color=BLUE, alpha=0.1, lw=0, gid="band")
    ax.legend(fontsize=scaled(8), edgecolor="none")


def _view(found: list[Bounds]) -> tuple[float, float]:
    """The range of log Z to show. The first bounds may be so loose as to flatten all the others."""
    readings = np.array([(b.lower, b.upper) for b in found if math.isfinite(b.upper)])
    later = readings[(len(readings) - 1) // 2 :]
    middle, extent = np.mean(later[np.isfinite(later)]), np.ptp(later[np.isfinite(later)])
    shown = readings[np.isfinite(readings)]
    shown = shown[np.abs(shown - middle) <= 3 * extent] if extent else shown
    margin = max(0.1 * np.ptp(shown) or 1.0, 1e-9 * abs(middle))
    return shown.min() - 2 * margin, shown.max() + margin


def _verdict(last: Bounds) -> str:
    if last.upper == -math.inf:
        return "log Z is -inf: the evidence is impossible"
    if last.exact:
        return f"log Z is exactly {last.upper:z.8g}"
    if last.lower == -math.inf:
        return "no lower bound: no possible assignment has been met"
    return f"the bounds on log Z end {last.upper - last.lower:.3g} apart"
