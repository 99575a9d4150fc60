"""Text as matplotlib sets it."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from factorgraph import ModelError
from factorgraph.viz.mpl.look import scaled
from factorgraph.viz.scene.words import LEADING


def lettering(size: float, math: bool = False) -> dict[str, Any]:
    """The keywords for users' text, which is never read as TeX, and as mathtext only if asked."""
    return {"fontsize": scaled(size), "parse_math": bool(math), "usetex": False}


def checked(text: str, math: bool) -> str:
    """Matplotlib would find a bad formula only once the figure is drawn."""
    measure(text, 8, math=math)
    return text


def measure(text: str, size: float, *, math: bool = False) -> tuple[float, float]:
    """The width and height of some lines of text, in points."""
    font = FontProperties(size=size)
    lines = text.split("\n")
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
