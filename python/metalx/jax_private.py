"""Every private name of JAX's that metalx uses. The tests run this module against each supported release."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jax._src import callback, checkify, compilation_cache, core, debugging, dtypes, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax.extend.core import Primitive
from jax.interpreters import mlir as public_mlir

PLATFORM = "metalx"
# Above every back end that JAX ships.
PRIORITY = 500

type Context = mlir.LoweringRuleContext
type Rule = Callable[..., Any]

eigh_p, svd_p, tridiagonal_solve_p = linalg.eigh_p, linalg.svd_p, linalg.tridiagonal_solve_p
# The factorizations that JAX can lower only for its own platforms.
LAPACK_PRIMITIVES = (linalg.eig_p, linalg.schur_p, linalg.hessenberg_p, linalg.tridiagonal_p, linalg.geqp3_p)

eval_context = core.eval_context
canonicalize_dtype = dtypes.canonicalize_dtype


class NamedGpu:
    """A client whose platform is "gpu", and whose every other attribute is that of `client`."""

    platform = "gpu"

    def __init__(self, client: Any) -> None:
        self.client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self.client, name)


def register_plugin(library: Path) -> None:
    """Loads the plugin, and adds it to the platforms that have donation and a compilation cache."""
    xla_bridge.register_plugin(PLATFORM, priority=PRIORITY, library_path=str(library))
    mlir._platforms_with_donation.append(PLATFORM)

    is_cache_used = compilation_cache.is_cache_used

    def is_cache_used_with_metalx(backend: Any) -> bool:
        # Before JAX 0.12.2, the list of platforms is local to this function.
        return is_cache_used(NamedGpu(backend) if backend.platform == PLATFORM else backend)

    compilation_cache.is_cache_used = is_cache_used_with_metalx


def register_lowering(primitive: Primitive, rule: Rule) -> None:
    """Sets how `primitive` is lowered for metalx."""
    mlir.register_lowering(primitive, rule, platform=PLATFORM)


def route_callbacks(emit: Rule) -> None:
    """Has `emit` lower the Python callbacks of metalx programs, and enables the primitives that are built on them."""
    emit_elsewhere = callback.emit_python_callback

    def emit_python_callback(ctx: Context, *args: Any, **kwargs: Any) -> Any:
        is_ours = tuple(ctx.platforms or ctx.module_context.platforms) == (PLATFORM,)
        return (emit if is_ours else emit_elsewhere)(ctx, *args, **kwargs)

    callback.emit_python_callback = public_mlir.emit_python_callback = emit_python_callback
    register_lowering(debugging.debug_callback_p, debugging.debug_callback_lowering)
    register_lowering(debugging.debug_print_p, debugging.debug_print_lowering_rule)
    register_lowering(checkify.check_p, checkify.check_lowering_rule)


def keep_with_executable(ctx: Context, function: Callable[..., Any]) -> None:
    """Keeps `function` alive for as long as the program that is being lowered."""
    ctx.module_context.add_host_callback(function)


def custom_call(
    ctx: Context,
    target: str,
    operands: Sequence[Any],
    result_avals: Sequence[Any],
    config: str,
    has_side_effect: bool = False,
    sharding: Any = None,
) -> list[Any]:
    """Emits a `stablehlo.custom_call`, and returns its results."""
    result_types: list[Any] = [mlir.aval_to_ir_type(ctx.module_context, aval) for aval in result_avals]
    call = mlir.custom_call(
        target, result_types=result_types, operands=operands, backend_config=config, has_side_effect=has_side_effect
    )
    if sharding is not None:
        mlir.set_sharding(ctx.module_context, call, sharding)
    return list(call.results)
