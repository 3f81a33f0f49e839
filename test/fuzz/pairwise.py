"""Random attention and other reductions of all pairs, with their gradients and their near misses.

These sizes are fused or computed in blocks only under a target that makes memory dear, such as
METALX_TARGET=m1,precious_megabytes=0.000001,block_megabytes=0.001.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scope import step
from values import SMALL, Value, epsilon, tame

F32 = np.dtype(np.float32)
# Which keys `j` the row `i` sees. Under the last three, some rows see none.
MASKS = [
    lambda i, j, n: j <= i + n,
    lambda i, j, n: (i + j) % (n + 2) != 0,
    lambda i, j, n: (j <= i) & (j > i - n),
    lambda i, j, n: i // (n + 1) == j // (n + 1),
    lambda i, j, n: j > i + n,
]
# Ways to apply a mask. The last two hide nothing for good.
HIDINGS = [
    lambda shows, x: jnp.where(shows, x, np.float32(-1e30)),
    lambda shows, x: jnp.where(~shows, np.float32(-1e4), x),
    lambda shows, x: x + jnp.where(shows, np.float32(0), np.float32(-1e35)),
    lambda shows, x: jnp.where(shows, x, np.float32(-2)),
    lambda shows, x: jnp.maximum(jnp.where(shows, x, np.float32(-1e30)), -1),
]
# From logits to weights, none above 1.
WEIGHINGS = [
    *[jax.nn.softmax] * 4,
    lambda x: jax.nn.softmax(x, 1),
    lambda x: jax.nn.softmax(x)[:, ::-1],
    lambda x: jax.nn.softmax(x) * jax.nn.softmax(x[:, :, ::-1]),
    lambda x: jax.nn.softmax(x.reshape(-1, x.shape[2])).reshape(x.shape),
    lambda x: jnp.exp(x - x.max((1, 2), keepdims=True)),
    jnp.tanh,
]


@step(0.5, 1)
def attention(scope):
    random = scope.random
    heads, width = random.choice([1, 2, 3]), random.choice([4, 8, 24, 64])
    rows, columns = (min(scope.size() * random.choice([1, 4]), most) for most in (160, 300))
    if heads * max(rows, width) * max(columns, width) > 8 * scope.limit:
        return []
    operands = [tame(scope.like((heads, size, width), F32)).array for size in (rows, columns, columns, rows)]
    mask, hide, weigh = random.choice([None, *MASKS]), random.choice(HIDINGS), random.choice(WEIGHINGS)
    reach = random.randrange(60)

    def attend(q, k, v):
        # At most 3 in size.
        logits = jnp.einsum("hid,hjd->hij", q, k) / (16 * width)
        if mask:
            logits = hide(mask(jnp.arange(rows)[:, None], jnp.arange(columns), reach), logits)
        return weigh(logits) @ v

    def value(array):
        """Each result is a sum over the rows or the columns, of terms that are about as large as the operands."""
        bound = max(rows, columns) * SMALL
        return Value(array, bound, 256 * epsilon(F32) * bound)

    if scope.chance(0.4):
        return value(attend(*operands[:3]))
    result, pull_back = jax.vjp(attend, *operands[:3])
    return [value(array) for array in (result, *pull_back(operands[3])) if scope.chance(0.8)]
