"""The factorizations that JAX leaves to each back end: on the device when small, and otherwise by LAPACK on the host."""

import functools
import math
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from metalx import callbacks, jax_private, tridiagonal
from metalx.svd import svd

# Jacobi's method does several times LAPACK's arithmetic, in many dependent steps. It pays where the matrices are too
# small to be worth a trip to the host, or where enough of them share each step.
SMALL_ORDER = 64
BATCHED_ORDER = 256
BATCHED_COUNT = 32


def runs_on_device(shape: tuple[int, ...]) -> bool:
    """Whether `eigh` or `svd` of an array of this shape runs on the device."""
    order = min(shape[-2:])
    return order <= SMALL_ORDER or (order <= BATCHED_ORDER and math.prod(shape[:-2]) >= BATCHED_COUNT)


def on_host(primitive: Primitive, ctx: jax_private.Context, *operands: Any, **params: Any) -> Any:
    """Lowers `primitive` to a callback that runs it on JAX's CPU back end."""
    cpu = jax_private.cpu_device(f"this {primitive.name}, which runs on the host")
    function = jax.jit(functools.partial(primitive.bind, **params))
    avals: Any = ctx.avals_in
    # What the CPU back end refuses is refused now, as it would be there.
    function.trace(*(jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals)).lower(lowering_platforms=("cpu",))
    x64 = jax.config.values["jax_enable_x64"]

    def run(*arrays: Any) -> list[Any]:
        with jax.enable_x64(x64), jax.set_mesh(None), jax.transfer_guard("allow"):
            return [np.asarray(result) for result in jax.tree.leaves(function(*jax.device_put(arrays, cpu)))]

    return callbacks.emit(ctx, run, None, operands, avals, ctx.avals_out, has_side_effect=False)[0]


def require_whole(subset_by_index: tuple[int, int] | None, order: int) -> None:
    if subset_by_index not in (None, (0, order)):
        raise NotImplementedError("metalx does not implement subset_by_index; slice the whole result instead")


def lower_eigh(ctx: jax_private.Context, operand: Any, **params: Any) -> Any:
    """Lowers `eigh`. The size chooses the algorithm, whichever was asked for."""
    aval: Any = ctx.avals_in[0]
    require_whole(params["subset_by_index"], aval.shape[-1])
    if aval.size == 0:
        return [mlir.ir_constant(np.zeros(result.shape, result.dtype)) for result in ctx.avals_out]
    if not runs_on_device(aval.shape):
        return on_host(jax_private.eigh_p, ctx, operand, **(params | {"algorithm": None}))
    # The triangle to read, sorted values, the most sweeps, and the coarsest tolerance.
    return jax_private.custom_call(ctx, "Eigh", [operand], ctx.avals_out, f"{int(params['lower'])},1,100,1e-6")


def lower_svd(ctx: jax_private.Context, operand: Any, **params: Any) -> Any:
    """Lowers `svd`. The size chooses the algorithm, whichever was asked for."""
    aval: Any = ctx.avals_in[0]
    require_whole(params["subset_by_index"], min(aval.shape[-2:]))
    if not runs_on_device(aval.shape):
        return on_host(jax_private.svd_p, ctx, operand, **(params | {"algorithm": None}))
    rule = mlir.lower_fun(svd, multiple_results=True)
    return rule(ctx, operand, full_matrices=params["full_matrices"], compute_uv=params["compute_uv"])


def lower_tridiagonal_solve(ctx: jax_private.Context, *operands: Any, perturb_singular: bool) -> Any:
    """Lowers `tridiagonal_solve`. Only inverse iteration, in `eigh_tridiagonal`, asks to perturb singular systems."""
    if perturb_singular:
        return on_host(jax_private.tridiagonal_solve_p, ctx, *operands, perturb_singular=True)
    return mlir.lower_fun(tridiagonal.solve, multiple_results=False)(ctx, *operands)


def register() -> None:
    """Registers the rules with JAX."""
    jax_private.register_lowering(jax_private.eigh_p, lower_eigh)
    jax_private.register_lowering(jax_private.svd_p, lower_svd)
    jax_private.register_lowering(jax_private.tridiagonal_solve_p, lower_tridiagonal_solve)
    for primitive in jax_private.LAPACK_PRIMITIVES:
        jax_private.register_lowering(primitive, functools.partial(on_host, primitive))
