"""Plain-text formatting of tables and quantities."""

from __future__ import annotations

import html
from collections.abc import Container, Sequence

MOST_SHOWN = 40
"""The lines, or entries, that a result prints before it says how many more there are."""


def columns(rows: Sequence[Sequence[object]], right: Container[int] = ()) -> str:
    """Rows as aligned columns; those numbered in `right` align to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[i]) if i in right else cell.ljust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in cells
    )


def html_table(rows: Sequence[Sequence[object]], header: bool = True) -> str:
    """Rows as a table in which every cell stays text."""
    lines = []
    for i, row in enumerate(rows):
        tag = "th" if header and i == 0 else "td"
        lines.append("".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in row))
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def show_bytes(count: float) -> str:
    for power, unit in enumerate(["B", "KiB", "MiB", "GiB", "TiB"]):
        if count < 1000 * 1024**power:
            return f"{count / 1024**power:.3g} {unit}"
    return f"{count:.2g} B"


def show_count(count: float) -> str:
    return f"{count:,.0f}" if count < 1e7 else f"{count:.2e}"


def show_seconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
