"""Linear algebra in programs that leave this process: exported, with symbolic shapes, or run by the command."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose


def matrices(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def symmetric(*shape):
    a = matrices(*shape)
    return a + a.mT


def exported(function, shape):
    shape = jax.export.symbolic_shape(shape) if isinstance(shape, str) else shape
    return jax.export.deserialize(jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(shape, "f")).serialize())


def singular_values(a):
    return jnp.linalg.svd(a, compute_uv=False)


@pytest.mark.parametrize(
    ("function", "reference"),
    [(jnp.linalg.eigvalsh, np.linalg.eigvalsh), pytest.param(singular_values, np.linalg.svdvals, marks=pytest.mark.slow)],
)
def test_the_back_end_uses_the_host_and_the_command_the_device(metalx, tmp_path, monkeypatch, function, reference):
    a = symmetric(65, 65)
    program = exported(function, a.shape)
    monkeypatch.setenv("METALX_DUMP", str(tmp_path))
    assert_allclose(program.call(a), reference(a), atol=1e-3)
    assert any("custom_call @metalx.host.linalg." in dump.read_text() for dump in tmp_path.glob("*.mlir"))
    np.save(tmp_path / "a.npy", a)
    metalx("run", "-", tmp_path / "a.npy", "-o", tmp_path / "b.npy", stdin=bytes(program.mlir_module_serialized))
    assert_allclose(np.load(tmp_path / "b.npy"), reference(a), atol=1e-3)


def test_what_only_the_host_has_is_exported_and_the_command_names_it(metalx, tmp_path):
    a = np.triu(matrices(3, 3))
    program = exported(jnp.linalg.eigvals, a.shape)
    assert_allclose(np.sort(program.call(a)), np.sort(np.diag(a)), rtol=1e-5)
    np.save(tmp_path / "a.npy", a)
    done = metalx("run", "-", tmp_path / "a.npy", stdin=bytes(program.mlir_module_serialized), status=1)
    assert b"metalx.host.linalg.eig" in done.stderr


def test_symbolic_eigh_and_inverse():
    a = symmetric(2, 3, 3)
    values, inverse = exported(lambda a: (jnp.linalg.eigvalsh(a), jnp.linalg.inv(a)), "b,n,n").call(a)
    assert_allclose(values, np.linalg.eigvalsh(a), atol=1e-5)
    assert_allclose(inverse, np.linalg.inv(a), atol=1e-4)


@pytest.mark.parametrize("shape", [(3, 5), *(pytest.param(s, marks=pytest.mark.slow) for s in [(5, 3), (4, 4), (3, 1)])])
def test_symbolic_svd_and_lu(shape):
    a = matrices(*shape)
    (u, s, vh), factors = exported(lambda a: (tuple(jnp.linalg.svd(a, False)), lax.linalg.lu(a)), "m,n").call(a)
    assert_allclose(s, np.linalg.svdvals(a), atol=1e-5)
    assert_allclose(np.asarray(u) * np.asarray(s) @ np.asarray(vh), a, atol=1e-5)
    for ours, theirs in zip(factors, lax.linalg.lu(jax.device_put(a, jax.devices("cpu")[0])), strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


def test_subsets():
    a = symmetric(5, 5)
    vectors, values = map(np.asarray, jax.jit(lambda a: lax.linalg.eigh(a, subset_by_index=(1, 3)))(a))
    assert_allclose(values, np.linalg.eigvalsh(a)[1:3], atol=1e-5)
    assert_allclose(a @ vectors, vectors * values, atol=1e-5)
    u, s, vh = map(np.asarray, jax.jit(lambda a: lax.linalg.svd(a, full_matrices=False, subset_by_index=(1, 3)))(a))
    assert_allclose(s, np.linalg.svdvals(a)[1:3], atol=1e-5)
    assert_allclose(a @ vh.T, u * s, atol=1e-5)


def test_sparse_solve():
    from jax.experimental.sparse.linalg import spsolve

    x = spsolve(np.float32([1, 2, 4]), np.int32([1, 0, 1]), np.int32([0, 2, 3]), np.float32([5, 4]))
    assert_allclose(x, [2, 1])
