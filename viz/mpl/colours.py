"""The colour scale of heat maps, and the ink that reads on a colour."""

from __future__ import annotations

from typing import Any

import matplotlib as mpl
from matplotlib.colors import LinearSegmentedColormap

from factorgraph.viz.scene.style import BLUE, INK, SKY

SCALE = LinearSegmentedColormap.from_list("factorgraph", ["#f7fbff", SKY, BLUE, "#06294a"])


def ink_on(colour: Any) -> str:
    """Dark or white, whichever reads better on this colour."""
    red, green, blue = mpl.colors.to_rgb(colour)
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 0.5 else "white"
