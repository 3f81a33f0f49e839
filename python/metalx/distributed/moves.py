"""Builds the StableHLO that moves values between devices, at the current insertion point."""

import numpy as np

from metalx import jax_private
from metalx.distributed.ops import Op, Value, blocks, shape_of, with_shape
from metalx.distributed.tiling import Groups, Tiling, local_shape, tile_count, tile_of_each_partition
from metalx.jax_private import ir, stablehlo


def retile(value: Value, now: Tiling, wanted: Tiling) -> Value:
    """This device's tile of an array under `wanted`, given its tile under `now`."""
    for axis, groups in now.items():
        if wanted.get(axis) != groups:
            value = gather(value, axis, groups)
    to_split = {axis: groups for axis, groups in wanted.items() if now.get(axis) != groups}
    return take_own_tile(value, to_split) if to_split else value


def gather(value: Value, axis: int, groups: Groups) -> Value:
    shape = shape_of(value)
    shape[axis] *= tile_count(groups)
    dimension = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), axis)
    return collective("all_gather", value, with_shape(value, shape), groups, all_gather_dim=dimension).result


def take_own_tile(value: Value, tiling: Tiling) -> Value:
    shape = local_shape(shape_of(value), tiling)

    def start(axis: int) -> Value:
        if axis not in tiling:
            return jax_private.constant(np.int32(0))
        starts = jax_private.constant(np.array(tile_of_each_partition(tiling[axis]), np.int32) * shape[axis])
        own = stablehlo.dynamic_slice(starts, [stablehlo.partition_id()], [1])
        return stablehlo.reshape(with_shape(own, []), own)

    return stablehlo.dynamic_slice(value, [start(axis) for axis in range(len(shape))], shape)


def reduce_across(value: Value, groups: Groups, reducer: str) -> Value:
    """Combines the values of each group with the op named `reducer`."""
    op, scalar = collective("all_reduce", value, value.type, groups, regions=1), with_shape(value, [])
    body = op.regions[0].blocks.append(scalar, scalar)
    with ir.InsertionPoint(body):
        stablehlo.return_(ir.Operation.create(reducer, [scalar], list(body.arguments)).results)
    return op.result


def run_on_one(call: Op, partition: int, partitions: int) -> list[Value]:
    """Has only `partition` run a copy of `call`, and gives its results to all the others."""
    is_chosen = stablehlo.compare(
        stablehlo.partition_id(),
        jax_private.constant(np.uint32(partition)),
        stablehlo.ComparisonDirectionAttr.get("EQ"),
    )
    types = [result.type for result in call.results]
    choice = ir.Operation.create("stablehlo.if", types, [is_chosen], regions=2)
    for region in choice.regions:
        region.blocks.append()
    chosen, others = blocks(choice)
    with ir.InsertionPoint(chosen):
        stablehlo.return_(call.clone().results)
    with ir.InsertionPoint(others):
        stablehlo.return_([zeros(ty) for ty in types])
    source_first = ((partition, *(other for other in range(partitions) if other != partition)),)
    return [collective("collective_broadcast", value, value.type, source_first).result for value in choice.results]


def zeros(ty: ir.RankedTensorType) -> Value:
    zero = stablehlo.convert(ir.RankedTensorType.get([], ty.element_type), jax_private.constant(np.int32(0)))
    return stablehlo.broadcast_in_dim(ty, zero, [])


def collective(name: str, value: Value, result: ir.Type, groups: Groups, regions: int = 0, **more: ir.Attribute) -> Op:
    attributes = {"replica_groups": ir.DenseIntElementsAttr.get(np.array(groups, np.int64)), **more}
    return ir.Operation.create(f"stablehlo.{name}", [result], [value], attributes, regions=regions)
