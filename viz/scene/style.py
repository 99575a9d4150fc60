"""The colours and the text handling that all plots share."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

# Hues from Okabe and Ito's palette, which stay apart under the common colour blindnesses.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PINK, SKY = "#cc79a7", "#56b4e9"
HUES = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
INK, LINE, FAINT, SHADE, TRACK = "#22272e", "#707882", "#aab0b8", "#c9cdd3", "#eceef1"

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


def probability(p: float) -> str:
    """Two decimals, which say 0 or 1 only where that is exact."""
    if p in (0, 1):
        return f"{p:.0f}"
    return "<.01" if p < 0.005 else ">.99" if p >= 0.995 else f"{p:.2f}"[1:]
