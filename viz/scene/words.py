"""Names, states and probabilities as the text of a picture.

With `math`, text between dollar signs is a formula, and is never cut.
"""

from __future__ import annotations

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

LEADING = 1.25  # the height of a line of text, in font sizes
FORMULA = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$")

_MOST_LISTED = 12
_EMS = {  # as wide as in DejaVu Sans, or wider; the usual fonts of browsers and TeX are narrower
    **dict.fromkeys('0123456789abcdeghknopqsuvxyz$*?_`{}"', 0.64),
    **dict.fromkeys("ijlI.,:;'| ", 0.34),
    **dict.fromkeys("frt!-()[]/\\J", 0.42),
    **dict.fromkeys("ABCEFKLPRSTVXYZ", 0.7),
    **dict.fromkeys("mwMW@%…", 1.0),
}


class Label(str):
    """Text that the caller wrote for the picture, unlike a name, which may come from any file.

    So its formulas go into TeX as they are.
    """

    @classmethod
    def of(cls, value: object, math: bool) -> Label:
        lines = str(value).split("\n")
        limits = (sys.maxsize if math and FORMULA.search(line) else 80 for line in lines)
        return cls("\n".join(map(shown, lines, limits)))


def shown(value: object, most: int = 80, math: bool = False) -> str:
    """A name or a label as one printable line, with its middle left out if it is too long."""
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
    if not text.isprintable():
        text = "".join(
            repr(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn") else char
            for char in text
        )
    if len(text) <= most or (math and len(text) < 400 and FORMULA.search(text)):
        return text
    return f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def distinct(values: Sequence[Any], most: int, math: bool = False) -> list[str]:
    """Each as `shown`, but longer where two would read alike."""
    for texts in _spellings(values, most, math):
        if len({*texts}) == len({*values}):
            break
    return texts


def _spellings(values: Sequence[Any], most: int, math: bool) -> Iterator[list[str]]:
    """Ever more telling ones."""
    yield (short := [shown(value, most, math) for value in values])
    yield [shown(value, 2 * most, math) for value in values]
    whole = [shown(value, 10_000) for value in values]
    start = max(0, _shared(whole) - 3)
    end = max(0, _shared([text[start:][::-1] for text in whole]) - 3)
    cores = (shown(text[start : len(text) - end], 2 * most) for text in whole)
    yield ["…" * bool(start) + core + "…" * bool(end) for core in cores]
    uses = Counter(whole)  # 1 and "1"
    yield [
        shown(repr(value) if uses[text] > 1 else value, most, math)
        for value, text in zip(values, whole, strict=True)
    ]
    yield [f"{text} #{i}" for i, text in enumerate(short, 1)]


def _shared(texts: list[str]) -> int:
    """The number of characters that all begin with."""
    return sum(1 for _ in takewhile(lambda chars: len({*chars}) == 1, zip(*texts, strict=False)))


def subscripted(text: str) -> str:
    """`y1` as a formula."""
    return re.sub(r"^([A-Za-z])([0-9]+)$", r"$\1_{\2}$", text)


def wrapped(text: str, width: int = 14, math: bool = False) -> str:
    """Break a long name into lines, after separators or between the words of camelCase."""
    if math and "$" in text:
        return text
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


def listed(names: Sequence[Any], width: int = 20, math: bool = False) -> str:
    """Names with commas between them, on lines of about this many characters."""
    words = [
        f"({text})" if isinstance(name, tuple) else subscripted(text) if math else text
        for name, text in zip(names, distinct(names, 30, math), strict=True)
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
    """Two significant digits, as in .16, .0041 and 3.0e-7. It says 0 or 1 only if that is exact."""
    if p in (0, 1):
        return f"{p:.0f}"
    if p >= 0.995:
        return ">.99"
    if p < 1e-99:
        return "<1e-99"
    return f"{p:#.2g}".removeprefix("0").replace("e-0", "e-")


def number(x: float, digits: int) -> str:
    """With more digits than these where a probability would otherwise read as 1."""
    texts = (f"{x:.{count}g}" for count in range(digits, 13))
    return next((text for text in texts if text != "1" or x >= 1), "1")


def estimate(text: str, size: float, *, math: bool = False) -> tuple[float, float]:
    """The width and height of some lines, in points, for a painter whose font we can't see."""
    if math:
        text = FORMULA.sub(lambda found: _without_markup(found[1]), text)
    lines = text.split("\n")
    return size * max(sum(map(_ems, line)) for line in lines), len(lines) * size * LEADING


def _without_markup(formula: str) -> str:
    """About as wide as the formula: a command is one wide letter, and a sign has space around."""
    spaced = re.sub(r"[-+=<>|]", r" \g<0> ", re.sub(r"\\[A-Za-z]+", "M", formula))
    return re.sub(r"[{}_^]", "", spaced)


def _ems(char: str) -> float:
    if char in _EMS:
        return _EMS[char]
    if unicodedata.combining(char):
        return 0.0
    return 1.25 if unicodedata.east_asian_width(char) in "WF" else 0.84
