import contextlib
import math

import pytest

from factorgraph.execution import direct_elimination
from factorgraph.inference import route_planner, router
from factorgraph.planning import budget, division


@pytest.fixture(scope="session")
def as_if_large():
    """Within it, small graphs take the routes of large ones: by parts, in groups, on engines."""

    @contextlib.contextmanager
    def within(yes=True):
        with pytest.MonkeyPatch.context() as patch:
            if yes:
                patch.setattr(router, "WORTH_A_PLAN", -math.inf)
                patch.setattr(router, "PER_CELL", 1e-3)
                patch.setattr(budget.Budget, "spend", lambda self, operations: None)
                patch.setattr(direct_elimination, "_MOST_CELLS", -1)
                patch.setattr(route_planner, "SMALL", 0)
                patch.setattr(route_planner, "PER_CELL", 1e-3)
                patch.setattr(division, "SMALL", -3)
            yield

    return within
