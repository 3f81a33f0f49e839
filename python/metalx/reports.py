"""What the compiler made of a function."""

import ctypes
from collections.abc import Callable
from typing import Any

from metalx.library import library_path

RECEIVER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """What `metalx explain` prints for `function` on these arguments: a summary, then each kernel with its reasons.

    Nothing runs, so an argument may be a `jax.ShapeDtypeStruct`. A function that is jitted already keeps its options.
    """
    import jax

    from metalx import distributed, jax_private

    device = jax.local_devices(backend=jax_private.PLATFORM)[0]
    jitted: Any = function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)
    with jax.default_device(device):
        module = jitted.lower(*args, **kwargs).compiler_ir("stablehlo")
    if (partitions := jax_private.partitions_of(module)) > 1:
        module, _ = distributed.for_one_device(module, range(partitions))
    return ask("metalx_explain", jax_private.portable_artifact(module))


def kernels_of(fingerprint: bytes) -> str:
    """The MSL of an executable."""
    return ask("metalx_kernels_of", fingerprint)


def ask(name: str, question: bytes) -> str:
    """Calls a function of the native library that answers with a text, or with the message of an error."""
    answers = []
    function = getattr(ctypes.CDLL(library_path()), name)
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t, RECEIVER], ctypes.c_bool
    receiver = RECEIVER(lambda start, length: answers.append(ctypes.string_at(start, length).decode()))
    if not function(question, len(question), receiver):
        raise RuntimeError(f"metalx: {answers[0]}")
    return answers[0]
