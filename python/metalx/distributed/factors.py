"""The ops that may take a split array outside `shard_map`.

These are the ops that each device can apply to its own tile with no choice to make. JAX puts them around a `shard_map`
when it differentiates or scans one, and `multihost_utils` is built on them. Any other op would need a partitioner.

As in an einsum, dimensions that correspond share a *factor*. A dimension without one must not be split. A factor that
the operands have and the result lacks is reduced.
"""

import math
from typing import NamedTuple

from metalx.distributed.ops import Op, shape_of
from metalx.jax_private import ir

ELEMENTWISE = {
    f"stablehlo.{name}"
    for name in """
    abs add and atan2 bitcast_convert cbrt ceil clamp compare complex convert cosine count_leading_zeros divide exp2
    exponential exponential_minus_one floor fma imag is_finite log log2 log_plus_one logistic maximum minimum multiply
    negate not or popcnt power real reduce_precision remainder round_nearest_afz round_nearest_even rsqrt select
    shift_left shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh xor
    """.split()  # noqa: SIM905
} | {
    f"chlo.{name}"
    for name in """
    acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc lgamma mulhi next_after polygamma
    sinh square tan zeta
    """.split()  # noqa: SIM905
}


class Factors(NamedTuple):
    """For each operand and for the result, the factor of each dimension that has one."""

    operands: list[dict[int, int]]
    result: dict[int, int]


def factors_of(op: Op, shapes: list[list[int]]) -> Factors | None:
    """The factors of `op`, whose operands have the global `shapes`, unless it needs a partitioner."""
    if len(op.results) != 1:
        return None
    first, result = shapes[0], shape_of(op.result)
    match op.name:
        case "stablehlo.broadcast_in_dim":
            return Factors([dict(enumerate(op.attributes["broadcast_dimensions"]))], own(range(len(result))))
        case "stablehlo.transpose":
            return Factors([own(range(len(first)))], dict(enumerate(op.attributes["permutation"])))
        case "stablehlo.reshape":
            return Factors([dimensions_that_start_together(first, result)], own(range(len(result))))
        case "stablehlo.reduce":
            kept = [axis for axis in range(len(first)) if axis not in list(op.attributes["dimensions"])]
            return Factors([own(range(len(first))), {}], dict(enumerate(kept)))
        case "stablehlo.concatenate":
            return shared([axis for axis in range(len(first)) if axis != op.attributes["dimension"].value], shapes)
        case "stablehlo.slice" | "stablehlo.dynamic_slice":
            return shared([axis for axis, size in enumerate(first) if size == result[axis]], shapes)
        case "stablehlo.dynamic_update_slice":
            return shared([axis for axis, size in enumerate(first) if size == shapes[1][axis]], shapes)
        case name if name in ELEMENTWISE or is_move_between_memories(op):
            # A bitcast to another width adds or removes a last dimension.
            return shared(list(range(min(len(result), max(map(len, shapes))))), shapes)
    return None


def resize_attributes(op: Op, split_axes: list[int]) -> None:
    """Gives the attributes that repeat the size of a split dimension its local size."""
    name = {"stablehlo.slice": "limit_indices", "stablehlo.dynamic_slice": "slice_sizes"}.get(op.name)
    if name:
        local = shape_of(op.result)
        sizes = [local[axis] if axis in split_axes else size for axis, size in enumerate(op.attributes[name])]
        op.attributes[name] = ir.DenseI64ArrayAttr.get(sizes)


def own(axes: range | list[int]) -> dict[int, int]:
    return {axis: axis for axis in axes}


def shared(axes: list[int], shapes: list[list[int]]) -> Factors:
    """Factors for dimensions that are the same in the result and in every operand but the scalars."""
    return Factors([own(axes) if shape else {} for shape in shapes], own(axes))


def dimensions_that_start_together(before: list[int], after: list[int]) -> dict[int, int]:
    """Pairs the dimensions of a reshape that have equally many elements outside them.

    Cutting either one of such a pair into n tiles gives the same tiles, provided that n divides both.
    """
    starts = {math.prod(after[:axis]): axis for axis, size in enumerate(after) if size > 1}
    outside = {axis: math.prod(before[:axis]) for axis, size in enumerate(before) if size > 1}
    return {axis: starts[count] for axis, count in outside.items() if count in starts}


def is_move_between_memories(op: Op) -> bool:
    return op.name == "stablehlo.custom_call" and op.attributes["call_target_name"].value == "annotate_device_placement"
