"""Small helpers over MLIR's Python bindings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import jax

from metalx.jax_private import ir

type Op = Any
type Value = Any


def blocks(op: Op) -> list[Any]:
    return [block for region in op.regions for block in region.blocks]


def ops_of(block: Any) -> list[Op]:
    return [op.operation for op in block.operations]


def nested(op: Op) -> Iterator[Op]:
    """The ops inside `op`, at any depth."""
    for block in blocks(op):
        for inner in ops_of(block):
            yield inner
            yield from nested(inner)


def terminator(block: Any) -> Op:
    return block.operations[len(block.operations) - 1].operation


def attribute(op: Op, name: str) -> Any:
    """The attribute, or None."""
    try:
        return op.attributes[name]
    except KeyError:
        return None


def shape_of(value: Value) -> list[int]:
    """A tensor's shape. A token has none."""
    return list(value.type.shape) if isinstance(value.type, ir.RankedTensorType) else []


def with_shape(value: Value, shape: Sequence[int]) -> Any:
    """The type of `value`, with another shape."""
    return ir.RankedTensorType.get(shape, value.type.element_type)


def replace_uses(old: Iterable[Value], new: Iterable[Value]) -> None:
    for before, after in zip(old, new, strict=True):
        before.replace_all_uses_with(after)


def refuse(op: Op, reason: str) -> NoReturn:
    """Raises the error that the compiler would. `reason` continues a sentence that starts with the op's name."""
    line = re.search(r'"([^"]+)":(\d+):(\d+)', str(op.location))
    where = f"{line[1]}:{line[2]}:{line[3]}: " if line else ""
    raise jax.errors.JaxRuntimeError(f"UNIMPLEMENTED: metalx: {where}error: '{op.name}' {reason}")
