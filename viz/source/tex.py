"""Any text as LaTeX that prints that text, with no package and in any font encoding."""

from __future__ import annotations

import re
import unicodedata
from itertools import accumulate

from factorgraph import ModelError
from factorgraph.util.likeness import composed
from factorgraph.viz.scene.geometry import Point
from factorgraph.viz.scene.words import FORMULA, Label, estimate

FOREIGN = r"\ifdefined\Umathcode\def\fgchar#1#2{#2}\else\def\fgchar#1#2{U+#1}\fi"
"""Defines what prints any other character: XeTeX and LuaTeX can, and pdfTeX shows its number."""

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SIGNS = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)),
    **{"≤": "leq", "≥": "geq", "≠": "neq", "±": "pm", "→": "to", "∞": "infty", "¬": "neg"},
    **{"\N{MULTIPLICATION SIGN}": "times", "\N{MICRO SIGN}": "mu", "·": "cdot"},
    **{"ς": "varsigma", "ϕ": "phi", "ϑ": "vartheta", "ϵ": "epsilon"},
}
_COMMANDS = {
    **{"\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde", "|": "textbar"},
    **{"<": "textless", ">": "textgreater", "…": "dots", "\N{EN DASH}": "textendash"},
    **{"\N{EM DASH}": "textemdash", "ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"},
    **{"ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "\N{LATIN SMALL LETTER DOTLESS I}": "i"},
}
_SPELLINGS = {
    **{char: f"\\{char}" for char in "#%&_{}"},
    **{char: f"\\{name}{{}}" for char, name in _COMMANDS.items()},
    **{char: f"\\ensuremath{{\\{name}}}" for char, name in _SIGNS.items()},
    **{char: f"{{\\ttfamily\\char{ord(char)}}}" for char in '"$'},
    **{"°": r"\ensuremath{^\circ}", "\N{MINUS SIGN}": r"\ensuremath{-}", "\n": r"\\{}"},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # noqa: RUF001 (Greek)
    **{char: char for char in "£€¥¢§©®¹²³¼½¾"},  # LaTeX knows these in every encoding
    **{"\N{NO-BREAK SPACE}": "~", "\N{RIGHT SINGLE QUOTATION MARK}": "'"},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308", "`'^~=u.\"", strict=True))
_ACCENTS |= {"\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c"}
_LIGATURE = re.compile(r"(?<=[-`'!?,])(?=[-`',])")  # as in -- and ?`


def as_tex(text: str, math: bool) -> str:
    pieces = FORMULA.split(text) if math else [text]
    for formula in pieces[1::2]:
        (_check_braces if isinstance(text, Label) else _check_mathtext)(formula)
    return "".join(_formula(piece) if i % 2 else _plain(piece) for i, piece in enumerate(pieces))


def measure(text: str, size: float, *, math: bool = False) -> Point:
    """With room for the numbers that pdfTeX prints."""
    printed = "".join(char if _spelling(char) else f"U+{ord(char):04X}" for char in composed(text))
    return estimate(printed, size, math=math)


def _plain(text: str) -> str:
    return "{}".join(
        "".join(_spelling(char) or f"\\fgchar{{{ord(char):04X}}}{{{char}}}" for char in run)
        for run in _LIGATURE.split(composed(text))
    )


def _spelling(char: str) -> str | None:
    if char in _SPELLINGS:
        return _SPELLINGS[char]
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return char if char.isascii() else None


def _check_braces(formula: str) -> None:
    """TeX would report the mistake far from the label, if at all."""
    braces = re.sub(r"\\.|[^{}]", "", formula)
    depths = [0, *accumulate(1 if brace == "{" else -1 for brace in braces)]
    if depths[-1] or min(depths) < 0:
        raise ModelError(f"the braces of the label '${formula}$' don't match")


def _check_mathtext(formula: str) -> None:
    """What mathtext can read is mathematics, and runs no other command."""
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(f"${formula}$")
    except ValueError as error:
        raise ModelError(
            f"'${formula}$' is not valid mathtext; leave math off, or give LaTeX in labels="
        ) from error


def _formula(formula: str) -> str:
    specials = "#%" if r"\begin" in formula else "#%&"  # An environment aligns at each &.
    escaped = re.sub(rf"(?<!\\)[{specials}]", r"\\\g<0>", formula)
    return "$" + "".join(c if c.isascii() else f"\\mbox{{{_plain(c)}}}" for c in escaped) + "$"
