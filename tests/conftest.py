import contextlib
import os

import numba
import pytest
from hypothesis import HealthCheck, settings

from factorgraph.graph import lowering
from factorgraph.graph.kinds import sparse
from factorgraph.planning.costs import COSTS
from support.costs import LARGE_FORMS, any_costs

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

if numba.config.DISABLE_JIT:  # the second that searches get before a refusal would be minutes
    vars(COSTS)["brief_search"] /= 1000
    vars(COSTS)["brief_bounding"] /= 1000


@pytest.fixture(scope="session")
def in_large_forms():
    """Within it, small factors may be lists and chains. It gives costs that choose those forms."""

    @contextlib.contextmanager
    def within(rng):
        changes = [
            (0.7, lowering, "_FEWEST_LISTED_CELLS", 0),
            (0.7, lowering, "_CELLS_PER_ENTRY", 0),
            (0.5, sparse, "_MOST_UNSPLIT_CELLS", 0),
            (0.7, sparse, "_CHAIN_GAIN", 0),
        ]
        with pytest.MonkeyPatch.context() as patch:
            for chance, *change in changes:
                if rng.random() < chance:
                    patch.setattr(*change)
            yield any_costs(rng, LARGE_FORMS, 0.75)

    return within


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` is a list that grows with each call of that function."""

    def counted(owner, name):
        seen, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: seen.append(1) or function(*a, **k))
        return seen

    return counted
