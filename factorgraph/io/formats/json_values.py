"""Names, labels and attrs in strict JSON, with tags for what JSON would lose.

A tuple is {"$tuple": [...]}, a float that isn't finite {"$float": "inf"}, and a dict with keys
that aren't plain text {"$dict": [[key, value], ...]}. What `pandas.cut` makes is
{"$interval": [left, right, closed]}, whose ends may be a "$timestamp" or a "$timedelta".
"""

from __future__ import annotations

import math
import reprlib
import sys
from typing import Any
from zoneinfo import ZoneInfo

from factorgraph.errors import ModelError
from factorgraph.io.parsing.source import MAX_DEPTH
from factorgraph.util.checks import plain

_TOO_DEEP = f"the nesting passes the limit of {MAX_DEPTH} levels"

_PANDAS_TAGS = {"$interval": "Interval", "$timestamp": "Timestamp", "$timedelta": "Timedelta"}


def encode(value: Any, depth: int = 0) -> Any:
    value = plain(value)
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"$float": repr(value)}
    if depth >= MAX_DEPTH:
        raise ModelError(_TOO_DEEP)
    if isinstance(value, list | tuple):
        items = [encode(item, depth + 1) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, dict):
        pairs = [(encode(key, depth + 1), encode(item, depth + 1)) for key, item in value.items()]
        is_plain = all(type(key) is str and not key.startswith("$") for key, _ in pairs)
        return dict(pairs) if is_plain else {"$dict": pairs}
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.Interval):
        return {"$interval": encode([value.left, value.right, value.closed], depth)}
    if pandas and isinstance(value, pandas.Timedelta):
        return {"$timedelta": [value.isoformat()]}
    if pandas and isinstance(value, pandas.Timestamp):
        return {"$timestamp": [value.isoformat(), *_zone(value.tzinfo)]}
    raise ModelError(f"JSON can't hold the {type(value).__name__} {reprlib.repr(value)}")


def _zone(zone: Any) -> list[str]:
    """Its name in zoneinfo or pytz, or else UTC. The ends of an interval need the same zone."""
    return [getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"] if zone else []


def decode(value: Any, depth: int = 0) -> Any:
    if not isinstance(value, list | dict):
        return value
    if value in ({"$float": "inf"}, {"$float": "-inf"}, {"$float": "nan"}):
        return float(value["$float"])
    if depth >= MAX_DEPTH:
        raise ModelError(_TOO_DEEP)
    if isinstance(value, list):
        return [decode(item, depth + 1) for item in value]
    if not any(key.startswith("$") for key in value):
        return {key: decode(item, depth + 1) for key, item in value.items()}
    tag, items = next(iter(value.items()))
    if len(value) == 1 and isinstance(items, list):
        if tag == "$tuple":
            return tuple(decode(items, depth))
        if tag in _PANDAS_TAGS:
            return _from_pandas(tag, decode(items, depth))
        if tag == "$dict" and all(isinstance(pair, list) and len(pair) == 2 for pair in items):
            try:
                return dict(decode(pair, depth) for pair in items)
            except TypeError:
                pass
    raise ModelError(f"{reprlib.repr(value)} is not a valid $tuple, $float or $dict")


def _from_pandas(tag: str, arguments: list[Any]) -> Any:
    try:
        import pandas

        if tag == "$timestamp" and len(arguments) == 2:
            return pandas.Timestamp(arguments[0]).tz_convert(ZoneInfo(arguments[1]))
        return getattr(pandas, _PANDAS_TAGS[tag])(*arguments)
    except ImportError:
        raise ModelError(f"a {tag} needs pandas, which is not installed") from None
    except (TypeError, ValueError, OverflowError, KeyError, OSError):
        raise ModelError(f"{reprlib.repr(arguments)} is not a valid {tag}") from None
