"""Draws a diagram that was laid out in points, so that it keeps its proportions at any size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import Collection, LineCollection, PatchCollection
from matplotlib.colors import to_hex
from matplotlib.patches import Circle, FancyBboxPatch, Patch, Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from factorgraph.viz.mpl.axes import room_of
from factorgraph.viz.mpl.look import palette_of, scaled
from factorgraph.viz.mpl.text import lettering
from factorgraph.viz.scene.geometry import Box, Point
from factorgraph.viz.scene.style import INK, TRACK

_MARGIN = 10.0
_LARGEST_FIGURE = 24.0  # inches, either way
_LARGEST_ZOOM = 1.6
_MOST_SEPARATE = 1500


class Canvas(Artist):
    """Puts shapes and text on Axes, and scales type and lines with them whenever they are drawn.

    Matplotlib sizes text in points and shapes in data units. Tying the two together is what keeps
    names inside their nodes in a subplot, after `tight_layout` and under a zoom.
    """

    zorder = -1  # drawn before everything that it resizes

    def __init__(self, ax: Axes | None, box: Box, *, unit: float = 1.0, math: bool = False) -> None:
        """Show `box`, on a new figure of that size if need be. A data unit is `unit` points."""
        super().__init__()
        centre = np.array([box[0] + box[2], box[1] + box[3]]) / 2
        size = np.array([box[2] - box[0], box[3] - box[1]]) + 2 * _MARGIN
        if ax is None:
            size = np.maximum(size, 90)
            zoom = min(
                np.clip(620 / size.max(), 1, _LARGEST_ZOOM), 72 * _LARGEST_FIGURE / size.max()
            )
            width, height = size * zoom / 72
            with_title = height + 0.4
            figure = plt.figure(figsize=(scaled(width), scaled(with_title)))
            ax = figure.add_axes((0, 0, 1, height / with_title))
        else:
            size = size * max(1, (room_of(ax) / size).min() / _LARGEST_ZOOM)
        low, high = (centre - size / 2) / unit, (centre + size / 2) / unit
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        ax.set_axis_off()
        ax.apply_aspect()
        self.set_in_layout(False)
        ax.add_artist(self)
        self.ax = ax
        self._math, self._palette = math, palette_of(ax)
        self._points = Affine2D().scale(1 / unit) + ax.transData
        self._sized: list[tuple[Text | Patch | Collection, Any]] = []
        self._zoom = self._current_zoom()

    def draw(self, renderer: RendererBase) -> None:
        if not isinstance(renderer.open_group, _UniqueIds):
            renderer.open_group = _UniqueIds(renderer.open_group)  # type: ignore[method-assign]
        zoom = self._current_zoom()
        if zoom != self._zoom:
            self._zoom = zoom
            for artist, size in self._sized:
                self._resize(artist, size)

    def tone(self, colour: str) -> str:
        """What stands for one of the scene's colours on this background."""
        return self._palette.get(colour, colour)

    def text(self, at: Point, text: str, size: float, *, color: str = INK, **style: Any) -> None:
        level = "center" if "\n" in text else "center_baseline"
        style = dict[str, Any](ha="center", va=level, color=self.tone(color), zorder=5) | style
        style |= lettering(size, self._math) | {"clip_on": True}
        self._add(Text(at[0], at[1], text, **style), size)

    def shapes(self, patches: Sequence[Patch], *, zorder: float = 3) -> None:
        """Add patches: each by itself, to be restyled at will, unless that would be slow."""
        for patch in patches if self._palette else ():
            patch.set_facecolor(self.tone(to_hex(patch.get_facecolor())))
            patch.set_edgecolor(self.tone(to_hex(patch.get_edgecolor())))
        if len(patches) > _MOST_SEPARATE:
            widths = np.array([patch.get_linewidth() for patch in patches])
            self._add(PatchCollection(patches, match_original=True, zorder=zorder), widths)
            return
        for patch in patches:
            patch.set_zorder(zorder)
            self._add(patch, patch.get_linewidth())

    def lines(
        self, paths: Sequence[Any], colours: str | list[str], width: float, **style: Any
    ) -> None:
        tones = list(map(self.tone, [colours] if isinstance(colours, str) else colours))
        if paths:
            self._add(LineCollection(paths, colors=tones, **{"zorder": 1} | style), width)

    def error_bars(self, spans: Sequence[Sequence[Point]], cap: float) -> None:
        """Level or upright lines, with a cap of this length across either end."""
        caps = []
        for span in spans:
            half = np.array([cap / 2, 0] if span[0][0] == span[1][0] else [0, cap / 2])
            caps += [[end - half, end + half] for end in np.array(span)]
        self.lines(spans, INK, min(0.8, 0.3 * cap), zorder=4, gid="errors")
        self.lines(caps, INK, min(0.8, 0.3 * cap), zorder=4, gid="caps")

    def mark(self) -> int:
        """A point in the drawing to `rewind` to."""
        return len(self._sized)

    def rewind(self, mark: int) -> None:
        while len(self._sized) > mark:
            self._sized.pop()[0].remove()

    def _add(self, artist: Text | Patch | Collection, size: Any) -> None:
        artist.set_transform(self._points)
        artist.set_in_layout(False)
        self.ax.add_artist(artist)
        self._sized.append((artist, size))
        self._resize(artist, size)

    def _resize(self, artist: Text | Patch | Collection, size: Any) -> None:
        if isinstance(artist, Text):
            artist.set_fontsize(max(size * self._zoom, 1.5))  # FreeType refuses less than a pixel
        else:
            artist.set_linewidth(size * max(self._zoom, 0.4))

    def _current_zoom(self) -> float:
        (left, _), (right, _) = self._points.transform([(0, 0), (1000, 0)])
        return round(abs(float(right - left)) / 1000 * 72 / self.ax.figure.dpi, 4)


class _UniqueIds:
    """A renderer's `open_group`. Artists of a kind share a `gid`, but an SVG's ids must differ."""

    def __init__(self, open_group: Any) -> None:
        self._open_group = open_group
        self._uses: Counter[str | None] = Counter()

    def __call__(self, s: str, gid: str | None = None) -> None:
        self._uses[gid] += 1
        self._open_group(s, f"{gid}-{self._uses[gid]}" if gid and self._uses[gid] > 1 else gid)


def rounded(at: Point, size: Point, radius: float, **style: Any) -> Patch:
    """A box around `at` with corners of this radius: a square at 0, a circle at half its size."""
    (x, y), (width, height) = at, size
    corner = x - width / 2, y - height / 2
    if radius == 0:
        return Rectangle(corner, width, height, **style)
    if width == height == 2 * radius:
        return Circle(at, radius, **style)
    return FancyBboxPatch(corner, width, height, f"round,pad=0,rounding_size={radius}", **style)


def bar_shapes(start: Point, size: Point, share: float, colour: str) -> list[Patch]:
    """A track from `start` to the right, and a bar over this share of it."""
    corner = (start[0], start[1] - size[1] / 2)
    length, height = size
    return [
        Rectangle(corner, length, height, facecolor=TRACK, linewidth=0, gid="track"),
        Rectangle(corner, share * length, height, facecolor=colour, linewidth=0, gid="bar"),
    ]
