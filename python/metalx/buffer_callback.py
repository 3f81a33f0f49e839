"""`jax.experimental.buffer_callback`: a callback that fills its results in place, here in the host's memory."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from metalx import callbacks, jax_private


class Buffer:
    """An operand or a result, with the attributes of JAX's own `Buffer`."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.dtype, self.ndim, self.shape, self.writeable = array.dtype, array.ndim, array.shape, array.flags.writeable

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()


class ExecutionContext:
    stage = jax_private.ExecutionStage.EXECUTE

    @property
    def stream(self) -> int:
        # It starts with the words of JAX's CPU back end, which callers match.
        raise jax.errors.JaxRuntimeError(
            "XLA FFI GPU context is not available: metalx's buffers are ready, and need no stream"
        )


def lower(
    ctx: jax_private.Context,
    *operands: Any,
    callback: Callable[..., Any],
    in_tree: Any,
    out_tree: Any,
    has_side_effect: bool,
    input_output_aliases: Sequence[tuple[int, int]],
    **_: Any,
) -> list[Any]:
    result_avals: Any = ctx.avals_out

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        inputs, results = list(arrays), [np.zeros(aval.shape, aval.dtype) for aval in result_avals]
        for operand, result in input_output_aliases:
            inputs[operand] = results[result] = arrays[operand].copy()
        args, kwargs = in_tree.unflatten(map(Buffer, inputs))
        if callback(ExecutionContext(), out_tree.unflatten(map(Buffer, results)), *args, **kwargs) is not None:
            raise ValueError("buffer_callback callback must not return any values.")
        return results

    return callbacks.emit(ctx, run, None, operands, ctx.avals_in, result_avals, has_side_effect=has_side_effect)[0]
