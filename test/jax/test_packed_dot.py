"""Block-scaled and sparse products, against NumPy: JAX's CPU back end cannot run them. Every value is exact."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

MATMUL = (((1,), (0,)), ((), ()))


@pytest.fixture
def draw():
    generator = np.random.default_rng(0)
    return lambda *shape, low=-4, high=5: generator.integers(low, high, shape)


def product(a, b, numbers=MATMUL, result=jnp.float32, **packing):
    run = jax.jit(lambda a, b, packing: lax.dot_general_ext(a, b, numbers, preferred_element_type=result, **packing))
    return np.asarray(run(a, b, packing))


def dense_rows(stored, indices, group, stride):
    dense = np.zeros((len(stored), stored.shape[1] * group))
    for (row, column), slot in np.ndenumerate(indices):
        dense[row, (column // stride * group + slot) * stride + column % stride] = stored[row, column]
    return dense


BLOCKS = {
    "runs": (4, {}, [0] * 4 + [1] * 4 + [2] * 4 + [3] * 4),
    "one": (1, {}, [0] * 16),
    "each": (16, {}, list(range(16))),
    "strided": (4, {"block_steps": [2], "block_stride": [4]}, [0, 0, 1, 1] * 2 + [2, 2, 3, 3] * 2),
    "interleaved": (4, {"block_steps": [1], "block_stride": [4]}, [0, 1, 2, 3] * 4),
    "padded": (5, {"block_sizes": [6]}, [0] * 6 + [1] * 6 + [2] * 4),
    "oversized": (2, {"block_sizes": [1 << 60]}, [0] * 16),
    "padded and strided": (3, {"block_sizes": [8], "block_steps": [4], "block_stride": [8]}, ([0] * 4 + [1] * 4) * 2),
    "empty": (0, {}, []),
}


@pytest.mark.parametrize(("count", "layout", "block_of"), BLOCKS.values(), ids=BLOCKS)
def test_blocks(draw, count, layout, block_of):
    a, b = np.float32(draw(3, len(block_of))), np.float32(draw(len(block_of), 5))
    scale, zero, other = np.float32(draw(3, count)), np.float32(draw(3, count)), np.float32(draw(count, 5))
    left, right = lax.BlockScaling(scale, zero, **layout), lax.BlockScaling(other, **layout)
    expected = ((a - zero[:, block_of]) * scale[:, block_of]) @ (b * other[block_of])
    np.testing.assert_array_equal(product(a, b, lhs_block_scaling=left, rhs_block_scaling=right), expected)


@pytest.mark.parametrize(
    ("stored", "scales", "result"),
    [
        (jnp.float8_e4m3fn, jnp.float8_e8m0fnu, jnp.float32),
        (jnp.float4_e2m1fn, jnp.float8_e4m3fn, jnp.float32),
        (jnp.bfloat16, jnp.bfloat16, jnp.bfloat16),
        (jnp.int8, jnp.int8, jnp.int32),
        (jnp.int8, jnp.float32, jnp.int32),
        (jnp.complex64, jnp.float32, jnp.complex64),
    ],
)
def test_types(draw, stored, scales, result):
    a, b, scale = draw(70, 128), draw(128, 65), 2 ** draw(70, 4, low=0, high=7)
    got = product(
        a.astype(stored), b.astype(stored), result=result, lhs_block_scaling=lax.BlockScaling(scale.astype(scales))
    )
    np.testing.assert_array_equal(got, ((a * scale.repeat(32, 1)) @ b).astype(result), strict=True)


def test_batches_and_two_contracting_axes(draw):
    a, b, scale = np.float32(draw(6, 2, 3, 4)), np.float32(draw(2, 4, 6, 5)), np.float32(draw(2, 2, 3, 2))
    got = product(a, b, (((0, 3), (2, 1)), ((1,), (0,))), lhs_block_scaling=lax.BlockScaling(scale))
    np.testing.assert_array_equal(got, np.einsum("kbml,blkn->bmn", a * scale.repeat(3, 0).repeat(2, 3), b))


@pytest.mark.parametrize(("group", "stride", "index"), [(4, 1, jnp.uint2), (4, 2, np.int32), (3, 6, np.int8)])
def test_sparsity_follows_scaling(draw, group, stride, index):
    a, b, scale, zero = (np.float32(draw(*shape)) for shape in [(3, 6), (5, 6), (3, 2), (3, 2)])
    i, j = draw(3, 6, low=0, high=group), draw(5, 6, low=0, high=group)
    packing = {
        "lhs_sparsity": lax.StructuredSparsity(i.astype(index), 1, group, stride, dimension=1),
        "rhs_sparsity": lax.StructuredSparsity(j.T.astype(index), 1, group, stride, dimension=0),
    }
    right = dense_rows(b, j, group, stride).T
    np.testing.assert_array_equal(product(a, b.T, **packing), dense_rows(a, i, group, stride) @ right)
    left = dense_rows((a - zero.repeat(3, 1)) * scale.repeat(3, 1), i, group, stride)
    np.testing.assert_array_equal(
        product(a, b.T, lhs_block_scaling=lax.BlockScaling(scale, zero), **packing), left @ right
    )
