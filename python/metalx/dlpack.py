"""DLPack. On unified memory an array is host memory, and is offered as such, so NumPy and any other library can read it.

Both ways go through JAX's CPU back end, which wraps aligned host memory without a copy and knows DLPack's versions.
"""

import weakref
from typing import Any

import jax
import numpy as np

from metalx import jax_private

# The arrays that have been exported in place, by address. One that comes back needs no copy.
_lent: weakref.WeakValueDictionary[int, jax.Array] = weakref.WeakValueDictionary()


def export(x: jax.Array, *, stream: Any = None, copy: bool | None = None, **options: Any) -> Any:
    """`x.__dlpack__`. It waits for the value, so there is no stream to order."""
    with jax_private.eval_context(), jax.set_mesh(None), jax.enable_x64(True), jax.transfer_guard("allow"):
        # The view is a loan from the plugin: for as long as it lives, the memory is neither donated nor recycled.
        on_host = jax.device_put(np.asarray(x), jax_private.cpu_device("DLPack"), may_alias=True)
        if on_host.unsafe_buffer_pointer() == x.unsafe_buffer_pointer():
            _lent[x.unsafe_buffer_pointer()] = x
        elif copy is False and x.size:
            raise BufferError("this device does not share its memory with the host, so it cannot export without a copy")
        return on_host.__dlpack__(copy=copy, **options)


def lender_of(imported: Any) -> jax.Array | None:
    """The array of ours whose very memory `imported` is."""
    x = _lent.get(imported.unsafe_buffer_pointer())
    if x is None or x.is_deleted() or (x.shape, x.dtype) != (imported.shape, imported.dtype):
        return None
    # A transposed view of a square matrix has the same address and shape.
    return x if imported.format.layout.major_to_minor == tuple(range(x.ndim)) else None


def destination(imported: Any, device: Any) -> Any:
    """The device for an import. Unless one is named, host memory goes to the default device, as in `jnp.asarray`."""
    if device is not None or imported.device.client.platform != "cpu":
        return device
    if (x := lender_of(imported)) is not None:
        return x.device
    default = jax.config.values["jax_default_device"]
    return jax.local_devices(backend=default)[0] if isinstance(default, str | None) else default


def adopt(imported: jax.Array, device: Any, copy: bool | None) -> jax.Array:
    if (x := lender_of(imported)) is not None:
        return x
    if copy is False:
        raise ValueError(
            f"Specified {device=} which requires a copy of memory that it does not own, however copy=False. "
            "Set copy=None, or device=jax.devices('cpu')[0] to stay on the host."
        )
    return jax.device_put(imported, device)
