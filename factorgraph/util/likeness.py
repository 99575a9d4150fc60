"""When two texts spell the same name or label."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal

_NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)(e[+-]?\d{1,3})?")


def likeness(value: object) -> str | Decimal:
    """A number's value, or text without letter case, the encoding of accents or spare spaces.

    A tuple also loses its brackets and quotes, so that x,3 spells ("x", 3).
    """
    text = " ".join(composed(str(value)).casefold().split())
    if "," in text:
        inner = text[1:-1] if text[0] + text[-1] == "()" else text
        return ",".join(part.strip(" '\"") for part in inner.split(","))
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def composed(text: str) -> str:
    """Each accent in the one form that a keyboard types, so that names which look alike match."""
    return unicodedata.normalize("NFC", text)
