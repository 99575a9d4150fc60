"""Reductions such as a sum, as automata that read their values one at a time."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from factorgraph.graph.decompositions import check_entries
from factorgraph.graph.kinds.fold import Fold
from factorgraph.models.programs.domains import Calls, Domain, Domains, Node, shape_of
from factorgraph.util.arrays import Ints
from factorgraph.util.checks import listing

Combine = Callable[[Any, Any], Any]


class Folds:
    """Each step, and each whole fold, is worked out only once."""

    def __init__(self, domains: Domains) -> None:
        self._domains = domains
        self._steps: dict[Hashable, tuple[Domain, Ints]] = {}
        self._kinds: dict[Hashable, Fold] = {}

    def over(
        self, caption: str, combine: Combine, start: Domain | None, nodes: list[Node]
    ) -> tuple[list[Node], Domain, Fold]:
        """Its inputs, the domain of its result, and its table. A node may be listed several times.

        All folds read their inputs in the order of the graph, which keeps it narrow where they
        share some. Only floats keep the order given, since it decides how they round.
        """
        counts = Counter(nodes)
        has_floats = any(node.domain.has_floats for node in counts)
        inputs = list(counts) if has_floats else sorted(counts)
        reads = [(node.domain, counts[node]) for node in inputs]
        so_far, steps, entries = start, [], 0
        for read, times in reads:
            so_far, step = self._step(combine, so_far, read, times)
            steps.append(step)
            check_entries(f"a {caption} of {len(inputs):,} values", entries := entries + step.size)
        assert so_far is not None
        if (key := (combine, start, *reads)) not in self._kinds:
            self._kinds[key] = Fold.of(caption, steps, so_far.size)
        return inputs, so_far, self._kinds[key]

    def _step(
        self, combine: Combine, so_far: Domain | None, read: Domain, times: int
    ) -> tuple[Domain, Ints]:
        if so_far is None:  # This begins a maximum or a minimum.
            return read, np.arange(read.size)[None]
        if (key := (combine, so_far, read, times)) not in self._steps:

            def repeatedly(total: Any, label: Any) -> Any:
                return functools.reduce(combine, [label] * times, total)

            arguments = [(so_far, np.arange(so_far.size)[:, None]), (read, np.arange(read.size))]
            calls = Calls(repeatedly if times > 1 else combine, shape_of([so_far, read]), arguments)
            if len(calls.failed):
                cell = calls.failed[0]
                calls.raise_at(cell, f" on {listing(calls.labels_at(cell))}")
            domain, step = calls.as_function()
            self._steps[key] = self._domains.shared(domain), step
        return self._steps[key]
