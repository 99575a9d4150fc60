"""The colours that all painters share. A scene holds those for white paper."""

from __future__ import annotations

import numpy as np

# Hues from Okabe and Ito's palette, which stay apart under the common colour blindnesses.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PINK, SKY = "#cc79a7", "#56b4e9"
HUES = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
INK, LINE, FAINT, SHADE, TRACK = "#22272e", "#68707a", "#aab0b8", "#c9cdd3", "#eceef1"
PAPER = "#ffffff"

# Paul Tol's muted palette. A window's offsets share a picture with bars, and so with no hue above.
OFFSET_HUES = ("#44aa99", "#aa4499", "#999933", "#cc6677", "#332288", "#88ccee", "#882255")

LEVELS = ("#f7fbff", SKY, BLUE, "#06294a")
"""The scale for probabilities, at equal steps from 0 to 1."""

NAMES = {
    **{PAPER: "paper", INK: "ink", LINE: "line", FAINT: "faint", SHADE: "shade", TRACK: "track"},
    **{BLUE: "blue", ORANGE: "orange", GREEN: "green", RED: "red", PINK: "pink"},
    **{hue: f"offset{letter}" for hue, letter in zip(OFFSET_HUES, "ABCDEFG", strict=True)},
}

ON_DARK = {
    PAPER: "#14171b",
    INK: "#eef0f3",
    LINE: "#aab2bc",
    FAINT: "#6b737d",
    SHADE: "#4a515b",
    TRACK: "#2b3037",
    BLUE: "#4aa3df",
    "#332288": "#8877dd",
    "#882255": "#dd88aa",
}
"""What takes a colour's place on a dark background. The others stay."""


def level_colour(level: float) -> str:
    stops = [list(bytes.fromhex(stop[1:])) for stop in LEVELS]
    places = np.linspace(0, 1, len(LEVELS))
    return "#" + bytes(round(np.interp(level, places, c)) for c in np.transpose(stops)).hex()


def is_dark(colour: str) -> bool:
    """Whether white reads better on it than black, by the contrast ratio of WCAG 2."""
    parts = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(parts <= 0.04045, parts / 12.92, ((parts + 0.055) / 1.055) ** 2.4)
    return bool(linear @ (0.2126, 0.7152, 0.0722) < 0.179)


def ink_on(colour: str) -> str:
    """For text on a fill that stays the same on any background."""
    return "white" if is_dark(colour) else "black"
