"""Tiled products and convolutions against XLA's CPU back end.

The data are small whole numbers, so every order of summation gives the same bits and results must be equal.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from running import run, write


def einsum(spec, dtype=np.float32, **sizes):
    """A product, with `dtype` inside the program, since .npz has no bfloat16."""
    total = jnp.float32 if dtype in (jnp.float16, jnp.bfloat16) else dtype
    stored = np.float32 if dtype == jnp.bfloat16 else dtype
    shapes = [tuple(sizes[axis] for axis in operand) for operand in spec.split("->")[0].split(",")]
    return lambda a, b: jnp.einsum(spec, a.astype(dtype), b.astype(dtype), preferred_element_type=total), shapes, stored


def layouts(dtype, m, k, n):
    return [einsum(f"{a},{b}->mn", dtype, m=m, k=k, n=n) for a in ("mk", "km") for b in ("kn", "nk")]


def with_gradients(fn, *shapes):
    def both(*arguments):
        y, pull = jax.vjp(fn, *arguments)
        return y, pull((jnp.arange(y.size).reshape(y.shape) % 5 - 2).astype(y.dtype))

    return both, shapes, np.float32


def conv(x, w, layout=("NHWC", "HWIO", "NHWC"), strides=(1, 1), padding="SAME", **options):
    def fn(x, w):
        return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=layout, **options)

    return with_gradients(fn, x, w)


def pool(shape, window, strides, padding):
    return with_gradients(lambda x: lax.reduce_window(x, -np.inf, lax.max, window, strides, padding), shape)


def fused(x, w, bias, skip):
    y = jnp.maximum(x[::-1] * 2, -1) @ w[1:, 2:] + bias
    return y, jnp.maximum(y, 0) + skip


CASES = {
    "aligned": layouts(np.float32, 64, 64, 32),
    "ragged": layouts(np.float32, 68, 44, 36),
    "odd": layouts(np.float32, 67, 37, 19),
    "f16": layouts(jnp.float16, 68, 72, 36),
    "bf16": [*layouts(jnp.bfloat16, 35, 41, 66)[1:3], einsum("mk,kn->mn", jnp.bfloat16, m=32, k=128, n=32)],
    "integers": [einsum("mk,kn->mn", dtype, m=36, k=20, n=17) for dtype in (np.int8, np.uint16, np.int32, np.int64)],
    "others": [einsum("km,nk->mn", dtype, m=18, k=21, n=20) for dtype in (bool, float, np.complex64, complex)],
    "axes": [
        einsum("bqhd,bkhd->bhqk", b=2, q=20, k=17, h=3, d=12),
        einsum("aibj,jcid->abcd", a=5, b=6, c=3, d=4, i=3, j=7),
        einsum("mkb,knb->bnm", b=3, m=16, k=9, n=10),
    ],
    "deep": [einsum("mk,kn->mn", m=16, k=4096, n=8), einsum("km,kn->mn", m=17, k=3001, n=9)],
    "fused": [(fused, [(40, 24), (25, 38), (36,), (40, 36)], np.float32)],
    "turned": [
        (lambda a, b: (a @ b).T + 1, [(20, 12), (12, 36)], np.float32),
        (lambda a, b: jnp.einsum("hqk,hkd->qhd", a, b).reshape(17, 24), [(3, 17, 9), (3, 9, 8)], np.float32),
    ],
    "thin": [einsum("mk,kn->mn", m=3, k=1100, n=1300)],
    "strided": [conv((2, 9, 8, 8), (3, 3, 8, 12), strides=(2, 2)), conv((2, 8, 8, 3), (3, 3, 3, 16))],
    "transposed": [
        conv((2, 5, 4, 8), (3, 3, 8, 8), padding=((2, 1), (2, 1)), lhs_dilation=(2, 2)),
        conv((1, 6, 5, 9), (4, 2, 9, 10), padding=((1, 3), (0, -1)), lhs_dilation=(3, 2), rhs_dilation=(1, 2)),
    ],
    "grouped": [
        conv((2, 16, 6, 7), (18, 8, 3, 2), ("NCHW", "OIHW", "NCHW"), feature_group_count=2),
        conv((2, 7, 7, 12), (3, 3, 1, 12), feature_group_count=12),
    ],
    "ranks": [
        conv((3, 19, 8), (5, 8, 8), ("NWC", "WIO", "NWC"), (1,), rhs_dilation=(2,)),
        conv((1, 4, 5, 4, 8), (2, 3, 2, 8, 9), ("NDHWC", "DHWIO", "NDHWC"), (1, 2, 1)),
    ],
    "pooled": [pool((2, 9, 8, 4), (1, 2, 2, 1), (1, 2, 2, 1), "VALID"), pool((9, 8), (3, 3), (2, 2), "SAME")],
}


def check(metalx, folder, cases, *options):
    expected = write(cases, folder)
    for result, wanted in zip(run(metalx, folder, *options), expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.fixture(autouse=True)
def checked(monkeypatch):
    monkeypatch.setenv("METALX_CHECK", "1")
    with jax.enable_x64():
        yield


@pytest.mark.parametrize("name", CASES)
def test_chosen_tiles(metalx, tmp_path, name):
    check(metalx, tmp_path, CASES[name])


@pytest.mark.parametrize(
    "tiles", ["128x64x16,buffers=2", "64x64x16,1x2", "128x8x16,4x1", "32x32x32,parts=3", "scalar", "64x64x16,scalar"]
)
def test_other_tiles(metalx, tmp_path, tiles):
    cases = [einsum("km,kn->mn", m=132, k=70, n=67), einsum("mk,nk->mn", jnp.float16, m=33, k=100, n=72)]
    check(metalx, tmp_path, cases, "--tiles", tiles)


def test_producers_at_each_number_of_steps(metalx, tmp_path):
    def scaled(a, scale, b):
        # Every step needs the same element of `scale`, so steps in one block share its load.
        return (a * scale) @ (b + 1)

    cases = [(scaled, [(20, k), (20, 1), (k, 24)], np.float32) for k in (16, 17, 32, 33, 64)]
    check(metalx, tmp_path, cases, "--tiles", "32x32x16")


def test_aligned_copies(metalx, tmp_path, monkeypatch):
    # Only a product this large gets copies, and only without checks and matrices is the cpu device quick enough for it.
    monkeypatch.delenv("METALX_CHECK")
    # An M1 multiplies 16 bits no faster than 32, so its loads are not what limits it, and it makes no copies.
    monkeypatch.setenv("METALX_TARGET", "h100")
    check(metalx, tmp_path, [einsum("km,kn->nm", jnp.float16, m=513, k=7603, n=516)], "--tiles", "scalar")
    copied = metalx("compile", tmp_path / "program.mlir", "--stop-after", "metalx-align-factors").stdout
    assert b"tensor<1x513x7616xf16>" in copied


def test_f32_keeps_every_bit_and_infinities(metalx, tmp_path):
    write([einsum("mk,kn->mn", m=32, k=32, n=32)], tmp_path)
    x = np.random.default_rng(0).standard_normal((32, 32), np.float32)
    x[5] = np.inf
    w = np.eye(32, dtype=np.float32)
    w[:, 3] = 1
    np.savez(tmp_path / "inputs.npz", x, w)
    (y,) = run(metalx, tmp_path)
    assert y[5, 3] == np.inf
    np.testing.assert_array_equal(y[6:, 4:], x[6:, 4:])


@pytest.mark.parametrize(
    ("tiles", "message"),
    [("big", 'with "big"'), ("48x64x16", "powers of two"), ("8x8x8", "at least 8"), ("64x64x512", "bytes of thread")],
)
def test_impossible_tiles_are_refused(metalx, tmp_path, tiles, message):
    write(CASES["aligned"][:1], tmp_path)
    done = metalx("compile", tmp_path / "program.mlir", "--emit", "msl", "--tiles", tiles, status=1)
    assert message in done.stderr.decode()
