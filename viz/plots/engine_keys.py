"""The axis along which scaling curves run. It has a tick for each key of the comparisons."""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.util.arrays import Floats
from factorgraph.util.checks import is_between
from factorgraph.viz.mpl.canvas import Canvas
from factorgraph.viz.mpl.text import measure
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.style import FAINT, LINE
from factorgraph.viz.scene.words import distinct

_MARGIN = 24.0  # at both ends, for markers that stand side by side
_SIZE, _LINE_HEIGHT = 8.0, 10.0


class KeyAxis:
    """Numbers are sorted, and go on a linear or a log scale. Other keys stay in their order.

    `places` are in points from the left, `room` is the width that one key's markers may take, and
    `depth` is what the labels take below the axis.
    """

    def __init__(self, keys: list[Any], length: float, math: bool) -> None:
        is_numeric = all(is_between(key, -1e300, 1e300) and type(key) is not bool for key in keys)
        self.keys = sorted(keys) if is_numeric else keys
        self.names = _figures(self.keys) if is_numeric else distinct(keys, 20, math)
        values = np.array(self.keys if is_numeric else range(len(keys)), float)
        shares = _shares(values)
        self._is_log = False
        if is_numeric and len(keys) > 2 and self.keys[0] > 0:
            logs = _shares(np.log(values))
            # The scale on which the keys are more evenly spread is the one that was meant.
            if np.diff(logs).std() < np.diff(shares).std():
                shares, self._is_log = logs, True
        self.places = _MARGIN + shares * (length - 2 * _MARGIN)
        gap = float(np.diff(self.places).min(initial=length))
        self.room = min(0.7 * gap, 2 * _MARGIN - 4)
        self._length = length
        self._widths = [measure(name, _SIZE, math=math)[0] for name in self.names]
        self._is_turned = not is_numeric and max(self._widths) + 3 > min(gap, 3 * _MARGIN)
        self.depth = 6 + (max(self._widths) if self._is_turned else _LINE_HEIGHT) + 6 * self._is_log

    def draw(self, canvas: Canvas, corner: Point) -> None:
        """A label that would touch the one before it is left out."""
        left, y = corner
        canvas.lines([[(left + x, y), (left + x, y - 3)] for x in self.places], FAINT, 0.8)
        style: dict[str, Any] = {"rotation": 90 * self._is_turned, "va": "top"}
        free = -np.inf
        for x, name, width in zip(self.places, self.names, self._widths, strict=True):
            half = _LINE_HEIGHT / 2 if self._is_turned else (width + 3) / 2
            if x - half >= free:
                canvas.text((left + x, y - 5), name, _SIZE, gid="key", **style)
                free = x + half
        if self._is_log:
            canvas.text((left + self._length, y - 19), "log scale", 7, ha="right", color=LINE)


def _figures(keys: list[Any]) -> list[str]:
    """With as few digits as tell them apart, so that 0.1 + 0.2 reads as 0.3."""
    for digits in range(6, 18):
        names = [f"{float(key):.{digits}g}" for key in keys]
        if len({*names}) == len(names):
            break
    return names


def _shares(values: Floats) -> Floats:
    """Sorted values, from 0 to 1. One alone is in the middle."""
    span = values[-1] - values[0]
    shares: Floats = (values - values[0]) / span if span else np.full(len(values), 0.5)
    return shares
