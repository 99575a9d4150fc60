"""Tables of words and numbers for the side pane."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from factorgraph.viz.explorer import Json


def sheet(
    head: Sequence[str], keys: int, rows: Iterable[Sequence[Any]], *notes: str, title: str = ""
) -> Json:
    """The first `keys` columns name the rows. A cell is text, or the log of the number to show.

    Logs keep a potential such as e^1372, which no float could.
    """
    cells = [[x if isinstance(x, str) else sent(x) for x in row] for row in rows]
    return {"title": title, "head": [*head], "keys": keys, "rows": cells, "notes": [*notes]}


def sent(log: float) -> float | None:
    """JSON has no -inf, so None is the log of zero."""
    return float(f"{log:.12g}") if log > -math.inf else None
