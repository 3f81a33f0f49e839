"""Answers a running program's collectives with those of JAX's CPU back end, and so with its Gloo or MPI.

A device's id is the index of its process. Each group runs a small program of its own, on a mesh of the first CPU
device of each of its processes.
"""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from metalx import jax_private

TARGET = "metalx.host.collective"
AXIS = "group"

# The reducers that the CPU back end's collectives have, and then those that are applied here to gathered values.
NATIVE_REDUCERS: dict[str, Callable[..., Any]] = {"add": lax.psum, "maximum": lax.pmax, "minimum": lax.pmin}
REDUCERS: dict[str, Any] = {
    "add": jnp.add,
    "maximum": jnp.maximum,
    "minimum": jnp.minimum,
    "multiply": jnp.multiply,
    "and": jnp.bitwise_and,
    "or": jnp.bitwise_or,
    "xor": jnp.bitwise_xor,
}


@dataclasses.dataclass
class Request:
    """The configuration of a call."""

    # StableHLO's name for the op.
    name: str
    # The devices that exchange data, each group in the order of its pieces. A broadcast is from the first.
    groups: list[list[int]]
    # For a permutation, the positions in the one group of each sender and its receiver.
    pairs: list[list[int]] = dataclasses.field(default_factory=list)
    # For a reduction, a key of `REDUCERS` and the type of the elements. Everything else moves bytes.
    reducer: str = ""
    dtype: str = "uint8"

    def apply(self, x: jax.Array) -> jax.Array:
        """The collective, on the flat operand of one device."""
        members = lax.axis_size(AXIS)
        match self.name:
            case "all_reduce":
                return self.reduce(x)
            case "reduce_scatter" if self.reducer == "add" and x.dtype != bool:
                return lax.psum_scatter(x, AXIS, tiled=True)
            case "reduce_scatter":
                return self.reduce(x).reshape(members, -1)[lax.axis_index(AXIS)]
            case "all_gather":
                return lax.all_gather(x, AXIS, tiled=True)
            case "all_to_all":
                return lax.all_to_all(x, AXIS, 0, 0, tiled=True)
            case "collective_permute":
                return lax.ppermute(x, AXIS, [(source, target) for source, target in self.pairs])
            case "collective_broadcast":
                # The CPU back end has no broadcast. Adding zeros to bytes changes no bit.
                return lax.psum(jnp.where(lax.axis_index(AXIS) == 0, x, jnp.zeros_like(x)), AXIS)
        raise ValueError(f"there is no collective {self.name!r}")

    def reduce(self, x: jax.Array) -> jax.Array:
        if self.reducer in NATIVE_REDUCERS and x.dtype != bool:
            return NATIVE_REDUCERS[self.reducer](x, AXIS)
        return functools.reduce(REDUCERS[self.reducer], lax.all_gather(x, AXIS))


def answer(config: bytes, data: bytes) -> list[Any]:
    """Runs a collective for the plugin, which joins the members of a bucket and parts their results."""
    return [prepare(config, len(data))(data)]


@functools.cache
def prepare(config: bytes, size: int) -> Callable[[bytes], Any]:
    """A function from the `size` bytes that this process contributes to those that it receives."""
    request = Request(**json.loads(config))
    own = jax.process_index(jax_private.PLATFORM)
    (group,) = (group for group in request.groups if own in group)
    if request.name == "partition_id":
        return lambda _: np.uint32(group.index(own)).tobytes()
    if size == 0:
        return lambda data: data

    devices = [jax_private.cpu_device("collectives", process) for process in group]
    mesh = jax.sharding.Mesh(np.array(devices), (AXIS,))
    sharding, dtype = jax.NamedSharding(mesh, jax.P(AXIS)), jnp.dtype(request.dtype)
    shape = (len(group) * size // dtype.itemsize,)
    with apart_from_the_caller():
        collective = jax.shard_map(
            request.apply, mesh=mesh, in_specs=jax.P(AXIS), out_specs=jax.P(AXIS), check_vma=False
        )
        compiled = jax.jit(collective).lower(jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)).compile()

    def run(data: bytes) -> Any:
        with apart_from_the_caller():
            piece = jax.device_put(np.frombuffer(data, dtype), devices[group.index(own)])
            result = compiled(jax.make_array_from_single_device_arrays(shape, sharding, [piece]))
            return np.asarray(result.addressable_data(0)).view(np.uint8)

    return run


@contextlib.contextmanager
def apart_from_the_caller() -> Iterator[None]:
    """Sets aside the trace and the settings under which the program was started."""
    with (
        jax_private.eval_context(),
        jax.set_mesh(None),
        jax.enable_x64(True),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
    ):
        yield
