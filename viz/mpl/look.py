"""Follows the caller's style: a dark background, and `font.size`."""

from __future__ import annotations

from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgba

from factorgraph.viz.scene.style import LEVELS, ON_DARK, PAPER, is_dark

SCALE = LinearSegmentedColormap.from_list("factorgraph", LEVELS)


def scaled(size: Any) -> Any:
    """Our sizes are for matplotlib's default `font.size`, and grow with it."""
    return size * mpl.rcParams["font.size"] / 10


def palette_of(ax: Axes) -> dict[str, str]:
    """The colours to replace, on these Axes' figure. A clear one goes by the colour of text."""
    figure = ax.figure
    while not to_rgba(figure.get_facecolor())[3] and figure.figure is not figure:
        figure = figure.figure  # from a subfigure
    if not to_rgba(figure.get_facecolor())[3]:
        return {} if is_dark(to_hex(mpl.rcParams["text.color"])) else ON_DARK
    background = to_hex(figure.get_facecolor())
    return ON_DARK | {PAPER: background} if is_dark(background) else {}
