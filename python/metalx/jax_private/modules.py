"""MLIR's Python bindings, as jaxlib ships them."""

from typing import Any

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax._src.lib import _jax, xla_client
from jax._src.lib.mlir import ir, passmanager
from jax._src.lib.mlir.dialects import hlo
from jax._src.lib.mlir.dialects import sdy as shardy

from metalx.jax_private.platform import PLATFORM

stablehlo: Any = hlo
sdy: Any = shardy


def constant(value: Any) -> Any:
    """A constant at the insertion point, with the type of a NumPy value."""
    return mlir.ir_constant(np.asarray(value))


def dtype_of(element_type: ir.Type) -> np.dtype:
    types = mlir._dtype_to_ir_type.items()
    return next(dtype for dtype, make in types if make() == element_type and dtype != jax.float0)


def copy_module(module: ir.Module) -> ir.Module:
    return ir.Module.parse(mlir.module_to_bytecode(module), module.context)


def partitions_of(module: ir.Module) -> int:
    return ir.IntegerAttr(module.operation.attributes["mhlo.num_partitions"]).value


def portable_artifact(module: ir.Module) -> bytes:
    """The module as jaxlib gives it to the plugin: in the newest version of StableHLO that both know."""
    ours = jax.local_devices(backend=PLATFORM)[0].client.stablehlo_current_version
    version = hlo.get_smaller_version(".".join(map(str, ours)), hlo.get_current_version())
    if "jax.uses_shape_polymorphism" in module.operation.attributes:
        module = mlir.refine_polymorphic_shapes(module)
    return _jax.mlir.serialize_portable_artifact(mlir.module_to_bytecode(module), version, True)


def remove_unused_functions(module: ir.Module) -> None:
    passmanager.PassManager.parse("builtin.module(symbol-dce)").run(module.operation)


def op_sharding(tile_counts: list[int], partitions: list[int], copies: int) -> Any:
    """XLA's sharding with this many tiles along each dimension, each held by `copies` consecutive `partitions`."""
    sharding = xla_client.OpSharding()
    if copies == len(partitions):
        sharding.type = xla_client.OpSharding.Type.REPLICATED
        return sharding
    sharding.type = xla_client.OpSharding.Type.OTHER
    sharding.tile_assignment_devices = partitions
    sharding.replicate_on_last_tile_dim = copies > 1
    sharding.tile_assignment_dimensions = [*tile_counts, copies] if copies > 1 else tile_counts
    return sharding
