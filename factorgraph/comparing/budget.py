"""Runs the engines of a comparison, and keeps a slow one from holding up the others."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from factorgraph.comparing.absences import HOW_TO_RUN, Absence
from factorgraph.comparing.runs import Entrant, Job, Run, skipped
from factorgraph.engines import ENGINES
from factorgraph.util.formatting import show_count
from factorgraph.util.progress import Progress

_TIMES_THE_CHEAPEST = 4


def run_all(entries: Sequence[Callable[[], Entrant | Run]], job: Job, brief: float) -> list[Run]:
    """Each gets `brief` operations, or if it is more, a few times the cheapest exact one's work.

    One that needs no more than `brief` runs as soon as it is planned, so that few plans are held
    at a time. The others wait until the cheapest is known. A search can't tell its work, so the
    caller limits it to `brief`, and it counts as that much if it answers.
    """
    runs: dict[int, Run] = {}
    waiting: list[tuple[int, float, Entrant]] = []
    cheapest = math.inf
    with Progress("comparing", len(entries)) as progress:
        for i, enter in enumerate(entries):
            entrant = enter()
            if isinstance(entrant, Run):
                runs[i] = entrant
            elif entrant.work is not None and entrant.work > brief:
                waiting.append((i, entrant.work, entrant))
                cheapest = min(cheapest, entrant.work if entrant.row.exact else math.inf)
                continue
            else:
                runs[i] = entrant.run()
                if entrant.row.exact and _answers(runs[i], job):
                    cheapest = min(cheapest, brief if entrant.work is None else entrant.work)
            progress.advance()
        budget = max(brief, _TIMES_THE_CHEAPEST * cheapest)
        while waiting:
            i, work, entrant = waiting.pop(0)  # A plan that has run keeps a workspace.
            need = f"it would need {show_count(work)} operations"
            runs[i] = entrant.run() if work <= budget else _left_out(Run(entrant.row), need)
            progress.advance()
    return [_with_cause(run) if brief < math.inf else run for _, run in sorted(runs.items())]


def _answers(run: Run, job: Job) -> bool:
    """A graph cut's MAP is no answer where sums are compared as well."""
    return (run.row.map_seconds if job.kind == "map" else run.row.run_seconds) is not None


def _with_cause(run: Run) -> Run:
    """If a search ran out of work and not of memory, that is the budget's doing."""
    reason = run.row.skipped or ""
    is_stopped = Absence.of(reason) is Absence.EXPENSIVE and ENGINES[run.row.engine].is_metered
    if not is_stopped or "memory" in reason:
        return run
    return _left_out(run, reason.removeprefix(Absence.EXPENSIVE.value))


def _left_out(run: Run, reason: str) -> Run:
    return skipped(run.row, Absence.SLOW, f"{reason}; to run it, {HOW_TO_RUN}")
