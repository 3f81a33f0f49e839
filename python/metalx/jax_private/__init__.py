"""Every private name of JAX's that metalx uses. The tests run this package against each supported release."""

from metalx.jax_private.compiling import Shardings, prepare_modules
from metalx.jax_private.lowering import (
    LAPACK_PRIMITIVES,
    Context,
    canonicalize_dtype,
    custom_call,
    eigh_p,
    eval_context,
    keep_with_executable,
    register_broadcasts,
    register_lowering,
    route_callbacks,
    svd_p,
    tridiagonal_solve_p,
)
from metalx.jax_private.modules import (
    constant,
    copy_module,
    dtype_of,
    ir,
    op_sharding,
    remove_unused_functions,
    sdy,
    stablehlo,
)
from metalx.jax_private.platform import PLATFORM, register_plugin

__all__ = [
    "LAPACK_PRIMITIVES",
    "PLATFORM",
    "Context",
    "Shardings",
    "canonicalize_dtype",
    "constant",
    "copy_module",
    "custom_call",
    "dtype_of",
    "eigh_p",
    "eval_context",
    "ir",
    "keep_with_executable",
    "op_sharding",
    "prepare_modules",
    "register_broadcasts",
    "register_lowering",
    "register_plugin",
    "remove_unused_functions",
    "route_callbacks",
    "sdy",
    "stablehlo",
    "svd_p",
    "tridiagonal_solve_p",
]
