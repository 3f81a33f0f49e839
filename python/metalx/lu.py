"""LU with partial pivoting for matrices of symbolic size. JAX's own rule goes through their blocks in Python."""

import jax
import jax.numpy as jnp
from jax import Array, lax

# The factors so far, the row that each step chose, and the order of the rows.
type State = tuple[Array, Array, Array]


def lu(a: Array) -> State:
    """The results of JAX's `lu` primitive."""
    if a.ndim > 2:
        return jax.vmap(lu)(a)
    rows, columns = (lax.iota(jnp.int32, size) for size in a.shape)
    steps = jax.core.min_dim(*a.shape)

    def eliminate(step: Array, state: State) -> State:
        a, pivots, order = state
        k = step.astype(jnp.int32)
        # LAPACK's measure of a complex number.
        sizes = jnp.abs(a[:, k].real) + jnp.abs(a[:, k].imag)
        pivot = lax.argmax(jnp.where(rows >= k, sizes, -jnp.inf), 0, jnp.int32)
        exchanged = jnp.where(rows == k, pivot, jnp.where(rows == pivot, k, rows))
        a = a[exchanged]
        is_below, is_right = rows[:, None] > k, columns[None, :] > k
        # Under a pivot of zero the column is zero already.
        factors = a[:, k, None] / jnp.where(a[k, k] == 0, 1, a[k, k])
        a = jnp.where(is_below & is_right, a - factors * a[k, None], a)
        return jnp.where(is_below & (columns[None, :] == k), factors, a), pivots.at[k].set(pivot), order[exchanged]

    return lax.fori_loop(0, jnp.int32(steps), eliminate, (a, jnp.zeros(steps, jnp.int32), rows))
