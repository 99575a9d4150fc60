"""The colours and the text handling that all plots share."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from factorgraph import ModelError, Posterior

# Hues from Okabe and Ito's palette, which stay apart under the common colour blindnesses.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PINK, SKY = "#cc79a7", "#56b4e9"
HUES = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
INK, LINE, FAINT, SHADE, TRACK = "#22272e", "#707882", "#aab0b8", "#c9cdd3", "#eceef1"
SCALE = LinearSegmentedColormap.from_list("factorgraph", ["#f7fbff", SKY, BLUE, "#06294a"])

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
LEADING = 1.25  # the height of a line of text, in font sizes
LARGEST_FIGURE = 24.0  # inches, either way
_MOST_LISTED = 12


def shown(value: object, most: int = 80) -> str:
    """A name or a label as one printable line, with its middle left out if it is too long."""
    text = "".join(
        repr(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn") else char
        for char in (",".join(map(str, value)) if isinstance(value, tuple) else str(value))
    )
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wrapped(text: str, width: int = 14) -> str:
    """Break a long name into lines, after separators or between the words of camelCase."""
    width = max(width, round(2.6 * len(text) ** 0.5))
    lines = [""]
    for word in re.split(r"(?<=[ _,/-])|(?<=[a-z])(?=[A-Z])", text):
        length = -(-len(word) // (len(word) // (width + 9) + 1))  # of equal pieces, if too long
        for start in range(0, len(word), max(length, 1)):
            piece = word[start : start + length]
            if lines[-1] and len(lines[-1] + piece.rstrip()) > width + 2 * (len(piece) < 3):
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def listed(names: Sequence[Any], width: int = 20) -> str:
    """Names with commas between them, on lines of about this many characters."""
    words = [
        f"({shown(name, 30)})" if isinstance(name, tuple) else shown(name, 30) for name in names
    ]
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1} more"]
    lines = words[:1]
    for word in words[1:]:
        lines[-1] += ","
        if len(lines[-1]) + len(word) < width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


def measure(text: str, size: float, *, math: bool = False) -> tuple[float, float]:
    """The width and height of some lines of text, in points."""
    font, lines = FontProperties(size=size), text.split("\n")
    return max(_width(line, font, math) for line in lines), len(lines) * size * LEADING


@lru_cache(maxsize=4096)
def _width(line: str, font: FontProperties, math: bool) -> float:
    dollars = line.count("$") - line.count(r"\$")
    try:
        width, _, _ = text_to_path.get_text_width_height_descent(
            line, font, ismath=math and dollars > 0 and dollars % 2 == 0
        )
    except ValueError as error:
        raise ModelError(f"the label {line!r} is not valid mathtext; leave math off") from error
    return 1.06 * float(width)  # hinting widens small text


def probability(p: float) -> str:
    """Two decimals, which say 0 or 1 only where that is exact."""
    if p in (0, 1):
        return f"{p:.0f}"
    return "<.01" if p < 0.005 else ">.99" if p >= 0.995 else f"{p:.2f}"[1:]


def check_axes(ax: object) -> None:
    if ax is not None and not isinstance(ax, Axes):
        hint = "; give several posteriors as one list" if isinstance(ax, Posterior) else ""
        raise ModelError(f"ax must be one matplotlib Axes, not {type(ax).__name__}{hint}")


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's Axes, or those of a new figure of this many inches."""
    if ax is not None:
        return ax
    size = min(width, LARGEST_FIGURE), min(height, LARGEST_FIGURE)
    return plt.figure(figsize=size, layout="constrained").add_subplot()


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


def ink_on(colour: Any) -> str:
    """Dark or white, whichever reads better on this colour."""
    red, green, blue = mpl.colors.to_rgb(colour)
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 0.5 else "white"
