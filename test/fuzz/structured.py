"""Random reductions, products, sorts and library ops."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from scope import step
from values import SMALL, Value, computed, convert, epsilon, fit, mixed, numeric, tame, with_room

F32 = np.dtype(np.float32)


def summed(function, x, count):
    """`function` of an array, where each result is a sum of up to `count` of its elements."""
    (x,) = with_room([x], lambda bound: bound * count)
    return computed(function(x.array), max(count, 1) * x.bound, count * x.error, roundings=count)


@step(6, 9)
def reduce_sum(scope):
    x = scope.pick(1, exact=False, empty=True)
    axes, keep = tuple(scope.axes(x.rank, 1)), scope.chance(0.3)
    count = math.prod(x.shape[axis] for axis in axes)
    return summed(lambda x: jnp.sum(x, axes, x.dtype, keepdims=keep), x, count)


@step(1, 3)
def update_from_sums(scope):
    """A stretch of new sums replaces a part of an array, as a projection does in a key-value cache."""
    x = numeric(scope.pick(1))
    sizes = [scope.random.choice([1, 1, size]) for size in x.shape[:-1]] + [min(x.shape[-1], 512)]
    part, axis = math.prod(sizes), scope.random.randrange(2)
    total = part + scope.random.randint(1, 2 * part)
    count = max(1, scope.limit // total)
    terms = scope.like((total, count) if axis else (count, total), x.dtype)
    sums = summed(lambda terms: jnp.sum(terms, axis, terms.dtype), terms, count)
    first = scope.random.randint(0, total - part)
    update = convert(sums.moved(sums.array[first : first + part].reshape(sizes)), x.dtype)
    starts = [scope.indices((), size) if scope.chance(0.5) else np.int32(size // 2) for size in x.shape]
    return [
        sums,
        mixed(lax.dynamic_update_slice(x.array, update.array, starts, allow_negative_indices=False), [x, update]),
    ]


@step(4, 6)
def reduce_other(scope):
    x = scope.real(1)
    axes = tuple(scope.axes(x.rank, 1))
    choice = scope.random.randrange(5)
    if choice == 0:
        return Value(scope.random.choice([lax.argmax, lax.argmin])(x.array, axes[-1], np.int32))
    if choice == 1:
        return Value(scope.random.choice([jnp.any, jnp.all])(x.array > 2, axes))
    if choice == 2:
        bits = convert(x, np.dtype(np.uint32)).array
        results = lax.reduce(
            (bits, bits | 1), (np.uint32(0), np.uint32(1)), lambda a, b: (a[0] ^ b[0], a[1] * b[1]), axes
        )
        return [Value(result) for result in results]
    return x.moved(scope.random.choice([lax.reduce_max, lax.reduce_min])(x.array, axes))


@step(2, 5)
def normalize_rows(scope):
    """Reductions whose results go back into their rows, as in softmax."""
    x = tame(convert(scope.pick(1), F32))
    axis = scope.random.choice([-1, scope.random.randrange(x.rank)])
    shifted = x.array - x.array.max(axis, keepdims=True)
    if scope.chance(0.3):
        weights = lax.exp(shifted)
        return Value(weights / weights.sum(axis, keepdims=True), 1, (16 + x.shape[axis]) * epsilon(F32))
    return computed(shifted - shifted.sum(axis, keepdims=True), 2 * SMALL * (1 + x.shape[axis]), roundings=x.size)


@step(2)
def cumulative(scope):
    x = scope.real(1)
    axis, reverse = scope.random.randrange(x.rank), scope.chance(0.3)
    if scope.chance(0.4):
        return x.moved(scope.random.choice([lax.cummax, lax.cummin])(x.array, axis, reverse))
    return summed(lambda x: lax.cumsum(x, axis, reverse), x, x.shape[axis])


@step(2, 1)
def pool(scope):
    x = tame(convert(scope.pick(1), scope.random.choice([F32, np.dtype(np.int32)])))
    sizes, strides, bases, gaps = ([1] * x.rank for _ in range(4))
    padding = [(0, 0)] * x.rank
    for axis in scope.axes(x.rank, 1)[-2:]:
        sizes[axis], strides[axis] = scope.random.randint(1, min(x.shape[axis], 4)), scope.random.randint(1, 3)
        padding[axis] = (scope.random.randrange(sizes[axis]), scope.random.randrange(sizes[axis]))
        bases[axis], gaps[axis] = scope.random.choice([1, 1, 2]), scope.random.choice([1, 1, 2])
    if not x.is_float or scope.chance(0.4):
        zero = x.dtype.type(0)
        return summed(
            lambda x: lax.reduce_window(x, zero, lax.add, sizes, strides, padding, bases, gaps), x, math.prod(sizes)
        )
    largest_of = functools.partial(
        lax.reduce_window,
        init_value=-np.inf,
        computation=lax.max,
        window_dimensions=sizes,
        window_strides=strides,
        padding=padding,
    )
    # XLA does not always select the first of equal elements, so no two in a window are equal.
    distinct = x.array
    for axis in (axis for axis, size in enumerate(sizes) if size > 1):
        distinct = 4 * distinct + (lax.broadcasted_iota(np.int32, x.shape, axis) % 4).astype(F32)
    largest, pull_back = largest_of(x.array), jax.vjp(largest_of, distinct)[1]
    weights = tame(scope.like(largest.shape, F32))
    return [x.moved(largest), Value(pull_back(weights.array)[0], SMALL * math.prod(sizes))]


def product(function, x, y, count):
    """`function` of two arrays, where each result is a sum of up to `count` products."""
    x, y = with_room([x, y], lambda a, b: a * b * count)
    error = count * (x.error * (y.bound + y.error) + y.error * x.bound)
    return computed(function(x.array, y.array), max(count, 1) * x.bound * y.bound, error, roundings=count + 2)


@step(5, 4)
def dot(scope):
    x = scope.pick(1, exact=False, empty=True)
    roles = [scope.random.choice("bcff") for _ in x.shape]
    roles[scope.random.randrange(x.rank)] = scope.random.choice("ccccf")
    batch, contracted = (scope.shuffled([axis for axis in range(x.rank) if roles[axis] == role]) for role in "bc")
    paired = [x.shape[axis] for axis in batch + contracted]
    kept = math.prod(size for size, role in zip(x.shape, roles, strict=True) if role != "c")
    sizes = [*paired, *scope.shape(scope.random.choice([0, 1, 1, 1, 2]), max(kept, math.prod(paired), 1))]
    order = scope.shuffled(range(len(sizes)))
    y = scope.like([sizes[axis] for axis in order], x.dtype, exact=False)
    places = [order.index(axis) for axis in range(len(paired))]
    numbers = (contracted, places[len(batch) :]), (batch, places[: len(batch)])
    return product(lambda x, y: lax.dot_general(x, y, numbers), x, y, math.prod(paired[len(batch) :]))


@step(2, 1)
def convolution(scope):
    random = scope.random
    spatial, groups = random.choice([1, 2, 2, 3]), random.choice([1, 1, 2, 3])
    grouping = random.choice(["feature_group_count", "feature_group_count", "batch_group_count"])
    batch, inputs, outputs = random.randint(1, 3), min(scope.size(), 33), min(scope.size(), 33) * groups
    leading = [batch * groups, inputs] if grouping == "batch_group_count" else [batch, inputs * groups]
    image = scope.shape(spatial, 2 ** (spatial - 1) * math.prod(leading[:1]) * max(leading[1], outputs))
    kernel = [random.randint(1, min(size, 3)) for size in image]
    orders = [tuple(scope.shuffled(range(spatial + 2))) for _ in range(3)]
    dtype = random.choice([F32, F32, numeric(scope.pick()).dtype])
    x, y = (
        scope.like([sizes[order.index(axis)] for axis in range(spatial + 2)], dtype)
        for sizes, order in [([*leading, *image], orders[0]), ([outputs, inputs, *kernel], orders[1])]
    )
    strides, spread, gaps = ([random.choice([1, 1, 1, 2, 3]) for _ in image] for _ in range(3))
    padding = [(random.randint(-(size > 2), 2), random.randint(0, 2)) for size in image]
    # XLA's CPU back end reads out of bounds where the paddings of an axis cancel.
    padding = [(low, high + (low < 0 and low + high == 0)) for low, high in padding]
    settings = (strides, padding, spread, gaps, lax.ConvDimensionNumbers(*orders))
    return product(
        lambda x, y: lax.conv_general_dilated(x, y, *settings, **{grouping: groups}), x, y, inputs * math.prod(kernel)
    )


@step(2, 1)
def sort(scope):
    keys = [scope.real(1)]
    keys += [scope.like(keys[0].shape, np.int16) for _ in range(scope.random.randrange(2))]
    values = keys + [scope.like(keys[0].shape, scope.dtype()) for _ in range(scope.random.randrange(3))]
    arrays = lax.sort([value.array for value in values], scope.random.randrange(keys[0].rank), True, len(keys))
    return [value.moved(array) for value, array in zip(values, arrays, strict=True)]


@step(1, 0.5)
def top_k(scope):
    # Through integers, since top_k tells the two zeros apart.
    x = convert(convert(scope.pick(1), np.dtype(np.int32)), scope.random.choice([F32, np.dtype(np.int16)]))
    largest, positions = lax.top_k(x.array, scope.random.randint(1, min(x.shape[-1], 20)))
    return [x.moved(largest), Value(positions)]


@step(1, 0.3)
def fft(scope):
    x = tame(convert(scope.pick(1), F32))
    lengths = x.shape[-scope.random.choice([1, 1, 2]) :]
    count = math.prod(lengths)
    spectrum = lax.fft(x.array, "RFFT", lengths) if scope.chance(0.5) else lax.fft(x.array + 0j, "FFT", lengths)
    is_half = spectrum.shape != x.shape
    back = lax.fft(spectrum, "IRFFT", lengths) if is_half else lax.fft(spectrum, "IFFT", lengths).real
    return [Value(spectrum, 2 * SMALL * count, 32 * epsilon(F32) * SMALL * count), Value(lax.round(back))]


@step(1, 1)
def factor(scope):
    """The factor of l lᵀ is the whole-numbered l, whose heavy diagonal keeps it well conditioned."""
    n = min(scope.size(), math.isqrt(scope.limit), 160)
    shape = (*scope.shape(scope.random.randrange(2), n * n), n, n)
    lower = jnp.tril(lax.sign(scope.like(shape, F32).array), -1) + 2 * n * jnp.eye(n, dtype=F32)
    found = lax.linalg.cholesky(lower @ lower.mT)
    x = tame(fit(scope.random, convert(scope.pick(), F32), (*shape[:-1], min(n, scope.size()))))
    solved = lax.linalg.triangular_solve(found, lower @ x.array, left_side=True, lower=True)
    return [Value(lax.round(found), 2 * n), Value(lax.round(solved))]


@step(0.5, 1)
def random_bits(scope):
    key = jax.random.wrap_key_data(scope.like((2,), np.uint32).array)
    return Value(jax.random.bits(key, scope.shape(), np.uint32))
