"""Every feature through each interface, on a small and a large input, the widest gap first.

The gap is our time over that of a peer. Where no peer does the job it is over a floor: by default
the time that the same call spends inside our kernels. A floor is not a target, since it leaves out
work that must be done, such as checking the input. So peers and floors are ranked apart. Answers
are compared where both sides give one. The time of `dot` includes starting its process.
"""

import importlib
import re
import statistics
import sys
import warnings

from common import Race, heading, ms, row, spread, times

from sweep.cases import CASES, measure

AREAS = "building files queries batches tables sequences fitting layers programs pictures command"


def sweep(only=""):
    """`only` is a regular expression, which is sought in "area: work, input"."""
    for area in AREAS.split():
        importlib.import_module(f"sweep.{area}")
    results = []
    with warnings.catch_warnings(action="ignore"):
        for name, prepare in CASES.items():
            if re.search(only, name):
                work = prepare()
                results.append((name, work.beside, measure(name, work)))
                print(*cells(*results[-1]), sep=" | ", file=sys.stderr)
    results.sort(key=lambda each: -statistics.median(gaps(each[-1])))
    for title, is_floor in ("Beside a peer", False), ("Beside a floor", True):
        heading(f"{title}, the widest gap first", "work", "ours", "beside", "its time", "gap")
        for name, beside, race in results:
            if beside.startswith("floor") == is_floor:
                row(*cells(name, beside, race))


def gaps(race):
    return Race(race.theirs, race.ours).ratios


def cells(name, beside, race):
    theirs = ms(statistics.median(race.theirs))
    return name, spread(race.ours, ms), beside, theirs, spread(gaps(race), times)
