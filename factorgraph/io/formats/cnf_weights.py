"""The lines by which model counters add weights and projections to a DIMACS formula.

    w 3 0.2                  Cachet: p for true and 1 - p for false. -1 is 1 for both.
    w -3 0.8 0               the model counting competition of 2020: a literal's weight
    c p weight -3 0.8 0      the same, from 2021 on
    c weights 0.2 0.8 ...    miniC2D: true and then false, for each variable

They differ in what they take for a weight that is left out.
"""

from __future__ import annotations

import math
import re
from fractions import Fraction

from factorgraph.io.parsing.source import Source, quoted

_WEIGHTS = re.compile(r"^[ \t]*+(w|c[ \t]++p[ \t]++weight)[ \t]([^\n]*+)", re.MULTILINE)
_ALL_WEIGHTS = re.compile(r"^[ \t]*+c[ \t]++weights[ \t]++([\d.][-+\deE. \t]*+)$", re.MULTILINE)
_SHOWN = re.compile(r"^[ \t]*+(vp|c[ \t]++p[ \t]++show|c[ \t]++ind)([ \t\d]*+)$", re.MULTILINE)
_MULTIPLIER = re.compile(r"^[ \t]*+c MUST MULTIPLY BY (2\*\*(\d{1,9}\b))?(\S*+)", re.MULTILINE)
_WEIGHT = re.compile(r"\s*+([-+]?\d{1,18})\s++(\S++)(?:\s++0)?\s*+")
_NUMBER = re.compile(r"[-+]?(\d+/0*[1-9]\d*|(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?)", re.ASCII)
_MOST_DIGITS = 4000
MAXSAT = "the clauses have weights, as in MaxSAT, and only weights of literals are read"

_Given = dict[int, tuple[Fraction, int]]
"""Literal -> its weight, and the place of that."""


def check_projection(source: Source, count: int) -> None:
    """A count of the assignments to some of the variables is no partition function."""
    lines = list(_SHOWN.finditer(source.text))
    shown = {word.lstrip("0") for line in lines for word in line[2].split()}
    if not lines or all(str(v) in shown for v in range(1, count + 1)):
        return
    cause = f"the file asks for a projected count, over {len(shown - {''}):,} variables"
    remedy = "if those determine the others, or you want the full count, delete such lines"
    raise source.error(lines[0].start(), f"{cause}, and Z sums over all {count:,}; {remedy}")


def log_weights(source: Source, header: re.Match[str], count: int) -> dict[int, list[float]]:
    """Variable -> the log weights of false and true, unless both are 0."""
    given, marks = _given(source, count)
    if header[1] == "wcnf" and not given:
        raise source.error(header.start(), MAXSAT)
    if len(marks) > 1:
        raise source.error(header.start(), "the file gives weights in more than one way")
    if marks == {"w"} and header[1] == "cnf" and min(given) > 0:
        pairs = {v: _cachet(source, given, v) for v in range(1, count + 1)}
    else:
        if marks == {"c"}:
            _check_pairs(source, given)
        pairs = {v: _literals(source, given, v) for v in sorted(set(map(abs, given)))}
    return {v: list(map(_log, pair)) for v, pair in pairs.items() if set(pair) != {1}}


def log_multiplier(source: Source) -> float:
    """What a preprocessor, such as Arjun, has taken out of the count: 2**5, or a weight."""
    total = 0.0
    for line in _MULTIPLIER.finditer(source.text):
        source.pass_over(line.start())
        if line[1] and not line[3]:
            total += int(line[2]) * math.log(2)
            continue
        weight = _weight(source, (line[1] or "") + line[3], line.start())
        if weight < 0:
            raise source.error(line.start(), "the multiplier is negative")
        total += _log(weight)
    return total


def _weight(source: Source, word: str, place: int) -> Fraction:
    if len(word) > _MOST_DIGITS or not _NUMBER.fullmatch(word):
        raise source.error(place, f"expected a weight, found {quoted(word)}")
    return Fraction(word)


def _given(source: Source, count: int) -> tuple[_Given, set[str]]:
    """The weights, and how their lines begin."""
    given: _Given = {}
    marks = set()

    def add(literal: int, word: str, place: int) -> None:
        if not 0 < abs(literal) <= count:
            raise source.error(place, f"the literal {literal} is not of a variable 1 to {count:,}")
        weight = _weight(source, word, place)
        if given.setdefault(literal, (weight, place))[0] != weight:
            raise source.error(place, f"the literal {literal} has two weights")

    for line in _WEIGHTS.finditer(source.text):
        source.pass_over(line.start())
        if not (parts := _WEIGHT.fullmatch(line[2])):
            cause = f"expected a literal and its weight, found {quoted(line[2])}"
            raise source.error(line.start(), cause)
        add(int(parts[1]), parts[2], line.start())
        marks.add(line[1][0])
    if listed := _ALL_WEIGHTS.search(source.text):
        words = listed[1].split(maxsplit=2 * count)
        if len(words) != 2 * count:
            raise source.error(listed.start(), f"'c weights' needs {2 * count:,} numbers")
        for i, word in enumerate(words):
            add((i // 2 + 1) * (-1) ** i, word, listed.start())
        marks.add("c weights")
    return given, marks


def _cachet(source: Source, given: _Given, v: int) -> tuple[Fraction, Fraction]:
    p, place = given.get(v, (Fraction(1, 2), 0))
    if p == -1:
        return Fraction(1), Fraction(1)
    if not 0 <= p <= 1:
        raise source.error(place, f"the weight of variable {v} must be from 0 to 1, or else -1")
    return 1 - p, p


def _check_pairs(source: Source, given: _Given) -> None:
    for literal, (_, place) in given.items():
        if -literal not in given:
            cause = (
                f"the literal {literal} has a weight w, but {-literal} has none. Some counters "
                f"take 1 for that and others 1 - w, so add the line 'c p weight {-literal} W 0'"
            )
            raise source.error(place, cause)


def _literals(source: Source, given: _Given, v: int) -> tuple[Fraction, Fraction]:
    false, true = (given.get(literal, (Fraction(1), 0)) for literal in (-v, v))
    for weight, place in (true, false):
        if weight < 0:
            raise source.error(place, f"variable {v} has a negative weight")
    return false[0], true[0]


def _log(weight: Fraction) -> float:
    """Also of a weight that no float can hold."""
    return math.log(weight.numerator) - math.log(weight.denominator) if weight else -math.inf
