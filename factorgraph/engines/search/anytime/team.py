"""Several methods that work on one question by turns, and tell each other what they find.

With no deadline they take their turns on one thread, by the operations that each has had, so every
run is the same. With a deadline they go by the clock, on as many threads as there are.
"""

from __future__ import annotations

import dataclasses
import math
import threading
from collections.abc import Callable, Iterator

from factorgraph.planning.meter import OPERATIONS_PER_SECOND, Exhausted, Meter
from factorgraph.util import clock
from factorgraph.util.parallel import cores, in_threads
from factorgraph.util.progress import checking

_TURN = 1e7  # operations
_LEAST_STEP = 1e4  # what a step counts for, even if it only waits for another job
_GRACE = 0.1  # the seconds that a step gets to reach its pause, once the time is up


class _Interrupted(Exhausted):
    """A step was broken off. Its job starts afresh when the team next runs."""


@dataclasses.dataclass(eq=False)
class Job:
    """`start(meter)` gives a method's steps. It gets a `share` of the work, and this `memory`."""

    start: Callable[[Meter], Iterator[object]]
    share: float
    memory: float
    delay: float = 0.0
    """The operations that the others have before it begins."""
    is_essential: bool = False
    """If so, its first turn is never broken off, so that there is something to show.

    The team gives up if it runs out of memory then, or at any time if there is no deadline.
    """
    steps: Iterator[object] | None = None
    meter: Meter = dataclasses.field(default_factory=Meter)
    used: float = 0.0
    lead: float = 0.0
    """Its work so far, each turn divided by the share that it then had."""


class Team:
    """It can be run again and again, and goes on from where it stopped."""

    def __init__(self, jobs: list[Job]) -> None:
        self._jobs = jobs

    def run(
        self, is_done: Callable[[], bool], meter: Meter, deadline: float, threads: int | None
    ) -> None:
        """Until it is done or has no job left. It raises Exhausted if the meter does."""
        count = min(threads or cores(), len(self._jobs)) if deadline < math.inf else 1
        in_threads(_Run(self._jobs, is_done, meter, deadline).lane, range(count), count)

    def rest(self) -> None:
        """Let go of the jobs' memory. What they have found stays."""
        for job in self._jobs:
            job.steps = None


class _Run:
    """One call's lanes. Only the caller's reads the meter, which may plan and show progress."""

    def __init__(
        self, jobs: list[Job], is_done: Callable[[], bool], meter: Meter, deadline: float
    ) -> None:
        self._jobs, self._is_done, self._meter = jobs, is_done, meter
        self._idle, self._caller = list(jobs), threading.get_ident()
        self._changed = threading.Condition()
        self._is_timed, self._stops = deadline < math.inf, False
        self._cutoff, self._unpaid = deadline + _GRACE, 0.0

    def lane(self, _: int) -> None:
        is_caller = threading.get_ident() == self._caller
        try:
            while self._goes_on():
                if job := self._neediest():
                    self._take_turn(job)
                if is_caller and self._goes_on():
                    with self._changed:
                        spent, self._unpaid = self._unpaid, 0.0
                    self._meter.charge(spent)
        finally:
            with self._changed:
                self._cutoff = min(self._cutoff, clock.now() + _GRACE * (not self._is_done()))
                self._stops = True
                self._changed.notify_all()

    def _goes_on(self) -> bool:
        return bool(self._jobs) and not self._stops and not self._is_done()

    def _neediest(self) -> Job | None:
        """Take the job that is furthest behind its share. If others have them all, wait a while."""
        with self._changed:
            if not self._jobs:
                return None
            reached = max(sum(job.used for job in self._jobs), min(job.delay for job in self._jobs))
            ready = [job for job in self._idle if job.delay <= reached]
            if not ready:
                self._changed.wait(_TURN / OPERATIONS_PER_SECOND)
                return None
            job = min(ready, key=lambda each: each.delay + each.lead)
            self._idle.remove(job)
            return job

    def _take_turn(self, job: Job) -> None:
        if job.steps is None:
            job.meter = Meter(memory=job.memory)
            job.steps = job.start(job.meter)
        steps, job.steps = job.steps, None  # Steps that raise can't go on.
        is_first = job.is_essential and not job.used
        job.meter.advance = check = (lambda *_: None) if is_first else self._check
        turn = min(_TURN, self._meter.limit - self._meter.spent)
        before, start, used, has_ended = job.meter.spent, clock.now(), 0.0, False
        try:
            with checking(check):
                while not used or (used < turn and self._goes_on() and not self._is_late()):
                    next(steps)
                    job.meter.spent += _LEAST_STEP
                    used = job.meter.spent - before
                    if self._is_timed:
                        used = max(used / 10, (clock.now() - start) * OPERATIONS_PER_SECOND)
            job.steps = steps
        except StopIteration:
            has_ended = True
        except Exhausted as limit:
            has_ended = not isinstance(limit, _Interrupted)
            if has_ended and job.is_essential and (is_first or not self._is_timed):
                raise
        with self._changed:
            job.used, job.lead = job.used + used, job.lead + used / job.share
            self._unpaid += job.meter.spent - before
            if has_ended:
                self._jobs.remove(job)
            else:
                self._idle.append(job)

    def _is_late(self) -> bool:
        return self._is_timed and clock.now() > self._cutoff - _GRACE

    def _check(self, _: float = 0.0) -> None:
        if clock.now() > self._cutoff:
            raise _Interrupted("its time_limit")
