"""Where JAX exchanges arrays by DLPack."""

from collections.abc import Callable
from typing import Any

import jax
from jax._src import array, dlpack
from jax._src.typing import DLDeviceType

from metalx.jax_private.platform import is_ours


def route_dlpack(
    export: Callable[..., Any],
    destination: Callable[[jax.Array, Any], Any],
    adopt: Callable[[jax.Array, Any, bool | None], jax.Array],
) -> None:
    """Has `export(array, **options)` answer `__dlpack__` for our arrays, which then say that they are in host memory.

    JAX imports host memory as an array of its CPU back end. If `destination(imported, requested device)` is one of our
    devices, `adopt(imported, that device, copy)` takes it from there.
    """
    # The class is jaxlib's, and type checkers see only JAX's description of it.
    array_type: Any = array.ArrayImpl
    to_dlpack, dlpack_device = array_type.__dlpack__, array_type.__dlpack_device__
    check_device, place_array = dlpack._check_device, dlpack._place_array

    def is_on_our_device(x: jax.Array) -> bool:
        return len(x.sharding.device_set) == 1 and is_ours(*x.sharding.device_set)

    def export_any(x: jax.Array, **options: Any) -> Any:
        return (export if is_on_our_device(x) else to_dlpack)(x, **options)

    def device_of_any(x: jax.Array) -> Any:
        return (DLDeviceType.kDLCPU, 0) if is_on_our_device(x) else dlpack_device(x)

    def check_unless_ours(device: Any, source: Any, copy: bool | None) -> None:
        # Whether ours needs a copy is known only once the memory has been seen.
        if device is None or not is_ours(device):
            check_device(device, source, copy)

    def place(imported: jax.Array, device: Any, source: Any, copy: bool | None, *layout: Any) -> Any:
        chosen = destination(imported, device)
        if chosen is None or not is_ours(chosen):
            return place_array(imported, device, source, copy, *layout)
        return place_array(adopt(imported, chosen, copy), chosen, chosen, None, *layout)

    array_type.__dlpack__, array_type.__dlpack_device__ = export_any, device_of_any
    # A program's first `from_dlpack` is already running when it starts the back ends, so only its parts can be replaced.
    dlpack._check_device, dlpack._place_array = check_unless_ours, place  # type: ignore[assignment]
