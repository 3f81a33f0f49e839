"""The singular value decomposition by one-sided Jacobi rotations.

Rotating pairs of columns of A until all are orthogonal gives A V = U S. The pairs of a round are disjoint, so a round is
a few elementwise ops and row sums, and a small matrix's whole iteration fits one kernel. Small singular values come out
with high relative accuracy.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

# Convergence is quadratic, and takes about ten sweeps.
MAX_SWEEPS = 60


def svd(a: Array, *, full_matrices: bool, compute_uv: bool) -> list[Array]:
    """The results of JAX's `svd` primitive: `[s]`, or `[s, u, vh]`."""
    function = functools.partial(decompose, full_matrices=full_matrices, compute_uv=compute_uv)
    for _ in a.shape[:-2]:
        function = jax.vmap(function)
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        return function(a)


def decompose(a: Array, *, full_matrices: bool, compute_uv: bool) -> list[Array]:
    """`svd` of one matrix."""
    rows, columns = a.shape
    # Where symbolic sizes leave it open, a wide matrix is taken as it is. Its spare columns go to zero, in more sweeps.
    rank = jax.core.min_dim(rows, columns)
    if rank == rows and rows != columns:
        s, *vectors = decompose(a.T, full_matrices=full_matrices, compute_uv=compute_uv)
        return [s, *(matrix.T for matrix in reversed(vectors))]
    if columns == 0:
        s, u = jnp.zeros(0, a.real.dtype), jnp.eye(rows, rows if full_matrices else 0, dtype=a.dtype)
        return [s, u, jnp.zeros((0, 0), a.dtype)] if compute_uv else [s]

    # Scaling by a power of two is exact, and keeps the squares in range.
    largest = jnp.abs(a).max()
    exponent = jnp.clip(jnp.frexp(largest)[1], jnp.finfo(a.dtype).minexp, -jnp.finfo(a.dtype).minexp)
    scale = jnp.ldexp(jnp.ones_like(largest), exponent)
    # Each row is a column of A, followed by the same column of V.
    work = a.T * (1 / scale)
    if compute_uv:
        work = jnp.concatenate([work, jnp.eye(columns, dtype=a.dtype)], axis=1)
    work = orthogonalize(work, rows)
    work = jnp.where(jnp.isfinite(largest), work, jnp.nan)

    norms = jnp.sqrt(squared_norms(work[:, :rows]))
    order = jnp.argsort(norms, descending=True)
    s = norms[order[:rank]] * scale
    if not compute_uv:
        return [s]
    work = work[order]
    # The columns of A V are orthogonal, so its QR only normalizes them, and completes them where they vanish.
    q, r = lax.linalg.qr(work[:rank, :rows].T, full_matrices=full_matrices)
    diagonal = jnp.where(jnp.eye(r.shape[0], r.shape[1], dtype=bool), r.real, 0).sum(axis=1)
    return [s, jnp.where(diagonal < 0, -q, q), work[: columns if full_matrices else rank, rows:].conj()]


def squared_norms(vectors: Array) -> Array:
    return (vectors * vectors.conj()).real.sum(axis=1)


def orthogonalize(work: Array, length: int) -> Array:
    """Rotates the rows of `work` until their first `length` elements are orthogonal."""
    count = work.shape[0]
    if count == 1:
        return work
    # A row of zeros is never rotated, and a sweep brings every row back to its place.
    pairs, is_symbolic = (count + 1) // 2, jax.export.is_symbolic_dim(count)
    work = lax.pad(work, jnp.zeros((), work.dtype), [(0, 2 * pairs - count, 0), (0, 0, 0)])

    rounds = jnp.array(2 * pairs - 1) if is_symbolic else 2 * pairs - 1

    def one_round(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        top, bottom, moved = rotate(state[0], state[1], length)
        # A round-robin tournament: the first row stays, and the others move round a ring.
        if is_symbolic:
            top, bottom = turn_by_gathering(top, bottom)
        elif pairs > 1:
            top, bottom = jnp.concatenate([top[:1], bottom[:1], top[1:-1]]), jnp.concatenate([bottom[1:], top[-1:]])
        return top, bottom, state[2] | moved

    def sweep(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        top, bottom, moved = lax.fori_loop(0, rounds, one_round, (*state[:2], jnp.zeros(pairs, bool)))
        return top, bottom, moved.any(), state[3] + 1

    start = (work[:pairs], work[pairs:], jnp.bool(True), jnp.int32(0))
    top, bottom, _, _ = lax.while_loop(lambda state: state[2] & (state[3] < MAX_SWEEPS), sweep, start)
    return lax.slice_in_dim(jnp.concatenate([top, bottom]), 0, count)


def turn_by_gathering(top: Array, bottom: Array) -> tuple[Array, Array]:
    """The same move for any number of pairs. The slices of the other form have no sizes if there may be only one."""
    pairs = top.shape[0]
    at = jnp.arange(pairs)
    rows = jnp.concatenate([top, bottom])
    into_top = jnp.where(at == 0, 0, jnp.where(at == 1, pairs, at - 1))
    into_bottom = jnp.where(at < pairs - 1, pairs + at + 1, jnp.maximum(at, 1))
    return rows[into_top], rows[into_bottom]


def rotate(x: Array, y: Array, length: int) -> tuple[Array, Array, Array]:
    """Makes each row of `x` orthogonal to its row of `y`, and says which pairs were still clearly not."""
    limits = jnp.finfo(x.dtype)
    xx, yy = squared_norms(x[:, :length]), squared_norms(y[:, :length])
    xy = (x[:, :length].conj() * y[:, :length]).sum(axis=1)
    size, noise = jnp.abs(xy), float(limits.eps) * jnp.sqrt(xx) * jnp.sqrt(yy)
    # Where a square underflows, the row counts as zero.
    active = (size > noise) & (jnp.minimum(xx, yy) > float(limits.tiny / limits.eps))
    size = jnp.where(active, size, 1)

    cotangent = (yy - xx) / (2 * size)
    tangent = jnp.where(cotangent < 0, -1, 1) / (jnp.abs(cotangent) + jnp.hypot(cotangent, 1))
    tangent = jnp.where(active, tangent, 0)
    cosine = 1 / jnp.sqrt(1 + tangent * tangent)
    sine = (cosine * tangent * (xy / size))[:, None]
    # 1 - cosine, which keeps its digits when the angle is small.
    versine = ((cosine * tangent) ** 2 / (1 + cosine))[:, None]
    moved = active & (size > noise * jnp.sqrt(jnp.array(length, size.dtype)))
    return x - (versine * x + sine.conj() * y), y - (versine * y - sine * x), moved
