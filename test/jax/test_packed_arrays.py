"""Arrays of 4-bit and 2-bit elements, which are packed on the device and a byte an element on the host."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal


def elements(dtype, *shape):
    return (
        np.random.default_rng(sum(shape)).integers(0, 1 << jax.dtypes.itemsize_bits(dtype), shape, np.uint8).view(dtype)
    )


def assert_same_bits(ours, expected):
    assert ours.dtype == expected.dtype
    assert_array_equal(np.asarray(ours).view(np.uint8), expected.view(np.uint8))


@pytest.mark.parametrize("dtype, per_byte", [(jnp.int4, 2), (jnp.uint2, 4), (jnp.float4_e2m1fn, 2)])
def test_arguments_and_results_are_packed(dtype, per_byte):
    x = elements(dtype, 37, 11)
    on_device = jax.device_put(x)
    compiled = jax.jit(lambda x: (x.T, x, x[0, 0])).lower(x).compile()
    memory, packed = compiled.memory_analysis(), -(-x.size // per_byte)
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (packed, 2 * packed + 1)
    turned, same, first = compiled(on_device)
    for ours, expected in [(on_device, x), (turned, x.T), (same, x), (first[None], x[0, :1])]:
        assert_same_bits(ours, expected)


@pytest.mark.parametrize("dtype, width", [(jnp.int4, 77), (jnp.uint2, 5)])
def test_a_packed_cache_is_updated_in_place(dtype, width):
    def write(cache, rows, start):
        return lax.fori_loop(0, len(rows), lambda i, cache: cache.at[start + 2 * i].set(rows[i]), cache)

    cache, rows = elements(dtype, 4001, width), elements(dtype, 3, width)
    compiled = jax.jit(write, donate_argnums=0).lower(cache, rows, 7).compile()
    written = compiled(cache, rows, 7)
    assert compiled.memory_analysis().temp_size_in_bytes < 4000
    cache[7:13:2] = rows
    assert_same_bits(written, cache)


def test_colliding_updates_of_neighbours():
    at = np.arange(100) % 7
    counts = jax.jit(lambda x: x.at[at].add(np.ones(100, jnp.uint4)))(np.zeros(999, jnp.uint4))
    assert_same_bits(counts, np.bincount(at, minlength=999).astype(jnp.uint4))
