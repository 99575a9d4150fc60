"""`plot_weights`: what a window CRF has learnt."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from factorgraph import ModelError
from factorgraph.models.crf.estimator import WindowCRF, trained_model
from factorgraph.util.checks import FLAG, SEVERAL, Rule, instance_of, is_count
from factorgraph.viz.mpl.axes import colour_bar, label_ticks, widest_tick
from factorgraph.viz.mpl.look import scaled
from factorgraph.viz.mpl.text import lettering, measure
from factorgraph.viz.scene.style import BLUE, FAINT, RED, SHADE
from factorgraph.viz.scene.words import distinct

_MOST_ACROSS, _MOST_PANELS, _MOST_BARS = 3, 21, 100
_BARS_WIDTH, _BAR_HEIGHT = 1.7, 0.2  # inches

_Bars = list[tuple[str, float]]


def plot_weights(
    crf: WindowCRF, *, top: int = 10, offsets: Iterable[int] | None = None, math: bool = False
) -> Figure:
    """Draw the lateral weights as a heat map, and the strongest features at each offset as bars.

    Forbidden transitions are grey. A model with hidden layers gets the heat map alone.

    Args:
        top: the number of bars at each offset. Each is one feature's weight for one label.
        offsets: those to show; by default all.
        math: read `$...$` in labels and features as mathtext.
    """
    instance_of(WindowCRF).check(crf=crf)
    FLAG.check(math=math)
    Rule(lambda x: is_count(x, 1) and x <= _MOST_BARS, f"from 1 to {_MOST_BARS}").check(top=top)
    trained = trained_model(crf)
    panels = {
        offset: _captioned(trained.strongest(offset, top), math)
        for offset in _offsets(offsets, trained.layout.radius, bool(trained.layout.hidden))
    }
    labels = trained.states.labels
    side = float(np.clip(0.2 * len(labels), 1.8, 6))
    margin = widest_tick(labels[:100], math) / 72
    across = min(len(panels), _MOST_ACROSS)
    down = ceil(len(panels) / _MOST_ACROSS)
    texts = [caption for bars in panels.values() for caption, _ in bars]
    captions = max((measure(text, 8, math=math)[0] for text in texts), default=0.0) / 72
    longest = max(map(len, panels.values()), default=0)
    heights = [side + margin + 0.8, down * (_BAR_HEIGHT * max(longest, 3) + 0.85)]
    width = max(side + margin + 1.8, across * (captions + _BARS_WIDTH + 0.25))
    figure = plt.figure(figsize=(scaled(width), scaled(sum(heights))), layout="constrained")
    parts: Any = figure.subfigures(2, height_ratios=heights) if panels else [figure]
    _draw_lateral(parts[0].add_subplot(), crf.transitions_, labels, 72 * side, math)
    largest = max((abs(w) for bars in panels.values() for _, w in bars), default=1.0)
    for i, (offset, bars) in enumerate(panels.items(), 1):
        _draw_bars(parts[1].add_subplot(down, across, i), offset, bars, longest, largest, math)
    return figure


def _offsets(given: Any, radius: int, is_neural: bool) -> list[int]:
    SEVERAL.or_none().check(offsets=given)
    reach = range(-radius, radius + 1)
    chosen = list(given) if given is not None else [] if is_neural else list(reach)
    if not all(isinstance(offset, int | np.integer) and offset in reach for offset in chosen):
        raise ModelError(f"offsets must be whole numbers from {-radius} to {radius}")
    if len(chosen) > _MOST_PANELS:
        raise ModelError(
            f"{len(chosen)} offsets are too many to draw; choose {_MOST_PANELS} at most"
        )
    return chosen


def _captioned(weights: Sequence[tuple[str | int, Any, float]], math: bool) -> _Bars:
    """From (feature, label, weight)."""
    features = list(dict.fromkeys(f for f, _, _ in weights))
    labels = list(dict.fromkeys(label for _, label, _ in weights))
    titles = [f"column {f}" if isinstance(f, int) else f for f in features]
    of_feature = dict(zip(features, distinct(titles, 30, math), strict=True))
    of_label = dict(zip(labels, distinct(labels, 20, math), strict=True))
    return [(f"{of_feature[f]} → {of_label[label]}", weight) for f, label, weight in weights]


def _draw_lateral(ax: Axes, weights: Any, labels: Any, room: float, math: bool) -> None:
    values = np.ma.masked_invalid(weights)
    largest = float(np.abs(values.filled(0)).max()) or 1.0
    colours = plt.get_cmap("RdBu").with_extremes(bad=SHADE)
    image = ax.imshow(values, colours, Normalize(-largest, largest))
    label_ticks(ax, "x", labels, room, math=math)
    label_ticks(ax, "y", labels, room, math=math)
    ax.set_xlabel("next label", fontsize=scaled(9))
    ax.set_ylabel("label", fontsize=scaled(9))
    ax.set_title(
        "lateral weights" + " (grey: forbidden)" * bool(values.mask.any()), fontsize=scaled(10)
    )
    colour_bar(ax, image, "weight")


def _draw_bars(
    ax: Axes, offset: int, bars: _Bars, longest: int, largest: float, math: bool
) -> None:
    """All panels have one scale, so that the offsets can be compared."""
    places, weights = range(len(bars)), [weight for _, weight in bars]
    ax.barh(places, weights, 0.7, color=[BLUE if weight > 0 else RED for weight in weights])
    ax.set_yticks(places, [caption for caption, _ in bars], **lettering(8, math))
    ax.set(xlim=(-1.05 * largest, 1.05 * largest), ylim=(max(longest, 1) - 0.5, -0.5))
    ax.set_title(
        f"offset {offset:+}".replace("+0", "0").replace("-", "\N{MINUS SIGN}"), fontsize=scaled(10)
    )
    ax.set_xlabel("weight", fontsize=scaled(9))
    ax.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    ax.tick_params(labelsize=scaled(8))
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    if bars:
        ax.axvline(0, color=FAINT, linewidth=0.8)
    else:
        ax.text(0.5, 0.5, "all zero", ha="center", fontsize=scaled(8), transform=ax.transAxes)
