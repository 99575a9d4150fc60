"""A kernel takes the types that its annotations declare, and refuses all others."""

import numba
import numpy as np
import pytest

from factorgraph.kernels.contraction.arena import mark_needed
from factorgraph.kernels.crf.spans import products
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.kernels.table_transfer import copy_gentle
from factorgraph.util.arrays import Ragged

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Python checks no types")


@pytest.mark.parametrize("limit", [5.0, 5, np.float32(5), np.int8(5)])
def test_scalars_are_converted_and_inputs_may_be_read_only(limit):
    source, out = np.array([1.0, -4.0]), np.zeros(2)
    source.flags.writeable = False
    assert copy_gentle(source, out, limit)
    assert out.tolist() == [1, -4]
    assert not copy_gentle(2 * source, out, limit)


@pytest.mark.parametrize(
    "source", [np.ones(4, np.float32), np.ones(8)[::2], np.ones((2, 2)), (1.0, 2.0), 1.0]
)
def test_another_dtype_or_layout_is_refused_and_not_misread(source):
    with pytest.raises(TypeError, match="the kernel copy_gentle takes"):
        copy_gentle(source, np.zeros(4), 5.0)


def test_a_tuple_is_checked_field_by_field():
    ptr, items, needed = np.array([0, 1]), np.array([0]), np.array([False, True])
    for wrong in (Ragged(ptr, items.astype(np.int32)), (ptr, items), FlatGraph(*[ptr] * 6)):
        with pytest.raises(TypeError, match="the kernel mark_needed takes"):
            mark_needed(wrong, 1, needed)
    with pytest.raises(TypeError, match="the kernel mark_needed takes"):
        mark_needed(Ragged(ptr, items), 1.5, needed)
    mark_needed(Ragged(ptr, items), 1, needed)
    assert needed.all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_type_variable_gives_a_signature_for_each_of_its_types(dtype):
    out = np.zeros((1, 2))
    products(0, 3, np.arange(6, dtype=dtype).reshape(2, 3), np.array([1.0, 10.0, 100.0]), out)
    assert out.tolist() == [[210, 543]]
