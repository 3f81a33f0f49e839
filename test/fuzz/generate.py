"""A random program from a seed."""

from dataclasses import dataclass
from random import Random

import control  # noqa: F401 (each of these registers its ops)
import elementwise  # noqa: F401
import jax
import layout  # noqa: F401
import numpy as np
import pairwise  # noqa: F401
import structured  # noqa: F401
from scope import Scope
from values import COMMON, OTHER, Value, convert, numeric, random_array, tame

# The most elements in a value, the sizes to draw from, and how often: from one thread's work to the whole grid's.
SCALES = [
    (500, [1, 2, 3, 4, 5, 6, 7, 8, 9, 16], 4),
    (10_000, [1, 2, 3, 4, 8, 12, 16, 17, 31, 32, 33, 64, 100, 128, 300], 4),
    (150_000, [2, 3, 4, 8, 32, 48, 64, 65, 128, 129, 256, 500, 1000, 1024, 2048, 4099], 2),
    (1_200_000, [2, 3, 16, 64, 130, 256, 512, 1024, 1031, 9000, 65_536, 300_007], 0.4),
]


@dataclass
class Program:
    """StableHLO text, its arguments, and each result's type and greatest distance from another correct one."""

    text: str
    inputs: list
    dtypes: list
    tolerances: list


def many_operands(scope, count):
    """Puts all arguments into one expression, one concatenation or one loop: more than a kernel can bind."""
    values = [tame(convert(value, numeric(scope.values[0]).dtype)) for value in scope.values[:count]]
    arrays = [convert(value, np.dtype(np.int32)).array for value in values]
    choice = scope.random.randrange(3)
    if choice == 0:
        return [Value(sum(array * np.int32(i + 1) for i, array in enumerate(arrays)))]
    if choice == 1:
        return [Value(jax.numpy.stack([value.array for value in values]))]
    rotated = jax.lax.fori_loop(0, 3, lambda _, xs: [x + y for x, y in zip(xs, xs[1:] + xs[:1], strict=True)], arrays)
    return [Value(array) for array in rotated]


def generate(seed, mode, ops=14):
    random = Random(f"{mode} {seed}")
    scales = SCALES[2:] if mode == "large" else SCALES
    ((limit, sizes, _),) = random.choices(scales, [scale[2] for scale in scales])
    dtypes = random.sample(COMMON, 2) + random.sample(
        OTHER, random.choice([0, 0, 1] if mode == "fusion" else [0, 1, 3])
    )
    scope = Scope(random, mode, random.sample(sizes, 4), dtypes, limit)
    is_wide = limit <= 10_000 and scope.chance(0.04)
    shapes = (
        [scope.shape()] * random.randint(32, 45) if is_wide else [scope.shape() for _ in range(random.randint(1, 3))]
    )
    shapes += random.choices(shapes, k=random.randint(0, 2))
    inputs = [random_array(random, shape, scope.dtype()) for shape in shapes]
    results = []

    def function(*arrays):
        scope.values = [Value(array) for array in arrays]
        if is_wide:
            scope.values += many_operands(scope, len(arrays))
        scope.grow(random.randint(2, ops))
        results.extend(value for value in scope.values[len(arrays) :] if value not in scope.used)
        # Intermediates, arguments and repeats make values outlive the ops that would overwrite them.
        results.extend(random.choices(scope.values, k=random.choice([0, 0, 1, 2]) if results else 1))
        return [value.array for value in results]

    text = jax.jit(function, keep_unused=True).trace(*inputs).lower(lowering_platforms=("metalx",)).as_text()
    for position in range(len(inputs)):
        if scope.chance(0.5 if mode == "fusion" else 0.2):
            text = donate(text, position)
    return Program(text, inputs, [value.dtype for value in results], [2 * value.error for value in results])


def donate(text, position):
    """Lets `main` overwrite an argument."""
    start = text.index(f"%arg{position}: ", text.index("@main("))
    end = min(at for at in (text.find(", %arg", start), text.find(") ->", start)) if at >= 0)
    return f"{text[:end]} {{jax.buffer_donor = true}}{text[end:]}"
