"""The `m5` profile, whose 16-bit products and attention use Metal 4's tensor ops. The cpu device checks every access."""

import jax.numpy as jnp
import numpy as np
import pytest
from test_attention import compare, library
from test_products import check, einsum, layouts


@pytest.fixture(autouse=True)
def checked_m5(monkeypatch):
    monkeypatch.setenv("METALX_CHECK", "1")
    monkeypatch.setenv("METALX_TARGET", "m5")


def msl(metalx, folder, *options):
    return metalx("compile", folder / "program.mlir", "--emit", "msl", *options).stdout.decode()


def fused(x, w, bias):
    y = jnp.dot((x[::-1] * 2).astype(jnp.bfloat16), w.astype(jnp.bfloat16), preferred_element_type=jnp.float32)
    return jnp.maximum(y + bias, 0)


PRODUCTS = {
    "64x64x32": layouts(jnp.float16, 68, 72, 70),
    "64x32x32,parts=2": [einsum("bkm,bkn->bmn", jnp.bfloat16, b=2, m=35, k=130, n=33)],
    "32x64x32,buffers=2": [einsum("mk,nk->mn", jnp.bfloat16, m=20, k=100, n=66)],
    "32x32x32": [(fused, [(40, 24), (24, 36), (36,)], np.float32)],
}


@pytest.mark.parametrize("tiles", ["64x64x32", *(pytest.param(tiles, marks=pytest.mark.slow) for tiles in [*PRODUCTS][1:])])
def test_products(metalx, tmp_path, tiles):
    check(metalx, tmp_path, PRODUCTS[tiles], "--tiles", tiles)
    text = msl(metalx, tmp_path, "--tiles", tiles)
    assert "matmul2d" in text and "simdgroup_multiply" not in text


def test_the_profile_chooses_them_for_16_bits_only(metalx, tmp_path):
    for dtype, uses_them in ((jnp.bfloat16, True), (np.float32, False)):
        check(metalx, tmp_path, [einsum("mk,kn->mn", dtype, m=128, k=40, n=128)])
        assert ("matmul2d" in msl(metalx, tmp_path)) == uses_them
        assert "matmul2d" not in msl(metalx, tmp_path, "--target", "m4")


@pytest.mark.parametrize(("width", "both_products"), [(40, True), pytest.param(64, True, marks=pytest.mark.slow), (16, False)])
def test_attention(metalx, tmp_path, width, both_products):
    # The results are below 2, where a bf16 has steps of 2**-7; the weights are rounded once, and the result once.
    assert compare(metalx, tmp_path, library(33, 70, 1, 1, width, jnp.bfloat16, is_causal=True), 2**-6) == 1
    text = msl(metalx, tmp_path)
    assert "matmul2d" in text and ("simdgroup_multiply" not in text) == both_products
