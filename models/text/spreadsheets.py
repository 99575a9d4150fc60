"""What spreadsheets and editors add to the cells of a file with tabs."""

from __future__ import annotations

import re

_QUOTED = re.compile(r'"([^"]|"")*"')
_UNSEEN = " \xa0\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"


def trimmed(cell: str) -> str:
    """Without spaces of any kind at its ends, unless such a space is itself the token."""
    return cell.strip(_UNSEEN) or cell.strip(" ")


def unquoted(lines: list[str]) -> list[str]:
    """Without the quotes that a spreadsheet puts around cells, if one wrote the lines.

    Then every cell with a quote is quoted as in CSV, and some for a reason that a token in
    quotes doesn't have: it holds a quote or a comma, or it is the last cell, which is a label.
    """
    is_saved = False
    for line in lines:
        if '"' in line:
            cells = line.split("\t")
            quoted = [cell for cell in cells if '"' in cell]
            if not all(map(_QUOTED.fullmatch, quoted)):
                return lines
            is_saved |= any('"' in cell[1:-1] or "," in cell for cell in quoted)
            is_saved |= len(cells) > 1 and len(cells[-1]) > 2 and '"' in cells[-1]
    if not is_saved:
        return lines
    return ["\t".join(map(_inner, line.split("\t"))) if '"' in line else line for line in lines]


def _inner(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if '"' in cell else cell
