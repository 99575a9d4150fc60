"""Names and labels as a format can hold them, and the note from which they are read back."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from factorgraph.util.likeness import composed

NOTE = "factorgraph_spelling"
"""The name of the property that holds a variable's note."""

_SIGNS = str.maketrans({"<": " lt ", ">": " gt ", "=": " eq ", "+": " plus "})
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORDS = re.compile("[A-Za-z0-9]+")


class Rules(NamedTuple):
    """The patterns of the names and the states that a file may have.

    Each takes at least an x followed by capitals, digits and underscores.
    Names with the same `key` count as the same.
    """

    name: str
    state: str
    key: Callable[[str], str] = str


def text_of(value: Any) -> str:
    """("x", 3) is x_3."""
    return "_".join(map(text_of, value)) if isinstance(value, tuple) else composed(str(value))


def spelt(values: Iterable[Any], pattern: str, key: Callable[[str], str] = str) -> list[str]:
    """Distinct texts that match the pattern. A value whose own text will do keeps that."""
    fits = re.compile(pattern).fullmatch
    texts = list(map(text_of, values))
    owners: dict[str, int] = {}
    for i, text in enumerate(texts):
        if fits(text):
            owners.setdefault(key(text), i)
    counters: dict[str, Iterable[int]] = {}
    for i, text in enumerate(texts):
        if owners.get(key(text)) != i:
            stem = identifier(text)
            stem = next(filter(fits, [stem, f"x{stem}"]), f"x{stem.upper()}")
            numbers = counters.setdefault(key(stem), itertools.count(1))
            options = (stem if n == 1 else f"{stem}_{n}" for n in numbers)
            texts[i] = next(option for option in options if key(option) not in owners)
            owners[key(texts[i])] = i
    return texts


def identifier(text: str) -> str:
    """ "Été >= 7.5" is Ete_gt_eq_7_5."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return "_".join(_WORDS.findall(re.sub(r"^-(?=\d)", "minus ", bare).translate(_SIGNS)))


def as_meant(values: Iterable[Any], written: Sequence[str]) -> list[str]:
    """What a reader is to restore: each value's text, or what is written where that is unclear."""
    texts = list(map(text_of, values))
    counts = Counter(
        [*texts, *(new for new, old in zip(written, texts, strict=True) if new != old)]
    )
    pairs = zip(texts, written, strict=True)
    return [old if old and counts[old] == 1 else new for old, new in pairs]


def note_of(written: Sequence[str], meant: Sequence[str]) -> str:
    """For a variable's name and then its states, or "" if nothing was changed.

    It has pairs of what is written and what is meant, percent-encoded, so that it needs no escape
    in any format: "wet_road,wet%20road,lt_5,%3C5". The first pair is the name's.
    """
    name, *states = zip(written, meant, strict=True)
    pairs = [name, *(pair for pair in states if pair[0] != pair[1])]
    if len(pairs) == 1 and name[0] == name[1]:
        return ""
    return ",".join(quote(text, safe="", errors="replace") for pair in pairs for text in pair)


def restored(note: str, name: str, states: Sequence[str]) -> tuple[str, list[str]]:
    """What a note says was meant. What another tool has renamed since then stays as it is."""
    words = list(map(unquote, note.split(",")))
    pairs = list(zip(words[::2], words[1::2], strict=False))
    names, labels = dict(pairs[:1]), dict(pairs[1:])
    return names.get(name) or name, [labels.get(state) or state for state in states]
