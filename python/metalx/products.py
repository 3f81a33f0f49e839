"""Lowering rules for products, where JAX's portable ones lose what metalx can use."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from metalx import jax_private
from metalx.jax_private import Context


def element_types(ctx: Context) -> list[Any]:
    """Those of a product's operands and results, all of which are arrays."""
    arrays: list[Any] = [*ctx.avals_in, *ctx.avals_out]
    return [array.dtype for array in arrays]


def lower_dot(ctx: Context, *operands: Any, precision: Any, **parameters: Any) -> Any:
    """Under `jax.default_matmul_precision("bfloat16")`, a float32 product has bfloat16 factors.

    StableHLO spells that precision as it does the default, which is true float32 here. So it becomes an algorithm.
    """
    is_allowed = jax.config.values["jax_default_matmul_precision"] == "bfloat16"
    is_float32 = all(dtype == np.float32 for dtype in element_types(ctx))
    if is_allowed and is_float32 and precision == (lax.Precision.DEFAULT, lax.Precision.DEFAULT):
        precision = lax.DotAlgorithmPreset.BF16_BF16_F32
    return jax_private.dot_rule(ctx, *operands, precision=precision, **parameters)


def lower_ragged_dot(ctx: Context, *operands: Any, **parameters: Any) -> Any:
    """One op, where JAX's portable rule multiplies every row by every group's matrix.

    Complex numbers keep that rule, because JAX 0.12 crashes when it serialises the op with them.
    """
    is_complex = any(jnp.issubdtype(dtype, jnp.complexfloating) for dtype in element_types(ctx))
    platform = "default" if is_complex else jax_private.PLATFORM
    return jax_private.ragged_dot_rule(ctx, *operands, platform=platform, **parameters)


def register() -> None:
    """Sets the rules for metalx."""
    jax_private.register_lowering(lax.dot_general_p, lower_dot)
    jax_private.register_lowering(jax_private.ragged_dot_general_p, lower_ragged_dot)
