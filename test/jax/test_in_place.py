"""Updates of caches and other large state: their values against the CPU back end, and that they copy nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal
from tiers import names

LAYERS, LENGTH, WIDTH = 3, 600, 64
SLICE_BYTES = LENGTH * WIDTH * 4


def scanned(layer, **options):
    return lambda cache, x, at: lax.scan(lambda x, keys: layer(x, keys, at), x, cache, **options)[::-1]


def write_then_read(x, keys, at):
    keys = lax.dynamic_update_slice(keys, x[None], (at, 0))
    return keys.max(0) + 1, keys


def read_then_write(x, keys, at):
    written = keys.at[at].set(x)
    return keys.max(0) + 1, written


def write_twice(x, keys, at):
    keys = keys.at[at].set(x).at[at + jnp.arange(2)].add(1)
    return keys.max(0) + 1, keys


def read_both(x, keys, at):
    written = keys.at[at].set(x)
    return (written - keys).max(0), written


def rewrite_all(x, keys, at):
    return keys.max(0) + 1, jnp.where(jnp.arange(LENGTH)[:, None] == at, x, keys)


def carried(cache, x, at):
    def step(layer, state):
        x, keys = write_then_read(state[1], state[0][layer], at)
        return state[0].at[layer].set(keys), x

    return lax.fori_loop(0, LAYERS, step, (cache, x))


def several_tokens(cache, x, at):
    return lax.fori_loop(at, at + 3, lambda at, state: scanned(write_then_read)(*state, at), (cache, x))


def stored_elsewhere(cache, x, at):
    return cache.at[at % 2].set(cache[at % 3].at[at].set(x)), x


def reads_the_first_layer(cache, x, at):
    return scanned(lambda x, keys, at: write_then_read(x + cache[0, at], keys, at))(cache, x, at)


def needed_afterwards(cache, x, at):
    updated, x = scanned(write_then_read)(cache, x, at)
    return updated, x + cache[:, at].sum(0)


def guarded(cache, x, at):
    def step(i, cache):
        return jnp.where(cache[0, 0, 0] < i, cache.at[1, i].set(cache[1, i - 1] + x), cache)

    return lax.fori_loop(1, 12, step, cache), x


def guarded_lanes(cache, x, at):
    def either(keys):
        return lax.cond(keys[0, 0] > 3, lambda: keys.at[at].set(x).at[at + 1].add(1), lambda: keys.at[at].mul(2))

    return jax.vmap(either)(cache), x


def guarded_twice(cache, x, at):
    return jnp.where(x > 2, cache, jnp.where(at > 0, cache.at[1, at].set(-x), cache)), x


# Each function, with the slices of scratch that it may take. Where it is None, only the values matter.
CASES = {
    "write, then read": (scanned(write_then_read), 0),
    "backwards": (scanned(write_then_read, reverse=True), 0),
    "read, then write": (scanned(read_then_write), 0),
    "write twice": (scanned(write_twice), 0),
    "rewrite all": (scanned(rewrite_all), 1),
    "carried": (carried, 0),
    "several tokens": (several_tokens, 0),
    "guarded": (guarded, 0),
    "guarded lanes": (guarded_lanes, 0),
    "guarded twice": (guarded_twice, 0),
    "read both": (scanned(read_both), None),
    "stored elsewhere": (stored_elsewhere, None),
    "reads the first layer": (reads_the_first_layer, None),
    "needed afterwards": (needed_afterwards, None),
}


@pytest.mark.parametrize("name", names(CASES, "write, then read", "guarded", "reads the first layer"))
def test_donated(name):
    function, slices = CASES[name]
    random = np.random.default_rng(0)
    cache, x = (random.integers(0, 8, shape).astype(np.float32) for shape in [(LAYERS, LENGTH, WIDTH), WIDTH])
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(function)(cache, x, 5)

    compiled, donated = jax.jit(function, donate_argnums=0).lower(cache, x, 5).compile(), jnp.array(cache)
    address = donated.unsafe_buffer_pointer()
    results = compiled(donated, x, 5)
    jax.tree.map(assert_array_equal, results, expected)
    if slices is not None:
        assert results[0].unsafe_buffer_pointer() == address
        assert compiled.memory_analysis().temp_size_in_bytes < (slices + 0.5) * SLICE_BYTES


def test_a_cache_that_is_not_donated_stays_as_it_was():
    cache = jnp.zeros((LAYERS, LENGTH, WIDTH))
    updated, _ = jax.jit(scanned(write_then_read))(cache, np.ones(WIDTH, np.float32), 5)
    assert not np.asarray(cache).any() and np.asarray(updated)[:, 5, 0].tolist() == [1, 2, 3]
