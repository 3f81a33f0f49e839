"""Turns the collectives of a partitioned module into calls to the host.

The host moves only flat runs of bytes, one for each member of a group. Whatever transposes a collective implies stay on
the device, where they fuse with their neighbours. A call's configuration is an `exchange.Request`, as JSON.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

from metalx import jax_private
from metalx.distributed import exchange
from metalx.distributed.combine import Sum, gather_sums
from metalx.distributed.ops import (
    Op,
    Value,
    attribute,
    blocks,
    nested,
    ops_of,
    refuse,
    replace_uses,
    shape_of,
    with_shape,
)
from metalx.distributed.tiling import Meshes, rows_of
from metalx.jax_private import ir, stablehlo

COLLECTIVES = {
    "stablehlo.all_gather",
    "stablehlo.all_reduce",
    "stablehlo.all_to_all",
    "stablehlo.collective_broadcast",
    "stablehlo.collective_permute",
    "stablehlo.collective_reduce",
    "stablehlo.cross-replica-sum",
    "stablehlo.reduce_scatter",
}


def replace_collectives(module: ir.Module, devices: Sequence[int]) -> None:
    lowering = Lowering(Meshes(module), devices)
    (main,) = (op for op in ops_of(module.body) if op.name == "func.func" and op.attributes["sym_name"].value == "main")
    lowering.ask_for_partition_once(main)
    homes = dict.fromkeys(op.block for op in nested(module.operation) if op.name in COLLECTIVES)
    for block in homes:
        for bucket in gather_sums(block, lowering.as_sum, has_effect):
            lowering.replace_sums(bucket)
        for op in ops_of(block):
            if op.name in COLLECTIVES:
                lowering.replace(op)


def has_effect(op: Op) -> bool:
    return op.name in COLLECTIVES or op.name == "stablehlo.custom_call"


def reducer_of(op: Op) -> str | None:
    """The name of the one op that the region of `op` applies to its two arguments, if the host has that op too."""
    (body,) = blocks(op)
    # Under a mesh with explicit axes, JAX constrains even these scalars.
    ops = [each for each in ops_of(body) if each.name != "sdy.sharding_constraint"]
    if len(ops) != 2 or set(ops[0].operands) != set(body.arguments) or ops[1].operands[0] in set(body.arguments):
        return None
    return ops[0].name if ops[0].name.removeprefix("stablehlo.") in exchange.REDUCERS else None


class Lowering:
    def __init__(self, meshes: Meshes, devices: Sequence[int]) -> None:
        self.meshes = meshes
        self.devices = list(devices)

    def call(self, operands: list[Value], results: list[Any], **request: Any) -> list[Value]:
        attributes = {
            "call_target_name": ir.StringAttr.get(exchange.TARGET),
            "backend_config": ir.StringAttr.get(json.dumps(request)),
            "has_side_effect": ir.BoolAttr.get(True),
        }
        return list(ir.Operation.create("stablehlo.custom_call", results, operands, attributes).results)

    def device_groups(self, op: Op) -> list[list[int]]:
        return [[self.devices[partition] for partition in group] for group in self.meshes.replica_groups(op)]

    def reduction(self, op: Op) -> dict[str, Any]:
        """The fields of a request that describe the reducer of `op`."""
        reducer = reducer_of(op) or refuse(op, f"must reduce with one of {', '.join(exchange.REDUCERS)}")
        dtype = jax_private.dtype_of(op.operands[0].type.element_type)
        return {"groups": self.device_groups(op), "reducer": reducer.removeprefix("stablehlo."), "dtype": dtype.name}

    def ask_for_partition_once(self, main: Op) -> None:
        """At the start, so that a loop which only needs `axis_index` stays on the device."""
        if askers := [op for op in nested(main) if op.name == "stablehlo.partition_id"]:
            with ir.InsertionPoint.at_block_begin(blocks(main)[0]):
                partition = self.call([], [askers[0].result.type], name="partition_id", groups=[self.devices])
            for op in askers:
                replace_uses(op.results, partition)
                op.erase()

    def as_sum(self, op: Op) -> Sum | None:
        if op.name != "stablehlo.all_reduce" or len(op.operands) != 1:
            return None
        element_bytes = jax_private.dtype_of(op.result.type.element_type).itemsize
        return Sum(json.dumps(self.reduction(op)), math.prod(shape_of(op.result)) * element_bytes)

    def replace_sums(self, bucket: list[Op]) -> None:
        operands = [op.operands[0] for op in bucket]
        with ir.InsertionPoint(bucket[0]), bucket[0].location:
            totals = self.call(
                operands, [value.type for value in operands], name="all_reduce", **self.reduction(bucket[0])
            )
        replace_uses([op.result for op in bucket], totals)
        for op in bucket:
            op.erase()

    def replace(self, op: Op) -> None:
        if len(op.operands) != 1:
            refuse(op, "must have one operand to run across processes")
        with ir.InsertionPoint(op), op.location:
            op.result.replace_all_uses_with(self.lower(op, op.name.removeprefix("stablehlo."), op.operands[0]))
        op.erase()

    def lower(self, op: Op, name: str, value: Value) -> Value:
        if name == "collective_permute":
            pairs = rows_of(op.attributes["source_target_pairs"])
            return self.call([value], [value.type], name=name, groups=[self.devices], pairs=pairs)[0]
        groups = self.device_groups(op)
        members = len(groups[0])
        match name:
            case "collective_broadcast":
                return self.call([value], [value.type], name=name, groups=groups)[0]
            case "all_gather":
                (stack,) = self.call(
                    [value], [with_shape(value, [members, *shape_of(value)])], name=name, groups=groups
                )
                return join_stack(stack, attribute(op, "all_gather_dim").value)
            case "reduce_scatter":
                stack = split_into_stack(value, attribute(op, "scatter_dimension").value, members)
                return self.call([stack], [op.result.type], name=name, **self.reduction(op))[0]
            case "all_to_all":
                stack = split_into_stack(value, attribute(op, "split_dimension").value, members)
                (stack,) = self.call([stack], [stack.type], name=name, groups=groups)
                return join_stack(stack, attribute(op, "concat_dimension").value)
        refuse(op, "cannot run across processes")


def split_into_stack(value: Value, axis: int, count: int) -> Value:
    """Cuts `value` into `count` pieces along `axis`, and stacks them along a new first dimension."""
    shape = shape_of(value)
    cut = [*shape[:axis], count, shape[axis] // count, *shape[axis + 1 :]]
    order = [axis, *range(axis), *range(axis + 1, len(cut))]
    return stablehlo.transpose(stablehlo.reshape(with_shape(value, cut), value), order)


def join_stack(stack: Value, axis: int) -> Value:
    """The inverse of `split_into_stack`."""
    count, *shape = shape_of(stack)
    order = [*range(1, axis + 1), 0, *range(axis + 1, len(shape) + 1)]
    shape[axis] *= count
    return stablehlo.reshape(with_shape(stack, shape), stablehlo.transpose(stack, order))
