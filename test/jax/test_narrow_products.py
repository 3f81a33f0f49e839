"""Products whose factors may be rounded to 16 bits, and products with quantized weights."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal
from tiers import names

BF16, Preset = jnp.bfloat16, lax.DotAlgorithmPreset
# Each type keeps another number of these bits.
FINE = 1 + 2.0**-9 + 2.0**-15


def times_identity(precision=None):
    product = jax.jit(lambda x, y: jnp.dot(x, y, precision=precision))
    return np.unique(product(np.full((16, 16), FINE, np.float32), np.eye(16, dtype=np.float32))).item()


@pytest.mark.parametrize(
    "precision, value",
    [
        (None, FINE),
        (lax.Precision.DEFAULT, FINE),
        (Preset.BF16_BF16_F32, 1),
        (Preset.F16_F16_F32, 1 + 2.0**-9),
        (Preset.BF16_BF16_F32_X3, FINE),
        (Preset.TF32_TF32_F32, FINE),
    ],
)
def test_factors_are_as_narrow_as_is_allowed(precision, value):
    assert times_identity(precision) == value


def test_the_default_precision_can_be_lowered():
    with jax.default_matmul_precision("bfloat16"):
        assert (times_identity(), times_identity("highest")) == (1, FINE)


def packed_by_hand(words, scales):
    codes = words[..., None] >> jnp.arange(0, 32, 4, dtype=jnp.uint32) & 15
    return (codes.reshape(*scales.shape, -1).astype(BF16) * scales[..., None] - scales[..., None]).reshape(
        len(words), -1
    )


def halves_of_bytes(codes, scales):
    return scaled(jnp.concatenate([codes & 15, codes >> 4], 1), scales)


def scaled(codes, scales):
    return codes.astype(BF16) * jnp.repeat(scales, codes.shape[1] // scales.shape[1], 1)


def from_a_table(codes, scales):
    return scaled(jnp.asarray(np.arange(16) ** 2 % 7, BF16)[codes], scales)


# How the weights are dequantized, the type of their codes, and the weights in one code.
FORMATS = {
    "packed by hand": (packed_by_hand, np.uint32, 8),
    "halves of bytes": (halves_of_bytes, np.uint8, 2),
    "int4": (scaled, jnp.int4, 1),
    "int8": (scaled, np.int8, 1),
    "float8": (scaled, jnp.float8_e4m3fn, 1),
    "from a table": (from_a_table, np.uint8, 1),
}


def product_with(dequantize):
    return lambda x, *weights: jnp.dot(x, dequantize(*weights).T, preferred_element_type=np.float32)


@pytest.mark.parametrize("name", names(FORMATS, "packed by hand"))
def test_quantized_values(name):
    dequantize, dtype, per_code = FORMATS[name]
    random = np.random.default_rng(0)
    codes = random.integers(0, 16**per_code if per_code > 1 else 8, (24, 64 // per_code)).astype(dtype)
    arguments = random.integers(-2, 3, (17, 64)).astype(BF16), codes, random.integers(1, 3, (24, 2)).astype(BF16)
    ours = jax.jit(product_with(dequantize))(*arguments)
    with jax.default_device(jax.devices("cpu")[0]):
        assert_array_equal(ours, jax.jit(product_with(dequantize))(*arguments))


def scratch_bytes(function, *shapes):
    compiled = jax.jit(function).lower(*(jax.ShapeDtypeStruct(*shape) for shape in shapes)).compile()
    return compiled.memory_analysis().temp_size_in_bytes


@pytest.mark.parametrize("name", names(FORMATS, "packed by hand"))
def test_weights_are_never_stored_dequantized(name):
    dequantize, dtype, per_code = FORMATS[name]
    weights = ((2048, 2048 // per_code), dtype), ((2048, 32), BF16)
    product = product_with(dequantize)

    def many_rows_then_decoding(x, *weights):
        last = product(x, *weights)
        return last, lax.fori_loop(0, 9, lambda _, row: product(row.astype(BF16), *weights), last[-1:])

    assert scratch_bytes(many_rows_then_decoding, ((8192, 2048), BF16), *weights) < 2048 * 2048 / 4


def test_one_row_takes_whole_words_of_codes():
    random = np.random.default_rng(0)
    words, scales = random.integers(0, 1 << 32, (6, 512), np.uint32), random.integers(1, 3, (6, 64)).astype(BF16)
    x = random.integers(-2, 3, (1, 4096)).astype(BF16)
    codes = (words[..., None] >> np.arange(0, 32, 4, dtype=np.uint32) & 15).reshape(6, -1).astype(np.float32)
    expected = x.astype(np.float32) @ ((codes - 1) * scales.astype(np.float32).repeat(64, 1)).T
    assert_array_equal(jax.jit(product_with(packed_by_hand))(x, words, scales), expected)
