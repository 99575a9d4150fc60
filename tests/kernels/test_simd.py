"""Vector functions that are written by hand, against NumPy's."""

import numba
import numpy as np
import pytest

from factorgraph.kernels.simd import WIDTH, load, log, store


@numba.njit
def logs_in_place(values):
    for i in range(0, len(values), WIDTH):
        store(values, i, len(values) - i, log(load(values, i, len(values) - i, 0.0)))


def test_log_is_right_to_the_last_digits_over_the_whole_range():
    rng = np.random.default_rng(0)
    edges = [5e-324, 2.0**-1022, 2.0**-1000, 0.5**0.5, 1.0, 2.0**0.5, np.finfo(float).max]
    spread = np.exp(rng.uniform(-744, 709, 2000))
    values = np.concatenate([edges, spread, 1 + rng.normal(size=500) * 1e-9, [0.0]])
    logs_in_place(found := values.copy())
    assert found[:-1] == pytest.approx(np.log(values[:-1]), rel=1e-15, abs=0)
    assert found[-1] == -np.inf
