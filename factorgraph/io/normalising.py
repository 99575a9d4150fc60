"""`normalize=True`: the rows of conditional tables, divided by their sums."""

from __future__ import annotations

import numpy as np

from factorgraph.errors import warn
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph, variable_store
from factorgraph.io.files import FilePath
from factorgraph.util.checks import listing


def normalise(graph: FactorGraph, path: FilePath) -> None:
    """Scale the tables that are marked with their child. A noisy gate is scaled as it is made."""
    children, emptied = frozen_graph(graph).children, []
    names = variable_store(graph).names
    if not children:
        warn(f"{path}: normalize=True changes nothing, as the file has no conditional tables")
    for f, v in children.items():
        factor = graph.factor(f)
        if factor.kind not in ("dense", "sparse"):
            continue
        logs = factor.log_table
        sums = np.logaddexp.reduce(logs, axis=factor.scope.index(names[v]), keepdims=True)
        if (sums == -np.inf).any():
            emptied.append(names[v])
        graph.replace_log_factor(factor, logs - np.where(sums > -np.inf, sums, 0))
    if emptied:
        warn(f"{path}: rows of zeros can't be normalised, and stay so for {listing(emptied)}")
