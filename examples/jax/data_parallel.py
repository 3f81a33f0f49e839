"""Trains the transformer of flax_transformer.py on several machines, each of which takes a part of the batch.

    first$  python data_parallel.py --coordinator first.local:5005 --processes 2 --index 0
    second$ python data_parallel.py --coordinator first.local:5005 --processes 2 --index 1

Without options, one process takes the whole batch.
"""

import argparse
from typing import Any

import jax
import numpy as np
import optax
from flax_transformer import Transformer, sequences
from jax import P


def train() -> list[float]:
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("batch",))
    everywhere, by_rows = jax.NamedSharding(mesh, P()), jax.NamedSharding(mesh, P("batch"))
    own_rows = np.split(sequences(), jax.process_count())[jax.process_index()]
    tokens = jax.make_array_from_process_local_data(by_rows, own_rows)
    model, optimizer = Transformer(), optax.adamw(1e-2)

    @jax.jit(out_shardings=everywhere)
    def start() -> tuple[Any, Any]:
        params = model.init(jax.random.key(0), sequences()[:, :-1])
        return params, optimizer.init(params)

    # Each process runs this on its own rows. Differentiating it adds a sum over the processes for each gradient.
    @jax.shard_map(mesh=mesh, in_specs=(P(), P("batch")), out_specs=P())
    def loss_of(params: Any, tokens: jax.Array) -> jax.Array:
        logits = model.apply(params, tokens[:, :-1])
        return jax.lax.pmean(optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean(), "batch")

    @jax.jit(donate_argnums=(0, 1))
    def step(params: Any, state: Any, tokens: jax.Array) -> tuple[Any, Any, jax.Array]:
        loss, gradients = jax.value_and_grad(loss_of)(params, tokens)
        updates, state = optimizer.update(gradients, state, params)
        return optax.apply_updates(params, updates), state, loss

    params, state = start()
    losses = []
    for _ in range(12):
        params, state, loss = step(params, state, tokens)
        losses.append(float(loss))
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--coordinator", help="the host of process 0, and a free port on it")
    parser.add_argument("--processes", type=int, default=1, help="1, 2, 4 or 8")
    parser.add_argument("--index", type=int, default=0)
    options = parser.parse_args()
    if options.processes > 1:
        jax.distributed.initialize(options.coordinator, options.processes, options.index)
    print(jax.local_devices()[0], "losses:", *train())
