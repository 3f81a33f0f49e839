"""`ragged_dot` in each mode, with its gradients, against the CPU back end. The values are small integers, so exact."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal
from tiers import names


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(dtype)


def assert_as_on_cpu(function, *arguments):
    ours = jax.jit(function)(*arguments)
    with jax.default_device(jax.devices("cpu")[0]):
        jax.tree.map(assert_array_equal, ours, jax.jit(function)(*arguments))


def with_gradients(product):
    def function(x, w, sizes):
        y, pull_back = jax.vjp(lambda x, w: product(x, w, sizes), x, w)
        return y, pull_back(integers(*y.shape, dtype=y.dtype))

    return function


def general(summed, batch, ragged, group):
    numbers = lax.RaggedDotDimensionNumbers((summed, batch), [ragged], group)
    return lambda x, w, sizes: lax.ragged_dot_general(x, w, sizes, numbers)


# The rows, the depth and the columns; and several divisions of the rows, which share one compiled program.
SHAPES = {
    "bands of tiles": ((300, 68, 72), [[80, 0, 141, 79], [0, 0, 300, 0], [1, 2, 0, 3], [0, 0, 0, 0], [200, 200, 5, 5]]),
    "many groups in a band": ((32, 16, 16), [[1] * 12, [0, 3] * 5 + [2, 0]]),
    "a row or two for each group": ((5, 40, 12), [[2, 0, 0, 1, 2], [0, 4, 0, 0, 0]]),
    "too thin for tiles": ((37, 3, 2), [[10, 20, 7], [0, 1, 30]]),
    "one group": ((20, 8, 16), [[20], [7]]),
}


@pytest.mark.parametrize("name", names(SHAPES, "bands of tiles"))
def test_rows_and_gradients(name):
    (rows, depth, columns), divisions = SHAPES[name]
    function = with_gradients(lax.ragged_dot)
    for sizes in divisions:
        assert_as_on_cpu(function, integers(rows, depth), integers(len(sizes), depth, columns), np.int32(sizes))


MODES = {
    "a batch": (general(([2], [2]), ([0], [1]), 1, [0]), (2, 19, 8), (3, 2, 8, 16), [[4, 0, 15], [9, 9, 0]]),
    "sizes for each of an outer axis": (
        general(([2], [1]), ([], []), 1, [0]),
        (2, 19, 8),
        (3, 8, 16),
        [[4, 0, 15], [9, 9, 0]],
    ),
    "shared sizes, and axes on either side": (general(([0], [0]), ([], []), 2, [2]), (8, 2, 9, 3), (8, 5, 2), [4, 5]),
}


@pytest.mark.parametrize("name", names(MODES))
def test_other_layouts_and_gradients(name):
    product, left, right, sizes = MODES[name]
    assert_as_on_cpu(with_gradients(product), integers(*left), integers(*right), np.int32(sizes))


def test_ragged_depth():
    product = general(([1], [0]), ([], []), 1, [])
    assert_as_on_cpu(product, integers(16, 70), integers(70, 24), np.uint8([33, 0, 30]))


@pytest.mark.slow
def test_ragged_batch():
    product = general(([2], [1]), ([0], [0]), 0, [])
    assert_as_on_cpu(product, integers(5, 3, 4), integers(5, 4, 2), np.int32([2, 3]))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.int32, np.complex64])
def test_types(dtype):
    assert_as_on_cpu(lax.ragged_dot, integers(24, 8, dtype=dtype), integers(2, 8, 16, dtype=dtype), np.int32([9, 14]))


def test_an_empty_group_is_not_read():
    weights = integers(3, 8, 16)
    weights[1] = np.nan
    x = integers(24, 8)
    assert_array_equal(
        lax.ragged_dot(x, weights, np.int32([9, 0, 15])), np.vstack([x[:9] @ weights[0], x[9:] @ weights[2]])
    )


def test_nothing_large_is_stored():
    shapes = [((4096, 2048), jnp.bfloat16), ((64, 2048, 768), jnp.bfloat16), ((64,), np.int32)]
    compiled = jax.jit(lax.ragged_dot).lower(*(jax.ShapeDtypeStruct(*shape) for shape in shapes)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 100_000
