"""Where each factor was first added, so that a Factor can be found in copies and merges."""

from __future__ import annotations

import bisect
import os
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = 8  # bytes


class Run(NamedTuple):
    """The factors from `start` on were added by one graph, which had `shift` fewer before them.

    `origin` is that graph's random token. A merge with a copy brings the same factors in again;
    those duplicates get a further token behind the first, so that no two factors have one descent.
    """

    start: int
    origin: bytes
    shift: int


class Lineage(NamedTuple):
    """Runs of factors in order. New factors join the last, which no other graph shares."""

    runs: tuple[Run, ...] = ()

    def descent(self, id: int) -> tuple[bytes, int]:
        """The origin of a factor, and its id there."""
        run = self.runs[bisect.bisect_right(self.runs, id, key=lambda run: run.start) - 1]
        return run.origin, id - run.shift

    def branched(self, count: int) -> Lineage:
        """For a graph that starts out with these `count` factors and then goes its own way."""
        kept = (run for run in self.runs if run.start < count)
        return Lineage((*kept, Run(count, os.urandom(_TOKEN), 0)))

    def joined(self, count: int, other: Lineage, more: int) -> Lineage:
        """For these `count` factors followed by `more` of the other's."""
        held = {run.origin: end - run.shift for run, end in self._spans(count)}
        runs = list(self.runs)
        for (start, origin, shift), end in other._spans(more):
            first_new = max(start, held.get(origin, 0) + shift)
            if start < first_new:
                runs.append(Run(start + count, origin + os.urandom(_TOKEN), shift + count))
            if first_new < end:
                runs.append(Run(first_new + count, origin, shift + count))
        return Lineage(tuple(runs)).branched(count + more)

    def find(self, count: int, other: Lineage, ids: range) -> range | None:
        """Where some factors from one run of the other's are among these `count`, if anywhere."""
        origin, number = other.descent(ids.start)
        if ids.stop <= count and self.descent(ids.start) == (origin, number):
            return ids
        for run, start in self._copies(count, origin, number, len(ids)):
            if run.origin == origin:
                return range(start, start + len(ids))
        return None

    def copies_of(self, count: int, id: int) -> list[int]:
        """A factor and its duplicates, among `count` factors."""
        return [start for _, start in self._copies(count, *self.descent(id), 1)]

    def _copies(
        self, count: int, origin: bytes, number: int, length: int
    ) -> Iterator[tuple[Run, int]]:
        for run, end in self._spans(count):
            start = number + run.shift
            if run.origin.startswith(origin) and run.start <= start <= end - length:
                yield run, start

    def _spans(self, count: int) -> Iterator[tuple[Run, int]]:
        """Each run with its end."""
        return zip(self.runs, [*(run.start for run in self.runs[1:]), count], strict=True)
