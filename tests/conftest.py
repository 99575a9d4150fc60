import contextlib
import os

import numba
import pytest
from hypothesis import HealthCheck, settings

from factorgraph.engines import auto
from factorgraph.engines.junction_tree import direct_elimination
from factorgraph.engines.messages.sparse_forest import SparseForest
from factorgraph.graph import lowering
from factorgraph.graph.kinds import sparse
from factorgraph.inference import route_planner, router
from factorgraph.planning import budget, division, forms

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

if numba.config.DISABLE_JIT:  # the second that a search gets before a refusal would be minutes
    auto.BRIEF /= 1000


@pytest.fixture(scope="session")
def as_if_large():
    """Within it, small graphs take the routes of large ones: by parts, in groups, on engines."""

    @contextlib.contextmanager
    def within(yes=True):
        with pytest.MonkeyPatch.context() as patch:
            if yes:
                patch.setattr(router, "WORTH_A_PLAN", -1e200)
                patch.setattr(router, "PER_CELL", 1e-3)
                patch.setattr(budget.Budget, "spend", lambda self, operations: None)
                patch.setattr(direct_elimination, "_MOST_CELLS", -1)
                patch.setattr(route_planner, "SMALL", 0)
                patch.setattr(route_planner, "PER_CELL", 1e-3)
                patch.setattr(division, "SMALL", -3)
            yield

    return within


@pytest.fixture(scope="session")
def in_large_forms():
    """Within it, small factors take the forms of large ones; which ones is left to `rng`."""

    @contextlib.contextmanager
    def within(rng):
        changes = [
            (0.9, forms, "SMALL", 0),
            (0.7, forms, "CHEAP", 0),
            (0.7, forms, "_CLEAR_GAIN", 0),
            (0.7, lowering, "_FEWEST_LISTED_CELLS", 0),
            (0.7, lowering, "_CELLS_PER_ENTRY", 0),
            (0.5, sparse, "_MOST_UNSPLIT_CELLS", 0),
            (0.7, sparse, "_CHAIN_GAIN", 0),
            (0.5, SparseForest, "pays", lambda problem, speed: True),
        ]
        with pytest.MonkeyPatch.context() as patch:
            for chance, *change in changes:
                if rng.random() < chance:
                    patch.setattr(*change)
            yield

    return within
