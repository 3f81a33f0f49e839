"""Runs one program across the processes of `jax.distributed`, each of which has one device.

The compiler knows one device. So before JAX hands it a module that spans several, the module is rewritten into what
each of them runs:

1. `partition` gives every array its local shape. It decides nothing: `shard_map` has said how the work is divided.
2. `combine` finds the small sums that can travel together.
3. `host_calls` turns each collective into a call to the host.

When the program runs, `exchange` answers those calls with the collectives of JAX's CPU back end. Every process gets the
same module, so all make the same calls in the same order, and a compilation cache serves them all.
"""

from collections.abc import Sequence

from metalx import jax_private
from metalx.distributed import host_calls
from metalx.distributed.partition import Partitioner
from metalx.distributed.tiling import to_op_sharding
from metalx.jax_private import Shardings, ir


def for_one_device(module: ir.Module, devices: Sequence[int]) -> tuple[ir.Module, Shardings]:
    """What each of `devices` runs of `module`, and how its arguments and results are then divided among them."""
    local = jax_private.copy_module(module)
    with local.context, ir.Location.unknown():
        arguments, results = Partitioner(local).run()
        jax_private.remove_unused_functions(local)
        host_calls.replace_collectives(local, devices)
    return local, Shardings(
        arguments=[to_op_sharding(tiling, rank, len(devices)) for tiling, rank in arguments],
        results=[to_op_sharding(tiling, rank, len(devices)) for tiling, rank in results],
    )
