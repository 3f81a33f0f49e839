"""How an array is divided among devices, free of any mesh's names.

A *partition* is a device's position in the program's list of devices. An axis of a mesh is kept as its *groups*: the
sets of partitions that differ only along it, each in the axis's order. On a 2x2 mesh ("a", "b"):

    "a"          ((0, 2), (1, 3))
    "b"          ((0, 1), (2, 3))
    ("b", "a")   ((0, 2, 1, 3),)

A *tiling* gives the groups of each dimension that is split. Such a dimension has as many tiles as a group has members,
and the member at position i holds tile i. So the members of one group are just those that must meet to make the
dimension whole again. An array that every device holds whole has the empty tiling.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from metalx import jax_private
from metalx.distributed.ops import Op, attribute, ops_of, refuse
from metalx.jax_private import ir, sdy, stablehlo

type Groups = tuple[tuple[int, ...], ...]
type Tiling = dict[int, Groups]


def tile_count(groups: Groups) -> int:
    return len(groups[0])


def tile_of_each_partition(groups: Groups) -> list[int]:
    tiles = {partition: tile for group in groups for tile, partition in enumerate(group)}
    return [tiles[partition] for partition in range(len(tiles))]


def local_shape(shape: Sequence[int], tiling: Tiling) -> list[int]:
    return [size // tile_count(tiling[axis]) if axis in tiling else size for axis, size in enumerate(shape)]


def global_shape(shape: Sequence[int], tiling: Tiling) -> list[int]:
    return [size * tile_count(tiling[axis]) if axis in tiling else size for axis, size in enumerate(shape)]


def to_op_sharding(tiling: Tiling, rank: int, partitions: int) -> Any:
    """The tiling in XLA's form: the partitions in the order of their tiles, with the holders of one tile together."""
    counts = [tile_count(tiling[axis]) if axis in tiling else 1 for axis in range(rank)]
    tiles = [tile_of_each_partition(groups) for _, groups in sorted(tiling.items())]
    order = sorted(range(partitions), key=lambda partition: [tile[partition] for tile in tiles])
    return jax_private.op_sharding(counts, order, copies=partitions // math.prod(counts))


class Meshes:
    """Reads the attributes that speak of a module's meshes."""

    def __init__(self, module: ir.Module) -> None:
        meshes = [op for op in ops_of(module.body) if op.name == "sdy.mesh"]
        self.by_name = {op.attributes["sym_name"].value: op.attributes["mesh"] for op in meshes}

    def find(self, mesh_or_name: Any) -> Any:
        is_name = isinstance(mesh_or_name, ir.FlatSymbolRefAttr)
        return sdy.MeshAttr(self.by_name[mesh_or_name.value] if is_name else mesh_or_name)

    def groups(self, mesh_or_name: Any, names: Sequence[str]) -> Groups:
        """The groups of the axes `names`, taken as one axis from major to minor."""
        mesh = self.find(mesh_or_name)
        sizes = {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, mesh.axes)}
        partitions = np.reshape(mesh.device_ids or range(math.prod(sizes.values())), list(sizes.values()))
        chosen = [list(sizes).index(name) for name in names]
        rows = np.moveaxis(partitions, chosen, range(-len(chosen), 0))
        return tuple(sorted(map(tuple, rows.reshape(-1, math.prod(sizes[name] for name in names)).tolist())))

    def tiling(self, op: Op, sharding: Any, only_axes: Collection[str] | None = None) -> Tiling:
        """What a sharding on `op` says, or what it says of `only_axes`."""
        sharding = sdy.TensorShardingAttr(sharding)
        if sharding.unreduced_axes:
            refuse(op, "has an unreduced array, which metalx does not keep; take the sum inside shard_map")
        tiling = {}
        for position, dimension in enumerate(map(sdy.DimensionShardingAttr, sharding.dimension_shardings)):
            names = axis_names(op, map(sdy.AxisRefAttr, dimension.axes))
            names = [name for name in names if only_axes is None or name in only_axes]
            if names and tile_count(groups := self.groups(sharding.mesh_or_ref, names)) > 1:
                tiling[position] = groups
        return tiling

    def sole_partition(self, op: Op) -> int | None:
        """The partition that alone must run `op`, if there is one: Shardy says so with a mesh of one device."""
        shardings = attribute(op, "sdy.sharding")
        for sharding in [] if shardings is None else sdy.TensorShardingPerValueAttr(shardings).shardings:
            mesh = self.find(sdy.TensorShardingAttr(sharding).mesh_or_ref)
            if not mesh.axes and mesh.device_ids:
                return int(mesh.device_ids[0])
        return None

    def replica_groups(self, op: Op) -> Groups:
        """The groups of a collective, which lists them or names axes."""
        groups = op.attributes["replica_groups"]
        if isinstance(groups, ir.DenseIntElementsAttr):
            # Groups of different sizes are padded with -1.
            return tuple(tuple(partition for partition in row if partition >= 0) for row in rows_of(groups))
        named = stablehlo.ReplicaGroupMeshAxesAttr(groups)
        return self.groups(named.mesh, axis_names(op, map(stablehlo.AxisRefAttr, ir.ArrayAttr(named.axes))))


def rows_of(matrix: Any) -> list[list[int]]:
    return np.reshape(list(matrix), matrix.type.shape).tolist()


def axis_names(op: Op, references: Any) -> list[str]:
    references = list(references)
    if any(reference.sub_axis_info is not None for reference in references):
        refuse(op, "is split over a part of a mesh axis; give shard_map a mesh in which that part is an axis")
    return [reference.name for reference in references]
