"""One process of test_distributed.py: `across_processes.py ADDRESS COUNT INDEX [CHECK...]`.

Most checks run one function on a mesh of metalx's devices and on a mesh of the CPU back end's, and compare the tiles.
"""

import sys
import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import io_callback, multihost_utils, serialize_executable
from jax.sharding import AxisType, Mesh, NamedSharding
from metalx.distributed import exchange
from numpy.testing import assert_allclose, assert_array_equal

N, INDEX = int(sys.argv[2]), int(sys.argv[3])
jax.distributed.initialize(sys.argv[1], N, INDEX)
RING = [(source, (source + 1) % N) for source in range(N)]
X = np.random.default_rng(0).normal(size=(2 * N, N, 3)).astype(np.float32)
W = np.float32([0.5, -1, 2])


def mesh_of(backend=None, shape=(N,), names=("x",), order=slice(None), kind=AxisType.Auto):
    return Mesh(np.array(jax.devices(backend)[order]).reshape(shape), names, (kind,) * len(names))


def put(mesh, array, spec):
    return jax.make_array_from_callback(array.shape, NamedSharding(mesh, spec), lambda index: array[index])


def tile(array):
    return np.asarray(array.addressable_data(0))


def mapped(function, in_specs=P("x"), out_specs=P("x"), **options):  # noqa: B008
    # Made anew for each call: under JAX 0.11.0 a `shard_map` keeps the first mesh that it meets.
    return lambda *arguments: jax.shard_map(function, in_specs=in_specs, out_specs=out_specs, **options)(*arguments)


def agree(function, *arguments, **mesh):
    """Compares the two back ends. Each argument is an array and its spec; by default there is one, `X` by rows."""

    def run(backend):
        with jax.set_mesh(chosen := mesh_of(backend, **mesh)):
            arrays = [put(chosen, *argument) for argument in arguments or [(X, P("x"))]]
            return jax.tree.leaves(jax.jit(function)(*arrays))

    for ours, theirs in zip(run(None), run("cpu"), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        whole = multihost_utils.process_allgather(theirs, tiled=True)
        (shard,) = ours.addressable_shards
        assert shard.device.platform == "metalx"
        assert_allclose(np.asarray(shard.data).astype(complex), whole[shard.index].astype(complex), 1e-5, 1e-5)


def collectives(x, axis="x"):
    return [
        lax.psum(x, axis) * x,
        lax.pmean(x, axis) * x,
        lax.all_gather(x, axis, axis=1),
        lax.all_gather(x, axis, axis=2, tiled=True),
        lax.psum_scatter(x, axis, scatter_dimension=1, tiled=True),
        lax.all_to_all(x, axis, 1, 0, tiled=True),
        lax.all_to_all(x, axis, 1, 2, tiled=True),
        lax.ppermute(x, axis, [(0, 1)]),
        x * lax.axis_index(axis),
    ]


def count_exchanges(function, *arguments):
    """The names of the collectives that one call runs."""
    names, prepare = [], exchange.prepare
    exchange.prepare = lambda config, size: names.append(config.split(b'"')[3].decode()) or prepare(config, size)
    try:
        return function(*arguments), names
    finally:
        exchange.prepare = prepare


def check_devices():
    assert (jax.default_backend(), jax.process_index(), jax.process_count()) == ("metalx", INDEX, N)
    assert [(device.id, device.process_index) for device in jax.devices()] == [(n, n) for n in range(N)]
    assert len({device.device_kind for device in jax.devices()}) == 1
    result = jax.jit(lambda x: x * 2)(np.float32(3))
    assert result == 6 and result.devices() == set(jax.local_devices()) == {jax.devices()[INDEX]}


def check_collectives():
    agree(mapped(lambda x: [*collectives(x), lax.pmax(x, "x") - x, lax.pmin(x, "x") - x, lax.ppermute(x, "x", RING)]))


def check_gradients():
    def loss(x, w):
        parts = mapped(lambda x, w: collectives(jnp.tanh(x * w)), (P("x"), P()))(x, w)
        return sum((part**2).sum() for part in parts)

    # In float32, the two back ends' last bits of tanh differ, and its derivative magnifies that.
    with jax.enable_x64(True):
        agree(jax.value_and_grad(loss, (0, 1)), (X.astype(float), P("x")), (W.astype(float), P()))


def check_broadcast():
    """The CPU back end has no `pbroadcast` to compare with."""
    with jax.set_mesh(mesh := mesh_of()):
        spread = mapped(lambda x: lax.pbroadcast(x, "x", 1), check_vma=False)
        x = put(mesh, X, P("x"))
        assert_array_equal(tile(jax.jit(spread)(x)), X[2:4])
        gradient = jax.jit(jax.grad(lambda x: spread(x).sum()))(x)
        assert_array_equal(tile(gradient), np.full_like(X[:2], N if INDEX == 1 else 0))


def check_types():
    def sums(*arrays):
        return [[lax.psum(x, "x"), lax.all_gather(x, "x")] for x in arrays], lax.pmax(arrays[0] > 1, "x")

    small = np.arange(2 * N) % 3
    with jax.enable_x64(True):
        arrays = [small.astype(name) for name in ("int8", "uint32", jnp.bfloat16, "float16", "complex64")]
        arrays += [small + 2**40, small + 2.0**-40, np.zeros((N, 0), "f")]
        agree(mapped(sums, check_vma=False), *((array, P("x")) for array in arrays))


def check_loops():
    def inside(x):
        x = lax.fori_loop(0, 3, lambda _, x: lax.ppermute(x, "x", RING) + lax.pmean(x, "x"), x)
        x = lax.while_loop(lambda x: lax.pmax(abs(x).max(), "x") > 1, lambda x: x / 2, x)
        return lax.cond(lax.psum(x.sum(), "x") > 0, lambda x: x + lax.psum(x, "x"), lambda x: x - lax.pmin(x, "x"), x)

    def around(x, w):
        step = mapped(lambda x, w: jnp.sin(lax.ppermute(x, "x", RING) * w), (P("x"), P()))
        return lax.scan(lambda carry, _: (step(carry + x, w), carry), jnp.zeros(X.shape), length=3)[1].sum()

    agree(mapped(inside))
    agree(jax.value_and_grad(around, (0, 1)), (X, P("x")), (W, P()))


def check_meshes():
    agree(mapped(collectives), order=slice(None, None, -1))
    agree(mapped(collectives), kind=AxisType.Explicit)
    grid = {"shape": (2, N // 2), "names": ("x", "y")}
    both = P(("y", "x"))
    agree(
        mapped(lambda x: [*collectives(x), lax.all_gather(x, ("y", "x")), lax.psum(x, "y")], both, both),
        (X, both),
        **grid,
    )
    agree(mapped(lambda x: x * lax.psum(x, "x") + lax.axis_index("x"), axis_names={"x"}), (X, P("x", "y")), **grid)
    halves = [list(range(N))[::2], list(range(N))[1::2]]
    agree(mapped(lambda x: lax.all_gather(x, "x", axis_index_groups=halves), check_vma=False))


def check_a_mesh_of_some_processes():
    if INDEX >= N - 2:
        with jax.set_mesh(mesh := mesh_of(shape=(2,), order=slice(-2, None))):
            total = jax.jit(mapped(lambda x: lax.psum(x, "x"), out_specs=P()))(put(mesh, X, P("x")))
        assert_allclose(tile(total), X[:N] + X[N:])


def check_pmap():
    def step(x, key):
        gradient = jax.grad(lambda x: lax.pmean(x**2, "i").sum())(x)
        return lax.psum(x, "i"), lax.axis_index("i"), gradient, lax.all_gather(jax.random.bits(key), "i")

    keys = jax.random.split(jax.random.key(0), N)
    total, index, gradient, bits = jax.pmap(step, "i")(X[INDEX : INDEX + 1], keys[INDEX : INDEX + 1])
    assert_allclose(total[0], X[:N].sum(0), 1e-5)
    assert_array_equal(index, [INDEX])
    assert_allclose(gradient[0], 2 * X[INDEX], 1e-5)
    assert_array_equal(bits[0], jax.vmap(jax.random.bits)(keys))


def check_replicated_programs():
    agree(lambda x, w: jnp.sort(x @ w, 0), (X, P()), (W, P()))
    _, names = count_exchanges(jax.jit(jnp.cumsum), put(mesh_of(), X, P()))
    assert names == []


def check_ops_around_shard_map():
    def tilewise(x):
        y = jnp.concatenate([x[:, 1:], jnp.exp(x)], 1).transpose(1, 0, 2) * np.arange(2 * N)[:, None]
        return y.reshape(y.shape[0], -1), x.max(0), x.mean(), lax.cond(x.sum() > 0, jnp.zeros_like, jnp.cos, x)

    agree(tilewise)
    agree(mapped(jnp.sin, P(None, "x"), P(None, "x")))
    agree(lambda x: lax.with_sharding_constraint(x, P()) @ W)
    with jax.set_mesh(mesh := mesh_of()):
        assert jax.jit(lambda: lax.with_sharding_constraint(jnp.arange(N), P("x")))().sharding.spec == P("x")
        assert (put(mesh, X, P("x")) + 1).sharding.is_equivalent_to(NamedSharding(mesh, P("x")), 3)
        assert_array_equal(tile(jax.device_put(put(mesh, X, P("x")), P(None, "x"))), X[:, INDEX : INDEX + 1])


def check_multihost_utils():
    multihost_utils.sync_global_devices("here")
    assert_array_equal(multihost_utils.process_allgather(np.int32(INDEX)), range(N))
    assert_array_equal(multihost_utils.broadcast_one_to_all({"w": W + INDEX})["w"], W)
    whole = multihost_utils.host_local_array_to_global_array(X[INDEX], mesh_of(), P("x"))
    assert_array_equal(multihost_utils.process_allgather(whole, tiled=True), np.concatenate(X[:N]))
    assert_array_equal(multihost_utils.global_array_to_host_local_array(whole, mesh_of(), P("x")), X[INDEX])
    with pytest.raises(AssertionError):
        multihost_utils.assert_equal(np.int32(INDEX))


def check_callbacks():
    seen = []

    def function(x):
        mapped(lambda x: jax.debug.callback(lambda x: seen.append(x.shape), x), out_specs=None)(x)
        return io_callback(lambda x: seen.append(x.shape) or x[0, 0] + np.float32(INDEX), W, x)

    with jax.set_mesh(mesh := mesh_of()):
        assert_array_equal(tile(jax.jit(function)(put(mesh, X, P("x")))), X[0, 0])
    assert seen == [X[:2].shape] + [X.shape] * (INDEX == 0)


def check_small_sums_travel_together():
    def loss(weights, x):
        for weight in weights:
            x = jax.jit(lambda x, weight: jnp.tanh(x * weight))(x, weight)
        return lax.pmean(x.sum(), "x")

    def step(weights, x):
        gradients = jax.grad(loss)(weights, x)
        return [lax.pmean(gradient * x.sum(), "x") for gradient in gradients]

    arguments = [(W + n, P()) for n in range(12)] + [(X, P("x"))]
    function = mapped(lambda *arrays: step(arrays[:-1], arrays[-1]), tuple(spec for _, spec in arguments), P())
    agree(function, *arguments)
    with jax.set_mesh(mesh := mesh_of()):
        _, names = count_exchanges(jax.jit(function), *(put(mesh, *argument) for argument in arguments))
    assert names == ["all_reduce"] * 2


def check_automatic_partitioning_is_refused():
    x = put(mesh_of(), X[:, 0], P("x"))
    for function in (lambda x: x @ x.T, lambda x: jnp.sort(x, 0), lambda x: x[::-1], lambda x: x[:, :1] + x[:, :1].T):
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"across_processes.py:\d+.*jax.shard_map"):
            jax.jit(function)(x)


def check_a_serialized_executable():
    with jax.set_mesh(mesh := mesh_of()):
        x = put(mesh, X, P("x"))
        compiled = jax.jit(mapped(lambda x: lax.ppermute(x, "x", RING) + lax.axis_index("x"))).lower(x).compile()
        loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
        assert_allclose(tile(loaded(x)), np.roll(X, 2, 0)[2 * INDEX :][:2] + INDEX)


for name in sys.argv[4:] or [name.removeprefix("check_") for name in dir() if name.startswith("check_")]:
    try:
        globals()[f"check_{name}"]()
        print(f"passed: {name}", flush=True)
    except (Exception, pytest.fail.Exception):  # noqa: BLE001 - the test reports it
        print(f"failed: {name}\n{traceback.format_exc()}", flush=True)
