"""Python functions that a running program calls.

Each is lowered to a custom call whose configuration is its number. The plugin stops there, hands the operands to
`answer`, and goes on with the results. Calls happen in program order on the thread that runs the program, so tokens have
nothing to do. The number is part of the program's text, so a program from the compilation cache calls the right function.
"""

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from metalx import jax_private

TARGET = "metalx.host.python"


class Callback:
    """A function with the types of its operands and results."""

    def __init__(self, function: Callable[..., Any], operand_avals: Sequence[Any], result_avals: Sequence[Any]):
        self.function = function
        self.operand_avals = operand_avals
        self.result_avals = result_avals

    def __call__(self, *operands: bytes) -> list[bytes]:
        pairs = zip(operands, self.operand_avals, strict=True)
        arrays = [np.frombuffer(data, aval.dtype).reshape(aval.shape) for data, aval in pairs]
        # The program may have been started while some other function is being traced.
        with jax_private.eval_context():
            results = self.function(*arrays)
        if len(results) != len(self.result_avals):
            raise RuntimeError(
                "Mismatched number of outputs from callback. "
                f"Expected: {len(self.result_avals)}, Actual: {len(results)}"
            )
        return [self.encode(position, result) for position, result in enumerate(results)]

    def encode(self, position: int, result: Any) -> bytes:
        """The bytes of a result. Its type is checked in the words of JAX's own back ends, which callers match."""
        array, aval = np.asarray(result), self.result_avals[position]
        if array.dtype != aval.dtype:
            array = array.astype(jax_private.canonicalize_dtype(array.dtype))
        for what, expected, actual in (("shape", aval.shape, array.shape), ("dtype", aval.dtype, array.dtype)):
            if expected != actual:
                raise RuntimeError(
                    f"Incorrect output {what} for return value #{position}: Expected: {expected}, Actual: {actual}"
                )
        return array.tobytes()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a metalx program that calls Python cannot be serialized: the function stays in this process")


_callbacks: weakref.WeakValueDictionary[int, Callback] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def emit(
    ctx: jax_private.Context,
    callback: Callable[..., Any],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[Any],
    result_avals: Sequence[Any],
    *,
    has_side_effect: bool,
    sharding: Any = None,
    **_: Any,
) -> tuple[list[Any], Any, Callback]:
    """Lowers a call of `callback`. It stands in for JAX's `emit_python_callback`."""
    number, entry = next(_numbers), Callback(callback, tuple(operand_avals), tuple(result_avals))
    _callbacks[number] = entry
    jax_private.keep_with_executable(ctx, entry)
    results = jax_private.custom_call(ctx, TARGET, operands, result_avals, str(number), has_side_effect, sharding)
    return results, token, entry


def answer(number: bytes, *operands: bytes) -> list[bytes]:
    """Runs a callback for the plugin, and returns its results."""
    entry = _callbacks.get(int(number))
    if entry is None:
        raise LookupError("the Python function belongs to another process")
    return entry(*operands)
