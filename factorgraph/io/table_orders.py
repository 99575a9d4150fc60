"""The orders in which tools list a table's entries, where they depart from a format.

For the table of c given a and b, all binary, the entries abc are listed as

    standard   000 001 010 011 100 101 110 111   the last variable varies fastest
    agrum      000 001 100 101 010 011 110 111   the child, and then the first parent
    pgmpy      000 100 010 110 001 101 011 111   the first variable

Those are for conditional tables. For others, aGrUM has the first variable fastest, and pgmpy keeps
to the standard. This holds for pyAgrum 3.3.1 and pgmpy 1.1.2.
"""

from __future__ import annotations

from collections.abc import Sequence

from factorgraph.util.arrays import Floats


def _axes(count: int, dialect: str | None, conditional: bool) -> list[int]:
    """From the slowest to the fastest."""
    axes = list(range(count))
    if dialect == "agrum" and conditional:
        return axes[-2::-1] + axes[-1:]
    if dialect == "agrum" or (dialect == "pgmpy" and conditional):
        return axes[::-1]
    return axes


def as_table(
    entries: Floats, shape: Sequence[int], dialect: str | None, *, conditional: bool = True
) -> Floats:
    """The table of this shape whose entries a file of this dialect lists."""
    axes = _axes(len(shape), dialect, conditional)
    return entries.reshape([shape[axis] for axis in axes]).transpose(axes)  # its own inverse


def as_listed(table: Floats, dialect: str | None, *, conditional: bool = True) -> Floats:
    """The table as lines of entries, in the order of this dialect."""
    listed = table.transpose(_axes(table.ndim, dialect, conditional))
    return listed.reshape(-1, listed.shape[-1] if listed.ndim else 1)


def mark(dialect: str) -> str:
    """What a file of ours says if it is in a dialect, so that we read it back rightly."""
    return f"factorgraph, in the order of {dialect}"
