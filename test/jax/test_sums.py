"""Long accumulations of narrow floats are rounded once, and colliding updates give the right totals in every form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal
from tiers import names

BF16 = jnp.bfloat16


def integers(high, *shape, dtype=np.int32):
    return np.random.default_rng(sum(shape)).integers(0, high, shape).astype(dtype)


def skewed(count, rows):
    """Indices of which half are one row's, and a few are out of bounds."""
    return np.where(integers(2, count) == 0, rows // 2, integers(rows + 1 + rows // 8, count + 1)[1:])


def in_f32_on_cpu(function, *arguments):
    """What `function` gives if its narrow floats are float32."""
    wide = [
        x.astype(np.float32) if x.dtype.itemsize < 4 and jnp.issubdtype(x.dtype, jnp.floating) else x for x in arguments
    ]
    with jax.default_device(jax.devices("cpu")[0]):
        return np.asarray(jax.jit(function)(*wide))


def window_sum(x):
    return lax.reduce_window(x, 0.0, lax.add, (600,), (100,), "SAME")


def pooling_gradient(x):
    return jax.vjp(lambda x: lax.reduce_window(x, -np.inf, lax.max, (300,), (1,), "SAME"), x)[1](jnp.ones_like(x))[0]


ACCUMULATIONS = {
    "cumsum": (lambda x: lax.cumsum(x, 0), integers(4, 700, 40, dtype=BF16)),
    "cumsum of a long row, backwards": (lambda x: lax.cumsum(x, reverse=True), integers(2, 40_000, dtype=np.float16)),
    "reduce": (lambda x: lax.reduce(x, np.zeros((), x.dtype), lax.add, (0,)), integers(4, 900, 3, dtype=BF16)),
    "window": (window_sum, integers(4, 1500, dtype=BF16)),
    "pooling's gradient": (pooling_gradient, np.arange(400).astype(BF16) * (np.arange(400) == 200).astype(BF16)),
    "8 bits": (lambda x: lax.cumsum(x), integers(2, 100, dtype=jnp.float8_e4m3fn)),
}


@pytest.mark.parametrize("name", names(ACCUMULATIONS, "cumsum", "window"))
def test_accumulations_round_once(name):
    function, x = ACCUMULATIONS[name]
    assert_array_equal(jax.jit(function)(x), in_f32_on_cpu(function, x).astype(x.dtype))


def test_any_combiner_is_widened():
    totals = np.asarray(jax.jit(lax.cumlogsumexp)(np.zeros(3000, BF16)), np.float32)
    assert_allclose(totals, np.log(np.arange(1, 3001)), rtol=2**-8, atol=1e-6)


def add(target, at, updates):
    return target.at[at].add(updates, mode="drop")


def greatest(target, at, updates):
    return target.at[at].max(updates, mode="drop")


def subtract(target, at, updates):
    return target.at[at].subtract(updates, mode="drop")


def gradient(target, at, updates):
    return add(jnp.zeros_like(target), at, updates)


# The function, the shape and type of the target, and the number of updates.
SCATTERS = {
    "into a wide copy": (add, (9,), BF16, 2000),
    "few, into a large target": (add, (70_000,), BF16, 40),
    "hot rows": (add, (50, 36), BF16, 2100),
    "hot rows of a gradient": (gradient, (50, 2, 16), np.float16, 1024),
    "hot rows, in sequence": (subtract, (50, 32), BF16, 1100),
    "greatest of rows": (greatest, (500, 32), np.float32, 1100),
    "wider than atomics": (add, (30,), np.complex64, 1100),
    "hot bins": (add, (16,), np.int32, 70_000),
    "greatest of bins": (greatest, (4000,), np.float32, 600_000),
    "few rows": (add, (3, 4), np.float32, 70_000),
}


@pytest.mark.parametrize("name", names(SCATTERS, "into a wide copy", "hot rows", "hot bins"))
def test_scatters(name):
    function, shape, dtype, count = SCATTERS[name]
    arguments = integers(9, *shape, dtype=dtype), skewed(count, shape[0]), integers(5, count, *shape[1:], dtype=dtype)
    assert_array_equal(jax.jit(function)(*arguments), in_f32_on_cpu(function, *arguments).astype(dtype))


@pytest.mark.slow
def test_each_of_a_batch_has_its_own_runs():
    arguments = integers(9, 3, 8, 32, dtype=BF16), integers(9, 3, 1050), integers(5, 3, 1050, 32, dtype=BF16)
    assert_array_equal(jax.jit(jax.vmap(add))(*arguments), in_f32_on_cpu(jax.vmap(add), *arguments).astype(BF16))
