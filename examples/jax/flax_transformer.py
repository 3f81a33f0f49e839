"""Trains a one-block transformer with Flax and Optax to continue arithmetic sequences."""

from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax

VOCABULARY, WIDTH = 16, 32


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = nn.Embed(VOCABULARY, WIDTH)(tokens)
        x += self.param("positions", nn.initializers.normal(), x.shape[1:])
        x += nn.MultiHeadAttention(num_heads=4)(nn.LayerNorm()(x), mask=nn.make_causal_mask(tokens))
        x += nn.Dense(WIDTH)(nn.gelu(nn.Dense(2 * WIDTH)(nn.LayerNorm()(x))))
        return nn.Dense(VOCABULARY)(nn.LayerNorm()(x))


def sequences() -> np.ndarray:
    start, stride = np.random.default_rng(0).integers(VOCABULARY, size=(2, 8, 1))
    return (start + stride * np.arange(13)) % VOCABULARY


def main() -> dict[str, Any]:
    tokens = sequences()
    model, optimizer = Transformer(), optax.adamw(1e-2)
    params = jax.jit(model.init)(jax.random.key(0), tokens[:, :-1])
    state = optimizer.init(params)

    def loss_of(params: Any) -> jax.Array:
        logits = model.apply(params, tokens[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()

    @jax.jit(donate_argnums=(0, 1))
    def step(params: Any, state: Any) -> tuple[Any, Any, jax.Array]:
        loss, gradients = jax.value_and_grad(loss_of)(params)
        updates, state = optimizer.update(gradients, state, params)
        return optax.apply_updates(params, updates), state, loss

    losses = []
    for _ in range(12):
        params, state, loss = step(params, state)
        losses.append(loss)
    return {"losses": np.array(losses)}


if __name__ == "__main__":
    print(jax.devices()[0], main())
