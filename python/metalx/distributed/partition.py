"""Gives every array of a module its shape on one device.

The walk goes through `main` in order, and knows the tiling of each value. The body of a `shard_map` already has local
shapes, so it is moved into place, after its arguments have been gathered or sliced to suit it. Outside, an op whose
operands are all whole runs on every device alike, and one with a split operand must be among those of `factors`.
"""

from typing import Any

from metalx import jax_private
from metalx.distributed import moves
from metalx.distributed.factors import factors_of, resize_attributes
from metalx.distributed.host_calls import COLLECTIVES, reducer_of
from metalx.distributed.ops import (
    Op,
    Value,
    blocks,
    nested,
    ops_of,
    refuse,
    replace_uses,
    shape_of,
    terminator,
    with_shape,
)
from metalx.distributed.tiling import Meshes, Tiling, global_shape, local_shape, tile_count
from metalx.jax_private import ir, sdy

NEEDS_PARTITIONER = (
    "takes an array that is split across devices, and metalx does not partition a program automatically; "
    "put the computation in jax.shard_map, or replicate the array first"
)
# Custom calls are among them because `combine` must see every effect to keep their order.
INLINED_FOR = COLLECTIVES | {"sdy.manual_computation", "stablehlo.partition_id", "stablehlo.custom_call"}

# The tiling and the rank of each of a function's arguments, or of its results.
type Boundary = list[tuple[Tiling, int]]


class Partitioner:
    def __init__(self, module: ir.Module) -> None:
        self.module = module
        self.meshes = Meshes(module)
        self.partitions = jax_private.partitions_of(module)
        self.functions = {op.attributes["sym_name"].value: op for op in ops_of(module.body) if op.name == "func.func"}
        self.needs_inlining: dict[str, bool] = {}
        # The values that are split. Their types are already the local ones.
        self.tilings: dict[Value, Tiling] = {}
        # What a constraint asked of a value. It counts if that value is a result of the program.
        self.wishes: dict[Value, Tiling] = {}
        # Ops are erased at the end: a new value could take an erased one's address, and so its entries above.
        self.replaced: list[Op] = []

    def run(self) -> tuple[Boundary, Boundary]:
        """Rewrites the module, and returns how the arguments and the results of `main` are divided."""
        main = self.functions["main"]
        (body,) = blocks(main)
        for argument, tiling in zip(body.arguments, self.take_shardings(main, "arg_attrs", len(body.arguments))):
            self.mark(argument, tiling or {})
        self.visit_all(ops_of(body)[:-1])

        end = terminator(body)
        asked = self.take_shardings(main, "res_attrs", len(end.operands))
        natural = [self.wishes.get(value, self.tiling(value)) for value in end.operands]
        self.retile_operands(end, [own if given is None else given for given, own in zip(asked, natural)])
        signature = ir.FunctionType.get(
            [value.type for value in body.arguments], [value.type for value in end.operands]
        )
        main.attributes["function_type"] = ir.TypeAttr.get(signature)
        self.module.operation.attributes["mhlo.num_partitions"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 1)

        arguments = [(self.tiling(value), len(shape_of(value))) for value in body.arguments]
        results = [(self.tiling(value), len(shape_of(value))) for value in end.operands]
        for op in self.replaced:
            op.erase()
        return arguments, results

    def take_shardings(self, main: Op, name: str, count: int) -> list[Tiling | None]:
        """Removes the shardings from `arg_attrs` or `res_attrs`, and returns them. None leaves the choice to us."""
        if name not in main.attributes:
            return [None] * count
        entries = [{entry.name: entry.attr for entry in dictionary} for dictionary in main.attributes[name]]
        if any("mhlo.sharding" in each for each in entries):
            refuse(main, "has GSPMD's shardings, and metalx reads Shardy's; leave jax_use_shardy_partitioner on")
        shardings = [each.pop("sdy.sharding", None) for each in entries]
        main.attributes[name] = ir.ArrayAttr.get([ir.DictAttr.get(each) for each in entries])
        return [None if sharding is None else self.meshes.tiling(main, sharding) for sharding in shardings]

    def tiling(self, value: Value) -> Tiling:
        return self.tilings.get(value, {})

    def mark(self, value: Value, tiling: Tiling) -> None:
        """Records that `value`, which still has its global type, is split by `tiling`."""
        if tiling:
            value.set_type(with_shape(value, local_shape(shape_of(value), tiling)))
            self.tilings[value] = tiling

    def retiled(self, value: Value, wanted: Tiling, user: Op) -> Value:
        """`value` as `wanted` divides it, computed just before `user`."""
        if self.tiling(value) == wanted:
            return value
        with ir.InsertionPoint(user), user.location:
            value = moves.retile(value, self.tiling(value), wanted)
        self.tilings[value] = wanted
        return value

    def retile_operands(self, op: Op, wanted: list[Tiling]) -> None:
        for position, tiling in enumerate(wanted):
            op.operands[position] = self.retiled(op.operands[position], tiling, op)

    def replace(self, op: Op, values: list[Value]) -> None:
        replace_uses(op.results, values)
        self.replaced.append(op)

    def visit_all(self, ops: list[Op]) -> None:
        for op in ops:
            self.visit(op)

    def visit(self, op: Op) -> None:
        takes_split = any(map(self.tiling, op.operands))
        match op.name:
            case "sdy.manual_computation":
                self.visit_shard_map(op)
            case "sdy.sharding_constraint" | "sdy.reshard":
                self.visit_constraint(op)
            case "sdy.sharding_group":
                self.replace(op, [])
            case "func.call" if takes_split or self.is_inlined(op.attributes["callee"].value):
                self.visit_call(op)
            case "stablehlo.while":
                self.visit_loop(op)
            case "stablehlo.case" | "stablehlo.if":
                self.visit_choice(op)
            case "stablehlo.optimization_barrier":
                for operand, result in zip(op.operands, op.results):
                    self.mark(result, self.tiling(operand))
            case "stablehlo.custom_call" if (partition := self.meshes.sole_partition(op)) is not None:
                self.visit_callback(op, partition)
            case _ if takes_split:
                self.visit_tilewise(op)

    def splice(self, block: Any, arguments: list[Value], before: Op) -> list[Op]:
        """Moves the ops of `block`, which gets `arguments`, to just before an op. Returns them."""
        replace_uses(block.arguments, arguments)
        moved = ops_of(block)[:-1]
        for op in moved:
            op.move_before(before)
        return moved

    def visit_shard_map(self, op: Op) -> None:
        # Along any other axis of the mesh, every device does the whole work.
        manual_axes = list(sdy.ManualAxesAttr(op.attributes["manual_axes"]))
        ins, outs = (
            [self.meshes.tiling(op, each, manual_axes) for each in sdy.TensorShardingPerValueAttr(shardings).shardings]
            for shardings in (op.attributes["in_shardings"], op.attributes["out_shardings"])
        )
        self.retile_operands(op, ins)
        (body,) = blocks(op)
        # To the body, a tile is a whole array.
        self.visit_all(self.splice(body, [self.renamed(value, {}, op) for value in op.operands], op))
        self.retile_operands(terminator(body), [{}] * len(outs))
        for late in ops_of(body)[:-1]:
            late.move_before(op)
        self.replace(op, [self.renamed(value, tiling, op) for value, tiling in zip(terminator(body).operands, outs)])

    def renamed(self, value: Value, tiling: Tiling, user: Op) -> Value:
        """The same local data, regarded as divided by `tiling`. The reshape only makes a value to note that of."""
        if self.tiling(value) == tiling:
            return value
        with ir.InsertionPoint(user), user.location:
            value = jax_private.stablehlo.reshape(value.type, value)
        self.tilings[value] = tiling
        return value

    def visit_constraint(self, op: Op) -> None:
        """Gathers what the constraint does not want split. It splits nothing: more ops can take a whole array."""
        wish = self.meshes.tiling(op, op.attributes["sharding"])
        (operand,) = op.operands
        kept = {axis: groups for axis, groups in self.tiling(operand).items() if wish.get(axis) == groups}
        value = self.retiled(operand, kept, op)
        if wish != kept and all(shape_of(op.result)[axis] % tile_count(wish[axis]) == 0 for axis in wish):
            # The operand may be a result too, which the wish is not about.
            value = self.renamed(self.renamed(value, wish, op), kept, op)
            self.wishes[value] = wish
        self.replace(op, [value])

    def is_inlined(self, name: str) -> bool:
        if name not in self.needs_inlining:
            self.needs_inlining[name] = any(
                op.name in INLINED_FOR or (op.name == "func.call" and self.is_inlined(op.attributes["callee"].value))
                for op in nested(self.functions[name])
            )
        return self.needs_inlining[name]

    def visit_call(self, op: Op) -> None:
        copy = self.functions[op.attributes["callee"].value].clone(ir.InsertionPoint(op)).operation
        for inner in nested(copy):
            inner.location = ir.Location.callsite(inner.location, [op.location])
        (body,) = blocks(copy)
        self.visit_all(self.splice(body, list(op.operands), op))
        self.replace(op, list(terminator(body).operands))
        self.replaced.append(copy)

    def visit_loop(self, op: Op) -> None:
        """A value is carried split if it starts so, or if the body splits it. That is found by trying on a copy."""
        carried = [self.tiling(value) for value in op.operands]
        while True:
            trial = op.clone(ir.InsertionPoint(op)).operation
            test, body = blocks(trial)
            for block in (test, body):
                for argument, tiling in zip(block.arguments, carried):
                    self.mark(argument, tiling)
                self.visit_all(ops_of(block)[:-1])
            found = [tiling or self.tiling(value) for tiling, value in zip(carried, terminator(body).operands)]
            if found == carried:
                break
            carried = found
            self.replaced.append(trial)
        self.retile_operands(trial, carried)
        self.retile_operands(terminator(body), carried)
        for result, tiling in zip(trial.results, carried):
            self.mark(result, tiling)
        self.replace(op, list(trial.results))

    def visit_choice(self, op: Op) -> None:
        """A result is split as in the first branch that splits it."""
        for branch in blocks(op):
            self.visit_all(ops_of(branch)[:-1])
        ends = [terminator(branch) for branch in blocks(op)]
        tilings = [next(filter(None, map(self.tiling, values)), {}) for values in zip(*(end.operands for end in ends))]
        for end in ends:
            self.retile_operands(end, tilings)
        for result, tiling in zip(op.results, tilings):
            self.mark(result, tiling)

    def visit_callback(self, op: Op, partition: int) -> None:
        """A callback outside `shard_map` sees whole arrays, and runs once."""
        self.retile_operands(op, [{}] * len(op.operands))
        with ir.InsertionPoint(op), op.location:
            self.replace(op, moves.run_on_one(op, partition, self.partitions))

    def visit_tilewise(self, op: Op) -> None:
        tilings = [self.tiling(value) for value in op.operands]
        factors = factors_of(op, [global_shape(shape_of(value), self.tiling(value)) for value in op.operands])
        if factors is None or any(tiling.keys() - known.keys() for tiling, known in zip(tilings, factors.operands)):
            refuse(op, NEEDS_PARTITIONER)
        splits = [{known[axis]: tiling[axis] for axis in tiling} for tiling, known in zip(tilings, factors.operands)]
        # The other operands can be sliced to match the most divided one. To move tiles instead would be a choice.
        split = max(splits, key=len)
        result = {axis: split[factor] for axis, factor in factors.result.items() if factor in split}
        is_even = all(shape_of(op.result)[axis] % tile_count(groups) == 0 for axis, groups in result.items())
        if not is_even or any(not each.items() <= split.items() for each in splits):
            refuse(op, NEEDS_PARTITIONER)

        wanted = [{axis: split[name] for axis, name in known.items() if name in split} for known in factors.operands]
        self.retile_operands(op, wanted)
        self.mark(op.result, result)
        resize_attributes(op, list(result))
        if reduced := [groups for factor, groups in split.items() if factor not in factors.result.values()]:
            self.finish_reduction(op, reduced)

    def finish_reduction(self, op: Op, reduced: list[Any]) -> None:
        """Combines the partial results of a `reduce` over split dimensions."""
        reducer = reducer_of(op) or refuse(op, NEEDS_PARTITIONER)
        with ir.InsertionPoint(op), op.location:
            total = op.clone().result
            for groups in reduced:
                total = moves.reduce_across(total, groups, reducer)
        self.tilings[total] = self.tiling(op.result)
        self.replace(op, [total])
