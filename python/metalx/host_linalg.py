"""Linear algebra that runs on the host, by LAPACK or SciPy.

Each is a custom call whose target names the function, and whose configuration holds its parameters and the types of its
operands. It refers to nothing in this process, so a program that has one can be exported, cached and serialized.
"""

import enum
import functools
import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive

from metalx import jax_private

PREFIX = "metalx.host.linalg."
SPARSE_SOLVE = "spsolve"
PRIMITIVES = {
    primitive.name: primitive
    for primitive in (
        *jax_private.LAPACK_PRIMITIVES,
        jax_private.eigh_p,
        jax_private.svd_p,
        jax_private.tridiagonal_solve_p,
    )
}
TARGETS = [PREFIX + name for name in (*PRIMITIVES, SPARSE_SOLVE)]


def describe(primitive: Primitive, ctx: jax_private.Context, params: dict[str, Any]) -> tuple[str, str]:
    """The target and the configuration of a call."""
    avals: Any = ctx.avals_in
    if any(jax.export.is_symbolic_dim(size) for aval in avals for size in aval.shape):
        raise NotImplementedError(f"metalx runs {primitive.name} on the host, which takes no symbolic shapes")
    if primitive.name in PRIMITIVES:
        # What the CPU back end refuses is refused now, as it would be there.
        shapes = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals]
        jax.jit(functools.partial(primitive.bind, **params)).trace(*shapes).lower(lowering_platforms=("cpu",))
    # An enumeration chooses among implementations, and the host has one.
    plain = {name: None if isinstance(value, enum.Enum) else value for name, value in params.items()}
    operands = [(aval.dtype.name, aval.shape) for aval in avals]
    return PREFIX + primitive.name, json.dumps({"parameters": plain, "operands": operands})


def lower(primitive: Primitive, ctx: jax_private.Context, *operands: Any, **params: Any) -> Any:
    """Lowers `primitive` to a call that only our JAX back end answers."""
    target, config = describe(primitive, ctx, params)
    return jax_private.custom_call(ctx, target, operands, ctx.avals_out, config)


def lower_with_fallback(
    primitive: Primitive, on_device: Callable[..., Any], ctx: jax_private.Context, *operands: Any, **params: Any
) -> Any:
    """The same, for a primitive that the rule `on_device` computes wherever nothing answers, as under the command."""
    target, config = describe(primitive, ctx, params)
    return jax_private.call_with_fallback(ctx, target, config, operands, functools.partial(on_device, **params))


@functools.lru_cache(maxsize=256)
def prepared(name: str, config: bytes) -> tuple[Callable[..., Any], list[Any]]:
    """The function that a call names, and the type and shape of each of its operands."""
    settings = json.loads(config)
    if name == SPARSE_SOLVE:
        return sparse_solve, settings["operands"]
    if name not in PRIMITIVES:
        raise LookupError(f"this release of metalx has no {name} on the host")
    function = jax.jit(functools.partial(PRIMITIVES[name].bind, **settings["parameters"]))
    cpu = jax_private.cpu_device(f"this {name}, which runs on the host")

    def run(*arrays: np.ndarray) -> list[Any]:
        # The operands have the types that the program was lowered with, whatever JAX's setting is now.
        with jax.enable_x64(True), jax.set_mesh(None), jax.transfer_guard("allow"), jax_private.eval_context():
            return jax.tree.leaves(function(*jax.device_put(arrays, cpu)))

    return run, settings["operands"]


def sparse_solve(data: np.ndarray, indices: np.ndarray, row_starts: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    from scipy import sparse

    # SciPy sorts the entries of a row in place.
    matrix = sparse.csr_matrix((data, indices, row_starts), shape=(b.size, b.size), copy=True)
    return [sparse.linalg.spsolve(matrix, b).astype(b.dtype)]


def answer(target: str, config: bytes, *operands: bytes) -> list[bytes]:
    """Runs a call for the plugin, and returns its results."""
    function, types = prepared(target.removeprefix(PREFIX), config)
    arrays = [np.frombuffer(data, dtype).reshape(shape) for data, (dtype, shape) in zip(operands, types, strict=True)]
    with jax.transfer_guard("allow"):
        return [np.asarray(result).tobytes() for result in function(*arrays)]
