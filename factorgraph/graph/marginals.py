"""Every variable's marginal, as a mapping on one flat array."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

from factorgraph.errors import UnknownKey
from factorgraph.graph.assignments import ByName
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table import Table
from factorgraph.util.arrays import Floats
from factorgraph.util.formatting import MOST_SHOWN, columns
from factorgraph.util.labels import Name


class Marginals(ByName):
    """Name -> Table for every variable."""

    def __init__(self, frozen: FrozenGraph, flat: Floats) -> None:
        super().__init__(frozen.variables.index)
        self._frozen, self._flat = frozen, flat

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._frozen, self._flat

    def __getitem__(self, name: Name) -> Table:
        _, scope, states, span = self._frozen.heading(name, UnknownKey)
        return Table(scope, states, self._flat[span])

    def __repr__(self) -> str:
        return self._text(MOST_SHOWN)

    def _text(self, most: int | None = None) -> str:
        return marginal_lines(self, most)


def marginal_lines(marginals: Mapping[Name, Table], most: int | None) -> str:
    rows = [
        [name, "  ".join(f"{label}: {p:.6g}" for label, p in marginals[name].items())]
        for name in itertools.islice(marginals, most)
    ]
    rest = len(marginals) - len(rows)
    return columns(rows) + (f"\n... {rest:,} more" if rest else "")
