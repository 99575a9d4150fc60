"""Where each factor was first added, so that a Factor can be found in copies and merges."""

from __future__ import annotations

import os
from typing import NamedTuple


class Run(NamedTuple):
    """The factors from `start` on were added by one graph, which had `shift` fewer before them."""

    start: int
    origin: bytes
    shift: int


class Lineage(NamedTuple):
    """Runs of factors in order. New factors join the last, which no other graph shares."""

    runs: tuple[Run, ...] = ()

    def branched(self, count: int) -> Lineage:
        """For a graph that starts out with these `count` factors and then goes its own way."""
        kept = (run for run in self.runs if run.start < count)
        return Lineage((*kept, Run(count, os.urandom(8), 0)))

    def joined(self, count: int, other: Lineage, more: int) -> Lineage:
        """For these `count` factors followed by `more` of the other's."""
        moved = (Run(start + count, origin, shift + count) for start, origin, shift in other.runs)
        return Lineage((*self.runs, *moved)).branched(count + more)

    def find(self, count: int, other: Lineage, ids: range) -> range | None:
        """Where some factors from one run of the other's are among these `count`, if anywhere."""
        theirs = next(run for run in reversed(other.runs) if run.start <= ids.start)
        ends = [*(run.start for run in self.runs[1:]), count]
        spans = zip(self.runs, ends, strict=True)
        # A graph merged with its own copy holds an origin twice; the same place wins.
        for run, end in sorted(spans, key=lambda span: span[0].shift != theirs.shift):
            start = ids.start - theirs.shift + run.shift
            if run.origin == theirs.origin and run.start <= start <= end - len(ids):
                return range(start, start + len(ids))
        return None
