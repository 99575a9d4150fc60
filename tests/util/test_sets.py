import numpy as np
import pytest

from factorgraph.util.sets import difference, unique


@pytest.mark.parametrize("shape", [0, 1, 50, (4, 5)])
@pytest.mark.parametrize("others", [[], [3, 3, -1], list(range(30))])
def test_they_agree_with_numpy(shape, others):
    numbers = np.random.default_rng(0).integers(-5, 20, shape)
    np.testing.assert_array_equal(unique(numbers), np.unique(numbers), strict=True)
    expected = np.setdiff1d(numbers, others)
    np.testing.assert_array_equal(difference(numbers, others), expected, strict=True)
